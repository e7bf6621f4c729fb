import heapq
import random
from collections import defaultdict
from itertools import pairwise

import pytest

from gossamer.fetch.limiters import (
    HostLimiter,
    RateLimiter,
    clear_to_send,
)
from gossamer.frontier.politeness.scheduler import Schedulable, Scheduler


@pytest.mark.parametrize("seed", range(150))
def test_no_limit_is_broken_and_no_host_starves(seed):
    rng = random.Random(seed)
    sites = [RateLimiter(rng.choice([0, 0.1, 0.7])) for _ in range(rng.randint(1, 4))]
    addresses = [RateLimiter(rng.choice([0, 0.05, 0.3])) for _ in range(rng.randint(1, 3))]
    scheduler, hosts = Scheduler(), []
    for _ in range(rng.randint(1, 12)):
        hosts.append(host := Schedulable(HostLimiter(rng.choice([0, 0.5, 2]), rng.randint(1, 3))))
        host.limiters = (host.limiter, rng.choice(sites), rng.choice(addresses))
        scheduler.schedule(host, 0)
    # Every host has work without end, so one that is never served was starved by the others.
    sent, events, now = defaultdict(list), [], 0.0
    while now < 120:
        while host := scheduler.pop_due(now):
            scheduler.start(host, now)
            assert host.limiter.in_flight <= host.limiter.limit
            heapq.heappush(events, (now + rng.choice([0, 0, 0.2]), rng.random(), "send", host))
            scheduler.schedule(host, now)
        now = min(
            [
                moment
                for moment in (scheduler.next_at, events and events[0][0])
                if moment or moment == 0.0
            ]
        )
        while events and events[0][0] <= now:
            _, _, step, host = heapq.heappop(events)
            if step == "end":
                if rng.random() < 0.03:
                    host.limiter.pause(now + 3)
                scheduler.finish(host.limiter, now)
            elif wait := clear_to_send(host.limiter, host.limiters, now):
                heapq.heappush(events, (now + wait + 1e-9, rng.random(), "send", host))
            else:
                assert now >= host.limiter.paused_until
                for limiter in host.limiters:
                    sent[limiter].append(now)
                heapq.heappush(events, (now + rng.uniform(0.05, 1), rng.random(), "end", host))
    for limiter, times in sent.items():
        assert all(later - earlier >= limiter.gap - 1e-6 for earlier, later in pairwise(times))
    for host in hosts:
        assert max(b - a for a, b in pairwise([0, *sent[host.limiter], 120])) < 40
