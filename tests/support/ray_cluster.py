"""Runs a Ray node in each rack that is named. Kills those whose numbers come on stdin."""

import sys
from contextlib import suppress

import psutil
from ray.cluster_utils import Cluster

SMALL = {
    "object_store_memory": 100 << 20,
    "node_ip_address": "127.0.0.1",
    "include_log_monitor": False,
}
cluster = Cluster(
    initialize_head=True,
    head_node_args={"num_cpus": 0, "include_dashboard": False, "no_monitor": True, **SMALL},
)
nodes = [
    cluster.add_node(num_cpus=1, labels={"rack": rack}, wait=False, **SMALL)
    for rack in sys.argv[1:]
]
cluster.wait_for_nodes()
print(cluster.address, flush=True)


def kill(process):
    with suppress(psutil.Error):
        for victim in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                victim.kill()


for line in sys.stdin:
    kill(psutil.Process(nodes[int(line)].all_processes["raylet"][0].process.pid))
    print("dead", flush=True)
for child in psutil.Process().children():
    kill(child)
