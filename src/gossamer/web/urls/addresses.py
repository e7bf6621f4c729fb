"""Which IP addresses and names a link from the open web may lead to."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

_CARRIES_IPV4 = (IPv6Network("64:ff9b::/96"), IPv6Network("::/96"), IPv6Network("::ffff:0:0/96"))
_LOCAL_DOMAINS = (".localhost", ".localdomain", ".local", ".internal", ".home.arpa")


@lru_cache(maxsize=4096)
def is_private(address: str) -> bool:
    """True for anything but a public unicast address, however it is wrapped in IPv6."""
    parsed = ip_address(address)
    if isinstance(parsed, IPv6Address):
        if parsed.is_site_local:
            return True
        if any(parsed in network for network in _CARRIES_IPV4):
            parsed = IPv4Address(int(parsed) & 0xFFFFFFFF)
        else:
            parsed = parsed.sixtofour or parsed
    return not parsed.is_global or parsed.is_multicast


def is_local_name(name: str) -> bool:
    """True for a name that only a private network can give an address."""
    name = name.removesuffix(".")
    return "." not in name or name.endswith(_LOCAL_DOMAINS)
