"""Turns fields and a block into the bytes of a WARC record.

The functions named `plain_` are the definitions. _record_bytes.pyx does the same with
one copy of the body, and is used if it is built.
"""

import struct
import time
from base64 import b32encode
from hashlib import sha1

from isal.isal_zlib import crc32

END_OF_RECORD = b"\r\n\r\n"
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_LONGEST_STORED_BLOCK = 0xFFFF


def plain_digest_label(digest: bytes) -> str:
    return f"sha1:{b32encode(digest).decode()}"


def plain_warc_date(moment: float) -> str:
    seconds, microseconds = divmod(round(moment * 1e6), 1_000_000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{microseconds:06}Z"


def record_header(fields: str, digest: bytes, length: int) -> bytes:
    """`digest` and `length` are those of the block."""
    return f"WARC/1.1\r\n{fields}WARC-Block-Digest: {digest_label(digest)}\r\nContent-Length: {length}\r\n\r\n".encode()


def whole_record(fields: str, block: bytes) -> bytes:
    return b"".join((record_header(fields, sha1(block).digest(), len(block)), block, END_OF_RECORD))


def plain_stored_record(fields: str, start: bytes, body: bytes) -> bytes:
    """A gzip member, not compressed, of the record whose block is `start` and then `body`."""
    record, pieces = whole_record(fields, start + body), [_GZIP_HEADER]
    for at in range(0, len(record), _LONGEST_STORED_BLOCK):
        size = len(part := record[at : at + _LONGEST_STORED_BLOCK])
        pieces += struct.pack("<BHH", at + size == len(record), size, size ^ 0xFFFF), part
    return b"".join((*pieces, struct.pack("<II", crc32(record), len(record))))


try:
    from gossamer.storage._record_bytes import digest_label, stored_record, warc_date
except ImportError:
    digest_label, warc_date = plain_digest_label, plain_warc_date
    stored_record = plain_stored_record

__all__ = [
    "END_OF_RECORD",
    "digest_label",
    "record_header",
    "stored_record",
    "warc_date",
    "whole_record",
]
