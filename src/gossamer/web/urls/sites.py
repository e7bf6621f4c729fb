"""Which site a host belongs to. A site is a registered domain, or an IP literal."""

import zlib
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from gossamer.web.urls.keys import hash64
from gossamer.web.urls.parts import hostname_of
from gossamer.web.urls.resolve import is_ip_literal


def installed_suffix_list() -> bytes:
    """Returns the Public Suffix List, compressed.

    A crawl stores its own copy, so that a newer list never changes which site a host belongs to.
    """
    from publicsuffixlist import PSLFILE

    lines = Path(PSLFILE).read_bytes().splitlines()
    return zlib.compress(b"\n".join(line for line in lines if not line.startswith(b"//")), 1)


class Sites:
    """Maps host names to sites, using one crawl's copy of the Public Suffix List."""

    def __init__(self, suffix_list: bytes) -> None:
        self._suffix_list = suffix_list
        self.site_of = lru_cache(maxsize=20_000)(self._site_of)

    @cached_property
    def _suffixes(self) -> Any:
        from publicsuffixlist import PublicSuffixList

        rules = zlib.decompress(self._suffix_list).decode().split()
        # The library would encode every rule, which is most of the time that it takes to load.
        rules += [rule.encode("idna").decode() for rule in rules if not rule.isascii()]
        return PublicSuffixList(rules, accept_encoded_idn=False)

    def _site_of(self, hostname: str) -> str:
        """A host with no registered domain, such as `localhost`, is its own site."""
        if is_ip_literal(hostname):
            return hostname
        return self.registered_domain(hostname) or hostname

    def site_of_url(self, url: str) -> str:
        return self.site_of(hostname_of(url))

    def registered_domain(self, hostname: str) -> str | None:
        domain: str | None = self._suffixes.privatesuffix(hostname)
        return domain


def sort_name(site: str) -> str:
    """`org,python` for `python.org`, so that the sites under a suffix are one range."""
    # A link may name a host far longer than DNS allows, or than PostgreSQL can index.
    return site if is_ip_literal(site) else ",".join(reversed(site.split(".")))[:1000]


def site_id(site: str) -> int:
    """A hash, so that any worker can name a site without asking the table."""
    return hash64(site.encode())
