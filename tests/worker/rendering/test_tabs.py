"""How busy a worker's browser counts as, which decides whether a site is split."""

from contextlib import ExitStack

from support.frontier import OfflineWorker

from gossamer.worker.rendering.renderer import TABS, Renderer


def test_one_host_keeps_the_browser_busy_unless_its_pages_wait_for_the_server():
    worker = OfflineWorker(per_host=4)
    [host] = worker.lease("http://a.org/").hosts
    renderer = Renderer(worker.frontier, None, None, lambda: None)
    with ExitStack() as pages:
        for _ in range(TABS):
            host.limiter.in_flight += 1
            pages.enter_context(renderer._counted(host))
        assert renderer.busy == 1
        host.limiter.in_flight = 4
        assert renderer.busy == 0
