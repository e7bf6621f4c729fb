import heapq
import random
from collections import defaultdict
from itertools import pairwise

import pytest

from gossamer.frontier.politeness.limiters import (
    HostLimiter,
    HostQueue,
    RateLimiter,
    Scheduler,
    clear_to_send,
)


@pytest.mark.parametrize("seed", range(150))
def test_no_limit_is_broken_and_no_host_starves(seed):
    rng = random.Random(seed)
    sites = [RateLimiter(rng.choice([0, 0.1, 0.7])) for _ in range(rng.randint(1, 4))]
    addresses = [RateLimiter(rng.choice([0, 0.05, 0.3])) for _ in range(rng.randint(1, 3))]
    scheduler, lanes = Scheduler(), []
    for _ in range(rng.randint(1, 12)):
        lanes.append(lane := HostQueue(HostLimiter(rng.choice([0, 0.5, 2]), rng.randint(1, 3))))
        lane.gates = (lane.pace, rng.choice(sites), rng.choice(addresses))
        scheduler.wake(lane, 0)
    # Every host has work without end, so one that is never served was starved by the others.
    sent, events, now = defaultdict(list), [], 0.0
    while now < 120:
        while lane := scheduler.pop_due(now):
            scheduler.start(lane, now)
            assert lane.pace.in_flight <= lane.pace.limit
            heapq.heappush(events, (now + rng.choice([0, 0, 0.2]), rng.random(), "send", lane))
            scheduler.wake(lane, now)
        now = min(
            [
                moment
                for moment in (scheduler.next_at, events and events[0][0])
                if moment or moment == 0.0
            ]
        )
        while events and events[0][0] <= now:
            _, _, step, lane = heapq.heappop(events)
            if step == "end":
                if rng.random() < 0.03:
                    lane.pace.pause(now + 3)
                scheduler.finish(lane.pace, now)
            elif wait := clear_to_send(lane.pace, lane.gates, now):
                heapq.heappush(events, (now + wait + 1e-9, rng.random(), "send", lane))
            else:
                assert now >= lane.pace.paused_until
                for gate in lane.gates:
                    sent[gate].append(now)
                heapq.heappush(events, (now + rng.uniform(0.05, 1), rng.random(), "end", lane))
    for gate, times in sent.items():
        assert all(later - earlier >= gate.gap - 1e-6 for earlier, later in pairwise(times))
    for lane in lanes:
        assert max(b - a for a, b in pairwise([0, *sent[lane.pace], 120])) < 40
