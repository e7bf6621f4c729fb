# cython: infer_types=True, binding=False
"""The small encodings that every WARC record needs. This module is compiled."""

from struct import Struct

from isal.isal_zlib import crc32

_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_block_header, _gzip_trailer = Struct("<BHH").pack, Struct("<II").pack


def digest_label(digest: bytes) -> str:
    """Formats a SHA-1 digest in base 32, faster than the standard library's Python loop."""
    alphabet, label = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", bytearray(b"sha1:")
    for bit in range(0, 160, 5):
        pair = digest[bit >> 3] << 8 | digest[(bit + 4) >> 3]
        label.append(alphabet[pair >> (11 - (bit & 7)) & 31])
    return label.decode("ascii")


def stored_member(data: bytes) -> bytes:
    """Wraps bytes in a gzip member without compressing them."""
    pieces, size = [_GZIP_HEADER], len(data)
    for start in range(0, size, 0xFFFF):
        part = data[start : start + 0xFFFF]
        pieces.append(_block_header(start + len(part) == size, len(part), len(part) ^ 0xFFFF))
        pieces.append(part)
    pieces.append(_gzip_trailer(crc32(data), size))
    return b"".join(pieces)
