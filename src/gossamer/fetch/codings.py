"""Undoes content codings, however they are stacked or labelled, within a limit on the result."""

import sys
import zlib
from typing import Any, NamedTuple

import deflate
from isal import isal_zlib
from isal.igzip_lib import IsalError

from gossamer.fetch.head import Head
from gossamer.web.rules import limits

GZIP_MAGIC = b"\x1f\x8b\x08"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_CODINGS = frozenset(("gzip", "x-gzip", "deflate", "br", "zstd"))
FRAMED = ("gzip", "zstd")  # these formats have magic bytes, and may have several frames
_SALVAGE_STEP = 512


class Decoded(NamedTuple):
    """A decompressed body, and whether any of it is missing."""

    data: bytes
    too_large: bool = False
    damaged: bool = False  # the stream broke off, and `data` is what came before


def decode(head: Head, body: bytes, limit: int = limits.DECODED_BYTES) -> Decoded:
    headers = head.headers
    is_usual = headers.get("content-encoding") == "gzip" and headers.get(
        "transfer-encoding", "chunked"
    ) == "chunked" == headers.get("x-archive-orig-transfer-encoding", "chunked")
    if is_usual and (data := _one_whole_member(body, limit)) is not None:
        return Decoded(data)
    result = Decoded(body[:limit], len(body) > limit)
    for coding in to_undo(head):
        result = _after(result, _undo(coding, result.data, limit))
    if has_unnamed_gzip(head, result.data):
        result = _after(result, gunzip_all(result.data, limit))
    return result


def to_undo(head: Head) -> list[str]:
    """The codings that a head names, outermost first."""
    codings = head.listed("content-encoding")
    codings += head.listed("transfer-encoding") + head.listed("x-archive-orig-transfer-encoding")
    return [name for name in reversed(codings) if name in _CODINGS][: limits.CONTENT_CODINGS]


def has_unnamed_gzip(head: Head, data: bytes) -> bool:
    """No text starts with these bytes, so the body has one more layer than its header says."""
    return data.startswith(GZIP_MAGIC) and head.first("content-type").startswith("text/")


def stated_size(body: bytes) -> int:
    """What a gzip member's trailer says of its size when inflated, which may be false."""
    return int.from_bytes(body[-4:], "little") if body.startswith(GZIP_MAGIC) else 0


def plain_may_have_second_member(body: bytes) -> bool:
    """A member ends with its size. If the first has the size of the last, this finds its end."""
    return body[-4:] + GZIP_MAGIC in body


try:
    from gossamer.fetch._members import may_have_second_member
except ImportError:
    may_have_second_member = plain_may_have_second_member


def _one_whole_member(body: bytes, limit: int) -> bytes | None:
    """libdeflate is the fastest, but it must be told the size, and ignores a second member."""
    size = int.from_bytes(body[-4:], "little")
    if not 0 < size <= limit or may_have_second_member(body):
        return None
    try:
        data = bytes(deflate.gzip_decompress(body))
    except (deflate.DeflateError, ValueError):
        return None
    return data if len(data) == size and not data.startswith(GZIP_MAGIC) else None


def gunzip_all(data: bytes, limit: int = limits.DECODED_BYTES) -> Decoded:
    result = Decoded(data)
    for _ in range(limits.CONTENT_CODINGS):
        if result.data.startswith(GZIP_MAGIC):
            result = _after(result, _read_frames(result.data, limit))
    return result


def _after(outer: Decoded, inner: Decoded) -> Decoded:
    too_large = outer.too_large or inner.too_large
    return Decoded(inner.data, too_large, not too_large and (outer.damaged or inner.damaged))


def format_of(coding: str, data: bytes) -> str | None:
    """Trusts the magic bytes over the header. None for data that is not compressed."""
    if data.startswith(GZIP_MAGIC):
        return "gzip"
    if data.startswith(ZSTD_MAGIC) or data[1:4] == b"\x2a\x4d\x18":
        return "zstd"
    has_zlib_header = len(data) > 1 and data[0] & 0x8F == 8 and int.from_bytes(data[:2]) % 31 == 0
    if has_zlib_header and coding != "br":
        return "zlib"
    return coding if coding in ("br", "deflate") else None


def was_never_coded(data: bytes, decoded_size: int) -> bool:
    """For data that broke the decoder of a format without magic bytes."""
    return data[:64].lstrip().startswith(b"<") or not decoded_size


def _undo(coding: str, data: bytes, limit: int) -> Decoded:
    if (found := format_of(coding, data)) is None:
        return Decoded(data)
    if found in FRAMED:
        return _read_frames(data, limit)
    if found == "br":
        result = _unbrotli(data, limit)
    else:
        result = _inflate(data, zlib.MAX_WBITS if found == "zlib" else -zlib.MAX_WBITS, limit)
    return Decoded(data) if result.damaged and was_never_coded(data, len(result.data)) else result


def zstd() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def _read_frames(data: bytes, limit: int) -> Decoded:
    """Every gzip member or zstd frame in turn. What follows the last one is ignored."""
    pieces, room = [], limit + 1
    is_gzip = data.startswith(GZIP_MAGIC)
    broken: Any = IsalError if is_gzip else zstd().ZstdError
    damaged = False
    # Each frame copies the rest of the input, so very many frames are cut off like a bomb.
    effort = 1 << 30
    while room > 0 and not damaged and effort > 0:
        frame: Any = isal_zlib.decompressobj(31) if is_gzip else zstd().ZstdDecompressor()
        try:
            pieces.append(frame.decompress(data, room))
            damaged = not frame.eof
        except broken:
            pieces.append(_inflate(data, 31, room).data if is_gzip else b"")
            damaged = True
        room -= len(pieces[-1])
        data = frame.unused_data
        effort -= len(data) + 10_000
        if not data.startswith(GZIP_MAGIC if is_gzip else ZSTD_MAGIC):
            break
    too_large = room <= 0 or effort <= 0
    return Decoded(b"".join(pieces)[:limit], too_large, damaged and not too_large)


def _inflate(data: bytes, window: int, limit: int) -> Decoded:
    """Inflates in small steps, so that what comes before any damage is kept."""
    stream, output = zlib.decompressobj(window), bytearray()
    try:
        for at in range(0, len(data), _SALVAGE_STEP):
            piece = data[at : at + _SALVAGE_STEP]
            # A wrong checksum is found last, so the end goes in byte by byte.
            is_end = at + 2 * _SALVAGE_STEP > len(data)
            for part in [piece[n : n + 1] for n in range(len(piece))] if is_end else [piece]:
                output += stream.decompress(part)
            if stream.eof or len(output) > limit:
                break
    except zlib.error:
        pass
    too_large = len(output) > limit
    return Decoded(bytes(output[:limit]), too_large, not (stream.eof or too_large))


def _unbrotli(data: bytes, limit: int) -> Decoded:
    import brotli

    # Bytes after the end of the stream are an error, so a second try feeds the end byte by byte.
    for singly in (0, min(len(data), 4096)):
        stream, output = brotli.Decompressor(), bytearray()
        end, finished = len(data) - singly, False
        try:
            for part in [data[:end], *(data[n : n + 1] for n in range(end, len(data)))]:
                while len(output) <= limit and not finished:
                    output += (piece := stream.process(part, output_buffer_limit=1 << 20))
                    part, finished = b"", stream.is_finished()
                    if not piece and stream.can_accept_more_data():
                        break
            break
        except brotli.error:
            continue
    too_large = len(output) > limit
    return Decoded(bytes(output[:limit]), too_large, not (finished or too_large))
