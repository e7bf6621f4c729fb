"""A crawl on three workers while everything around it fails."""

import os
import random
import signal
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, closing
from itertools import pairwise

from gossamer.synthetic import SyntheticWeb
from support import servers
from support.program import wait_for


def run_chaos(gossamer, s3, *, pages, sites, delay, rounds, seed):
    """One worker is on Ray, and two are on their own. Returns the fetches and the shortest gap."""
    rng = random.Random(seed)
    with ExitStack() as stack:
        postgres = stack.enter_context(closing(servers.Postgres()))
        relay = stack.enter_context(closing(servers.Relay(s3.port)))
        ray = stack.enter_context(closing(servers.Ray("ab", gossamer.env)))
        web = stack.enter_context(
            SyntheticWeb(sites, pages, skew=0.2, page_size=2000, own_addresses=True, seed=seed)
        )
        stack.callback(gossamer.end_all)
        gossamer.env |= (
            s3.env
            | ray.env
            | {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{relay.port}",
                "GOSSAMER_TABLE": postgres.new_database(),
                "GOSSAMER_ARCHIVE": s3.new_prefix(),
            }
        )
        flags = [
            "--delay",
            delay,
            "--segment-time",
            2,
            "--workers",
            1,
            "--engine",
            "ray",
            "--quiet",
        ]
        launcher = gossamer.start("crawl", *web.seeds, *flags)
        wait_for(lambda: web.log, launcher)
        workers = [gossamer.start("worker") for _ in range(2)]

        def kill_worker():
            os.killpg(workers.pop(rng.randrange(2)).pid, signal.SIGKILL)
            workers.append(gossamer.start("worker"))

        def freeze_worker():
            os.killpg(group := rng.choice(workers).pid, signal.SIGSTOP)
            time.sleep(8)
            os.killpg(group, signal.SIGCONT)

        def restart_postgres():
            postgres.crash()
            time.sleep(2)
            postgres.start()

        def interrupt_s3():
            relay.is_cut = True
            time.sleep(4)
            relay.is_cut = False

        faults = [kill_worker, freeze_worker, restart_postgres, interrupt_s3] * rounds + [
            lambda: ray.kill_node(0)
        ]
        rng.shuffle(faults)
        for fault in faults:
            mark = len(web.log)
            goal = mark + pages / (4 * len(faults))
            wait_for(lambda goal=goal: len(web.log) > goal, launcher)
            assert launcher.poll() is None, f"the crawl ended after {mark} fetches, before a fault"
            fault()
        for process in (launcher, *workers):
            errors = process.communicate(timeout=150 * rounds)[1]
            assert process.returncode == 0 and "Traceback" not in errors, errors

        recorded = Counter(
            url for (url,) in gossamer.sql("select url from captures where kind = 'page'")
        )
        assert recorded == Counter(web.url(s, p) for s in range(sites) for p in range(web.sizes[s]))
        gossamer.run("check")
        times = defaultdict(list)
        for hit in web.log:
            times[hit.site].append(hit.time)
        return len(web.log) - sites, min(
            b - a for found in times.values() for a, b in pairwise(found)
        )
