"""A simulation of map jobs on 16 to 256 nodes, with the real placement and checkpoint policy.

    uv run benchmarks/simulate_jobs.py

A task takes 100 s beside its segment, 10% more from the same rack and 30% more from the archive,
and a checkpoint costs half a second. Those costs are assumptions, not measurements.
"""

import random
import statistics
from dataclasses import dataclass

from harness import print_table

from gossamer.jobs.locality import SegmentCopies, nearest_pair
from gossamer.jobs.policy import CheckpointPolicy

SECONDS, SLOWDOWN, CHECKPOINT_COST, RACK, TASKS_A_NODE = 100, (1.0, 1.1, 1.3), 0.5, 8, 2
MODES = ("none", "half", "quarter", "5")


@dataclass(eq=False)
class Task:
    where: SegmentCopies
    committed: float = 0.0
    reached: float = 0.0
    committed_at: int = 0
    slowdown: float = 1.0
    fails_at: float = 2.0


def simulate(nodes: int, failure: str, checkpoint_policy: CheckpointPolicy, seed: int) -> int:
    rng = random.Random(seed)
    racks = {str(n): str(n // RACK) for n in range(nodes)}
    waiting = [
        Task(SegmentCopies({node}, rack))
        for node, rack in racks.items()
        for _ in range(TASKS_A_NODE)
    ]
    for task in rng.sample(waiting, len(waiting) // 10) if failure == "task" else ():
        task.fails_at = rng.random()
    failing, struck_at = (
        {"node": 1, "rack": RACK}.get(failure, 0),
        rng.randrange(SECONDS * TASKS_A_NODE),
    )
    running: dict[str, Task] = {}
    now = 0
    while waiting or running:
        for node in map(str, range(failing * (now == struck_at))):
            del racks[node]
            waiting[:0] = [running.pop(node)] if node in running else []
        while waiting and (
            free := {node: rack for node, rack in racks.items() if node not in running}
        ):
            index, node, distance = nearest_pair([task.where for task in waiting], free)
            task = running[node] = waiting.pop(index)
            task.reached, task.committed_at, task.slowdown = task.committed, now, SLOWDOWN[distance]
        now += 1
        for node, task in list(running.items()):
            task.reached += 1 / SECONDS / task.slowdown
            if task.reached >= task.fails_at:
                task.fails_at = 2.0
                waiting.insert(0, running.pop(node))
            elif task.reached >= 1:
                del running[node]
            elif checkpoint_policy.is_due(task.committed, task.reached, now - task.committed_at):
                task.committed, task.committed_at = task.reached, now
                task.reached -= CHECKPOINT_COST / SECONDS
    return now


if __name__ == "__main__":
    print_table(
        ["Simulated seconds", "failure", *MODES],
        [
            (
                f"{nodes} nodes",
                failure,
                *(
                    round(
                        statistics.mean(
                            simulate(nodes, failure, CheckpointPolicy.parse(mode), seed)
                            for seed in range(20)
                        )
                    )
                    for mode in MODES
                ),
            )
            for nodes in (16, 64, 256)
            for failure in ("none", "task", "node", "rack")
        ],
    )
