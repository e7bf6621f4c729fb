"""Reads `no_proxy` as curl does, and also takes the ports and `*.name` that other clients allow."""

import re
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import NamedTuple

from gossamer.web.urls.parts import hostname_of, port_of
from gossamer.web.urls.resolve import is_ip_literal

# The colons of an IPv6 address without brackets start no port.
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):([0-9]{1,5})")


class _Entry(NamedTuple):
    """A range of addresses, or the end of a name with its leading dot."""

    hosts: IPv4Network | IPv6Network | str
    port: int | None

    def matches(self, name: str, port: int) -> bool:
        if self.port not in (None, port):
            return False
        if isinstance(self.hosts, str):
            return not is_ip_literal(name) and f".{name}".endswith(self.hosts)
        # A name is not looked up to see whether it is in a range.
        return is_ip_literal(name) and ip_address(name.strip("[]")) in self.hosts


def is_exempt(url: str, no_proxy: str) -> bool:
    if no_proxy.strip() == "*":
        return True
    name, port = hostname_of(url).removesuffix("."), port_of(url)
    return any(entry.matches(name, port) for entry in _entries(no_proxy))


@lru_cache(maxsize=4)
def _entries(no_proxy: str) -> list[_Entry]:
    return [_entry(text) for text in no_proxy.lower().replace(",", " ").split()]


def _entry(text: str) -> _Entry:
    port = None
    if match := _WITH_PORT.fullmatch(text):
        text, port = match[1], int(match[2])
    with suppress(ValueError):
        return _Entry(ip_network(re.sub(r"[][]", "", text), strict=False), port)
    return _Entry("." + text.removeprefix("*.").strip("."), port)
