FORKS = """
import os
from gossamer.storage.records import record_id
if child := os.fork():
    os.waitpid(child, 0)
print(record_id())
"""


def test_a_forked_process_does_not_repeat_the_record_ids_of_its_parent(gossamer):
    assert len(set(gossamer.python("-c", FORKS).split())) == 2
