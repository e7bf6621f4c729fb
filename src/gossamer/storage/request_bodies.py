"""Tells apart the stored requests that scripts sent to one URL."""

import json
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote_plus, urlencode

from gossamer.fetch.fields import read_fields
from gossamer.storage.reading import decompress, split_record
from gossamer.web.urls.keys import hash64

_LONGEST_QUERY = 4096


class StoredRequest(NamedTuple):
    """The parts of a request, apart from its URL, that decide which response it gets."""

    method: str = "GET"
    content_type: str = ""
    body: bytes = b""

    @classmethod
    def parse(cls, sent: bytes) -> "StoredRequest":
        head, _, body = sent.partition(b"\r\n\r\n")
        text = head.decode("latin-1") + "\r\n\r\n"
        return cls(text.partition(" ")[0], read_fields(text).get("content-type", ""), body)

    @classmethod
    def of_record(cls, member: bytes) -> "StoredRequest":
        """A request whose record is lost counts as a GET."""
        if not member:
            return cls()
        data = decompress(member)
        return cls.parse(data[split_record(data)[1] : -4])

    def key(self, url: str) -> int:
        """The key of a subresource. It is no page's key, so it never replaces a page's version."""
        return hash64(f"{self.method} {url} ".encode() + self.body)

    def as_query(self) -> str:
        """The body in the form that replay tools append to the URL, to look the response up."""
        try:
            query = self._readable_query()
        except (ValueError, RecursionError):
            query = "" if self.content_type.startswith("application/json") else None
        if query is None and self.body:
            query = f"__wb_post_data={b64encode(self.body).decode()}"
        return (query or "")[:_LONGEST_QUERY]

    def _readable_query(self) -> str | None:
        if self.content_type.startswith("application/x-www-form-urlencoded"):
            return unquote_plus(self.body.decode())
        if self.content_type.startswith(("application/json", "text/plain")):
            counts: Counter[str] = Counter()
            pairs = []
            for name, value in _named_values("", json.loads(self.body)):
                counts[name] += 1
                pairs.append((name if counts[name] == 1 else f"{name}.{counts[name]}_", value))
            return urlencode(pairs)
        if self.content_type.startswith("multipart/"):
            from email import message_from_bytes, policy  # slow to import, and seldom needed

            head = f"Content-Type: {self.content_type}\r\n\r\n".encode("latin-1")
            parts = message_from_bytes(head + self.body, policy=policy.HTTP).iter_parts()
            fields = [
                (
                    str(part.get_param("name", "", "content-disposition")),
                    part.get_payload(decode=True),
                )
                for part in parts
            ]
            return urlencode(fields) or None
        return None


def _named_values(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each plain value in a JSON document as a script would print it, under its nearest name."""
    if isinstance(value, dict):
        for inner_name, inner in value.items():
            yield from _named_values(inner_name, inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _named_values(name, inner)
    elif name and isinstance(value, str):
        yield name, value
    elif name:
        is_whole = isinstance(value, float) and value.is_integer()
        yield name, json.dumps(int(value) if is_whole else value)
