"""Plans how to divide a site among workers: by host first, and a host's URLs only if it is too large."""

from collections.abc import Mapping

from gossamer.model.partitions import Split

MOST_PARTITIONS = 64
_ASSIGNED_HOSTS = 256
_UNEVEN = 1.4  # the largest partition may have this many times an equal share


def plan_split(
    queued: Mapping[str, int], spreadable: Mapping[str, int], workers: int
) -> Split | None:
    """Returns the plan with the most partitions that is about even, if there is one.

    `queued` has each host's waiting URLs. `spreadable` has the hosts that several workers may fetch
    from at once, each with its limit on requests in flight.
    """
    largest = sorted(queued, key=lambda host: (-queued[host], host))[:_ASSIGNED_HOSTS]
    total = sum(queued.values())
    for count in range(min(workers, MOST_PARTITIONS), 1, -1) if total else ():
        share = total / count
        spread = {h for h in largest if queued[h] > share and spreadable.get(h, 0) >= count}
        whole = [host for host in largest if host not in spread]
        loads = [(total - sum(map(queued.__getitem__, whole))) / count] * count
        assigned = {}
        for host in whole:
            assigned[host] = least = loads.index(min(loads))
            loads[least] += queued[host]
        if max(loads) <= _UNEVEN * share and min(loads) > 0:
            return Split(count=count, assigned=assigned, spread=frozenset(spread))
    return None
