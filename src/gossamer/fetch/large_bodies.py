"""Undoes the content codings of a body of any size, in little memory."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import brotli

from gossamer.fetch import codings
from gossamer.fetch.body import HELD_WHEN_READ, IN_MEMORY, Body
from gossamer.fetch.head import Head
from gossamer.web.rules import limits

_STEP = 1 << 16  # the most input that a decoder holds


class DecodedBody(NamedTuple):
    """As `codings.Decoded`, but a large body is in a temporary file."""

    body: Body
    too_large: bool = False
    damaged: bool = False


class _Damaged(Exception):
    """The stream broke off, or is not in its format."""


def decode_body(head: Head, sent: Body, limit: int = limits.DECODED_FILE_BYTES) -> DecodedBody:
    """The limit is on what decoding makes, so a body without a coding is never too large."""
    if sent.size <= HELD_WHEN_READ:
        small = codings.decode(head, sent.whole(), HELD_WHEN_READ)
        if not small.too_large:
            return DecodedBody(Body(small.data), damaged=small.damaged)
    result = DecodedBody(sent)
    for coding in codings.to_undo(head):
        result = _undo(coding, result, limit)
    if codings.has_unnamed_gzip(head, result.body.start(16)):
        result = _undo("gzip", result, limit)
    return result


def _undo(coding: str, outer: DecodedBody, limit: int) -> DecodedBody:
    start = outer.body.start(64)
    if (found := codings.format_of(coding, start)) is None:
        return outer
    body, damaged = Body(), outer.damaged
    try:
        for piece in _READERS[found](outer.body):
            body.append(piece)
            if body.size > limit:
                return DecodedBody(body, too_large=True)
    except (_Damaged, zlib.error, brotli.error, codings.zstd().ZstdError):
        if found not in codings.FRAMED and codings.was_never_coded(start, body.size):
            return outer
        damaged = True
    return DecodedBody(body, outer.too_large, damaged and not outer.too_large)


def _frames(new_decoder: Callable[[], Any], magic: bytes | None, coded: Body) -> Iterator[bytes]:
    """Reads one frame, and each next one that begins with `magic`."""
    offset = 0
    while offset == 0 or (magic and coded.read(offset, len(magic)) == magic):
        decoder = new_decoder()
        while not decoder.eof:
            if not (data := coded.read(offset, _STEP)):
                raise _Damaged
            offset += len(data)
            while not decoder.eof and (piece := decoder.decompress(data, IN_MEMORY)):
                yield piece
                # zlib hands back the input that it had no room for, and zstd keeps it.
                data = getattr(decoder, "unconsumed_tail", b"")
        offset -= len(decoder.unused_data)


def _unbrotli(coded: Body) -> Iterator[bytes]:
    decoder = brotli.Decompressor()
    for offset in range(0, coded.size, _STEP):
        data: bytes | None = coded.read(offset, _STEP)
        while data is not None:
            yield (piece := decoder.process(data, output_buffer_limit=IN_MEMORY))
            if decoder.is_finished():
                return
            data = b"" if piece or not decoder.can_accept_more_data() else None
    raise _Damaged


_READERS: dict[str, Callable[[Body], Iterator[bytes]]] = {
    "gzip": partial(_frames, partial(zlib.decompressobj, 31), codings.GZIP_MAGIC),
    "zstd": partial(_frames, lambda: codings.zstd().ZstdDecompressor(), codings.ZSTD_MAGIC),
    "zlib": partial(_frames, zlib.decompressobj, None),
    "deflate": partial(_frames, partial(zlib.decompressobj, -zlib.MAX_WBITS), None),
    "br": _unbrotli,
}
