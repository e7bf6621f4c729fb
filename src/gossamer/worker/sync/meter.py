"""Measures a worker and its sites for placement."""

import os
import time
from contextlib import suppress
from copy import copy
from heapq import nlargest
from pathlib import Path

from gossamer.frontier.links.router import Router
from gossamer.frontier.politeness.waits import waiting_for
from gossamer.frontier.site import Site
from gossamer.placement.loads import (
    HORIZON,
    REPORTED_SITES,
    USUAL_RESPONSE,
    Load,
    SiteLoad,
    head_start_for_priority,
    head_start_for_size,
)
from gossamer.table.cluster.registry import Heartbeat
from gossamer.web.urls.keys import hash64
from gossamer.web.urls.sites import site_id
from gossamer.worker.steps.record import Recorder
from gossamer.worker.sync.geoip import open_hints

_PROBE_ANSWERS = 3
_NEWS = 0.3  # the weight of a new measurement against the history
_BUSY_CPU = 0.3  # below this, a page's cost drowns in the cost of waiting


class Meter:
    def __init__(self, router: Router, recorder: Recorder, region: str) -> None:
        self._router, self._frontier, self._recorder = router, router.frontier, recorder
        self._region = region
        self._hint_for = open_hints(router.frontier.settings.geoip)
        self._load = Load(router.frontier.settings.connections)
        self._last = (time.monotonic(), time.process_time(), 0)
        self._rate = 0.0
        settings = router.frontier.settings
        self._runs_to_the_end = not (
            settings.max_pages or settings.max_bytes or settings.max_time or settings.forever
        )

    def note_lag(self, lag: float) -> None:
        self._load.lag += 0.1 * (min(lag, 1.0) - self._load.lag)

    def report(
        self, in_flight: int, error: str, *, with_offers: bool
    ) -> tuple[Heartbeat, list[SiteLoad]]:
        frontier, load, now = self._frontier, self._load, time.monotonic()
        self._measure(now)
        sites = [s for s in frontier.sites.values() if not s.leaving and frontier.is_busy(s)]
        site_loads = {site: self._offer(site, now) for site in sites}
        load.sites = len(sites)
        load.pages = sum(site_load.pages for site_load in site_loads.values())
        load.work = sum(site_load.pages * site_load.response for site_load in site_loads.values())
        load.longest = max(
            (site_load.seconds_left for site_load in site_loads.values()), default=0.0
        )
        for site, site_load in site_loads.items():
            lead = head_start_for_priority(site.priority) or (
                head_start_for_size(site_load, load) if self._runs_to_the_end else 0.0
            )
            for host in site.hosts.values():
                host.lead = lead
        largest = nlargest(
            REPORTED_SITES,
            sites,
            key=lambda site: (bool(site.pin and site.pin != self._region), site_loads[site].pages),
        )
        waits = {site.name: waiting_for(frontier, site) for site in largest[:50]}
        counts = (self._router.links, self._router.links_sent, dict(self._recorder.statuses))
        report = Heartbeat(copy(load), 0.0, in_flight, waits, self._rate, *counts, error)
        return report, [self._with_ties(site, site_loads[site]) for site in largest if with_offers]

    def _measure(self, now: float) -> None:
        load, latest = self._load, (now, time.process_time(), self._recorder.statuses.total())
        elapsed, cpu, pages = (a - b for a, b in zip(latest, self._last, strict=True))
        if elapsed < 0.9:
            return
        self._last = latest
        self._rate += 0.5 * (pages / elapsed - self._rate)
        load.cpu += _NEWS * (min(cpu / elapsed, 1.0) - load.cpu)
        if pages > 20 and cpu / elapsed > _BUSY_CPU:
            load.page_seconds += _NEWS * (cpu / pages - load.page_seconds)
        with suppress(OSError):
            resident = int(Path("/proc/self/statm").read_text().split()[1])
            load.memory = min(resident * (os.cpu_count() or 1) / os.sysconf("SC_PHYS_PAGES"), 1.0)

    def _offer(self, site: Site, now: float) -> SiteLoad:
        left = max(site.waiting + site.unseen(), 1) * (not site.policy.hold)
        if site.budget is not None:
            left = min(left, max(site.budget - site.pages, 1))
        if site.answers >= _PROBE_ANSWERS and site.quickest_connect < float("inf"):
            site.latency[self._region] = max(site.quickest + site.quickest_connect, 1e-6)
        period = max(site.period(), 1e-6)
        pages = min(left, HORIZON / period)
        return SiteLoad(
            site.id, pages, site.response or USUAL_RESPONSE, left * period, now - site.taken_at
        )

    def _with_ties(self, site: Site, site_load: SiteLoad) -> SiteLoad:
        address = next((host.address for host in site.hosts.values() if host.address), "")
        site_load.address = hash64(address.encode()) if address else 0
        site_load.linked_sites = tuple(site_id(name) for name, _ in site.voted_for.most_common(3))
        site_load.latency, site_load.pin, site_load.hint = (
            dict(site.latency),
            site.pin,
            self._hint_for(address),
        )
        return site_load
