# cython: language_level=3, binding=False, cdivision=True
"""The compiled forms of the functions that record_bytes.py defines."""

from cpython.buffer cimport PyBUF_READ
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.unicode cimport PyUnicode_DecodeASCII
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memmove

import time
from hashlib import sha1

from isal.isal_zlib import crc32

cdef enum:
    LABEL = 37  # "sha1:" and 32 letters
    GZIP_HEADER = 10
    GZIP_TRAILER = 8
    BLOCK_HEADER = 5
    LONGEST_BLOCK = 0xFFFF

cdef long long last_second = 0
cdef str last_date = "1970-01-01T00:00:00."


cdef inline char* put(char* out, bytes data) noexcept:
    memcpy(out, <char*>data, len(data))
    return out + len(data)


cdef inline char* put_little_endian(char* out, uint64_t number, int size) noexcept:
    cdef int index
    for index in range(size):
        out[index] = <char>(number >> 8 * index)
    return out + size


def digest_label(bytes digest not None):
    cdef const char* alphabet = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
    cdef const unsigned char* at = digest
    cdef char label[LABEL]
    cdef char* out = put(label, b"sha1:")
    cdef int bit
    if len(digest) != 20:
        raise ValueError("a SHA-1 digest has 20 bytes")
    for bit in range(0, 160, 5):
        out[bit // 5] = alphabet[(at[bit >> 3] << 8 | at[(bit + 4) >> 3]) >> (11 - bit % 8) & 31]
    return PyUnicode_DecodeASCII(label, LABEL, NULL)


def warc_date(double moment):
    global last_second, last_date
    cdef long long microseconds = round(moment * 1e6)
    cdef long long fraction = (microseconds % 1_000_000 + 1_000_000) % 1_000_000
    cdef long long second = (microseconds - fraction) // 1_000_000
    if second != last_second:
        date = time.strftime("%Y-%m-%dT%H:%M:%S.", time.gmtime(second))
        last_second, last_date = second, date
    return f"{last_date}{fraction:06d}Z"


def stored_record(str fields not None, bytes start not None, bytes body not None):
    cdef Py_ssize_t length = len(start) + len(body), at, part
    digest = sha1(start)
    if body:
        digest.update(body)
    cdef bytes header = (
        f"WARC/1.1\r\n{fields}WARC-Block-Digest: {digest_label(digest.digest())}\r\n"
        f"Content-Length: {length}\r\n\r\n"
    ).encode()
    cdef Py_ssize_t size = len(header) + length + 4
    cdef Py_ssize_t framing = GZIP_HEADER + BLOCK_HEADER * ((size - 1) // LONGEST_BLOCK + 1)
    cdef bytes member = PyBytes_FromStringAndSize(NULL, framing + size + GZIP_TRAILER)

    # The record is written in one piece at the end. Each block then moves forward, behind its header.
    cdef char* record = <char*>member + framing
    cdef char* out = put(put(put(put(record, header), start), body), b"\r\n\r\n")
    out = put_little_endian(out, crc32(PyMemoryView_FromMemory(record, size, PyBUF_READ)), 4)
    put_little_endian(out, size, 4)
    out = put(member, b"\x1f\x8b\x08\0\0\0\0\0\0\xff")
    for at in range(0, size, LONGEST_BLOCK):
        part = min(size - at, <Py_ssize_t>LONGEST_BLOCK)
        out[0] = at + part == size
        out = put_little_endian(out + 1, part | (part ^ 0xFFFF) << 16, 4)
        if out != record + at:
            memmove(out, record + at, part)
        out += part
    return member
