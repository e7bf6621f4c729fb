"""Cash for URLs that are already known. It moves a URL only once it is enough to matter."""

import msgspec

from gossamer.frontier.frontier import Frontier
from gossamer.frontier.site import Site
from gossamer.model.urls import Flag, Link, State, Url

DEBTS = 150_000  # in one worker's memory


class Debt(msgspec.Struct, gc=False):
    """To a URL of another worker's, or one that waits in the table."""

    site: str
    bar: float  # the cash that it is known to have
    depth: int
    link_score: float = 0.0


class Credit:
    def __init__(self, frontier: Frontier) -> None:
        self.debts: dict[int, Debt] = {}
        self._frontier = frontier

    def open(self, site: str, link: Link) -> None:
        if len(self.debts) > DEBTS:
            self.debts.clear()
        self.debts[link.key] = Debt(site, link.link_score, link.depth)

    def owe(self, key: int, link_score: float) -> None:
        """Pays when that would double the URL's cash, so a URL costs few payments."""
        if (debt := self.debts.get(key)) is not None:
            debt.link_score += link_score
            if debt.link_score > debt.bar:
                self._frontier.journal.outgoing[debt.site].append(
                    Link("", key, flags=Flag.SCORE_ONLY, link_score=debt.link_score)
                )
                debt.bar, debt.link_score = debt.bar + debt.link_score, 0.0

    def pay(self, site: Site, url: Url, link_score: float) -> None:
        if url.state != State.WAITING:
            self.debts.pop(url.key, None)
            return
        url.link_score += link_score
        if url.link_score > url.bar or not url.active:
            self.move_up(site, url)

    def move_up(self, site: Site, url: Url) -> None:
        if url.state == State.WAITING and (url.queued is not None or not url.active):
            self._frontier.changed(site, url)
            self._frontier.enqueue(site.host_of(url), url)
