"""A page's links that stay on its host but leave the scope. There are many, so they are kept packed."""

from collections.abc import Iterator
from struct import iter_unpack

import msgspec

from gossamer.frontier.queues.scores import NOFOLLOW_SHARE, anchor_weight, path_weight
from gossamer.model.urls import Link


class OutOfScopeLinks(msgspec.Struct, array_like=True, gc=False):
    """What the links have in common, and then what differs."""

    parent: int
    depth: int
    flags: int
    nofollow_flags: int  # added for a link with rel=nofollow
    link_score: float
    lines: bytes  # for each link: its URL, a space, 1 for rel=nofollow or else 0, a short anchor
    keys: bytes = b""  # 8 bytes for each; the table has them in a column of their own

    def links(self, site: int, keys: Iterator[int]) -> Iterator[Link]:
        for line, key in zip(self.lines.split(b"\n")[:-1], keys, strict=False):
            address, _, rest = line.partition(b" ")
            url, is_nofollow = address.decode(), rest.startswith(b"1")
            yield Link(
                url=url,
                key=key,
                flags=self.flags | self.nofollow_flags * is_nofollow,
                depth=self.depth,
                parent_site=site,
                parent=self.parent,
                link_score=self.link_score * (NOFOLLOW_SHARE if is_nofollow else 1),
                weight=path_weight(url) * anchor_weight(rest[1:]),
            )


def unpack_keys(keys: bytes) -> Iterator[int]:
    return (key for (key,) in iter_unpack("<q", keys))
