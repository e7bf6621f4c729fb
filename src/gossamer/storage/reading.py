"""Reads a capture's record back."""

from collections.abc import Iterator
from hashlib import sha1
from itertools import chain
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from isal import isal_zlib
from isal.igzip_lib import IsalError

from gossamer.errors import GossamerError
from gossamer.fetch.body import HELD_WHEN_READ, IN_MEMORY, Body
from gossamer.fetch.head import END_OF_HEAD, Head, parse_head
from gossamer.storage.record_bytes import END_OF_RECORD, digest_label

# The revisit record of a 304 has no block. This field holds the 304's head, percent-encoded.
HEAD_FIELD = "Gossamer-Response-Head"
_HEAD_KEY = HEAD_FIELD.lower()
# The fragment of a page such as /#/about. It is no part of the request, and so not of the target.
ROUTE_FIELD = "Gossamer-Route"
# What a repair must know of a response's part in rendering: a RenderChoice's name, or
# SUBRESOURCE_OF and the site whose page asked for it, which is the site of its capture.
RENDERING_FIELD, SUBRESOURCE_OF = "Gossamer-Rendering", "subresource of "
SECRETS_FIELD = "Gossamer-Secrets"  # where the body holds them; see secret_spans.py


class DamagedRecord(GossamerError):
    """A stored WARC record cannot be read, or does not match its digest."""


class Record(NamedTuple):
    """A WARC response or revisit record, decompressed and parsed."""

    fields: dict[str, str]  # the WARC header, names in lower case
    head: Head
    body: Body

    def verify(self) -> None:
        block = sha1(b"" if _HEAD_KEY in self.fields else self.head.raw)
        for piece in self.body.blocks():
            block.update(piece)
        if digest_label(block.digest()) != self.fields.get("warc-block-digest"):
            raise DamagedRecord("the record does not match its digest")


def decompress(member: bytes) -> bytes:
    """Decompresses one gzip member, which also verifies its CRC."""
    try:
        return isal_zlib.decompress(member, 31)
    except IsalError as error:  # type: ignore[misc]
        raise DamagedRecord(f"the record cannot be decompressed: {error}") from None


def url_of(fields: dict[str, str]) -> str:
    """The URL of the capture that has these fields in its record."""
    return fields.get("warc-target-uri", "") + fields.get(ROUTE_FIELD.lower(), "")


def split_record(data: bytes) -> tuple[dict[str, str], int]:
    """Returns a record's fields, with their names in lower case, and where its block starts."""
    start = data.find(b"\r\n\r\n") + 4
    lines = (line.partition(": ") for line in data[:start].decode(errors="replace").split("\r\n"))
    return {name.lower(): value for name, colon, value in lines if colon}, start


def read_record(member: Body) -> Record:
    """A large record's body goes to a temporary file."""
    pieces = _without_end_of_record(decompressed(member))
    data = next(pieces, b"")
    fields, start = split_record(data)
    end_of_head = END_OF_HEAD.search(data, start)
    if not data.startswith(b"WARC/1.") or (end_of_head is None and _HEAD_KEY not in fields):
        raise DamagedRecord("this is no WARC record of a response")
    if end_of_head and _HEAD_KEY not in fields:
        head, start = data[start : end_of_head.end()], end_of_head.end()
    else:
        head = unquote_to_bytes(fields[_HEAD_KEY])
    # The checksum is verified last, and a damaged record's head is not worth parsing.
    body = Body.of(chain([data[start:]], pieces))
    return Record(fields, parse_head(head), body)


def decompressed(member: Body) -> Iterator[bytes]:
    stream = isal_zlib.decompressobj(31)
    try:
        for data in member.blocks():
            while not stream.eof and (piece := stream.decompress(data, IN_MEMORY)):
                yield piece
                data = stream.unconsumed_tail
    except IsalError as error:  # type: ignore[misc]
        raise DamagedRecord(f"the record cannot be decompressed: {error}") from None
    if not stream.eof:
        raise DamagedRecord("the record cannot be decompressed: it breaks off")


def _without_end_of_record(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Also joins the pieces, so that the first holds the heads, and all of a small record."""
    held = b""
    for piece in pieces:
        if len(held := held + piece) > HELD_WHEN_READ:
            yield held[: -len(END_OF_RECORD)]
            held = held[-len(END_OF_RECORD) :]
    yield held[: -len(END_OF_RECORD)]
