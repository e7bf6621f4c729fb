"""The crawl's settings and the user's overrides, resolved for one site."""

import msgspec

from gossamer.frontier.stored import StoredSite
from gossamer.settings import Settings


class SiteLimits(msgspec.Struct, frozen=True):
    """The settings that apply to one site. They are fixed while a worker holds it."""

    delay: float
    domain_delay: float
    per_host: int
    max_pages: int | None
    priority: float
    region: str | None  # the region that it is pinned to

    @classmethod
    def of(cls, stored: StoredSite, settings: Settings) -> "SiteLimits":
        own = settings.for_site(stored.name, stored.policy.overrides)
        delay = own.delay or 0.0
        return cls(
            delay=delay,
            domain_delay=delay / 4 if settings.domain_delay is None else settings.domain_delay,
            per_host=own.per_host or 1,
            max_pages=own.max_pages,
            priority=own.priority or 1.0,
            region=own.region,
        )
