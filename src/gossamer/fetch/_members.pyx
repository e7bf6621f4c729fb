# cython: language_level=3, binding=False
"""The compiled form of a search in codings.py. Python's takes an eighth as long as inflating."""

from libc.string cimport memchr, memcmp


def may_have_second_member(bytes body not None):
    cdef const char* at = body
    cdef const char* end = at + len(body)
    if len(body) < 7:
        return False
    at += 4
    while end - at >= 3:
        at = <const char*>memchr(at, 0x1F, end - at - 2)
        if at == NULL:
            break
        if memcmp(at, b"\x1f\x8b\x08", 3) == 0 and memcmp(at - 4, end - 4, 4) == 0:
            return True
        at += 1
    return False
