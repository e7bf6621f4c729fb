# cython: language_level=3, boundscheck=False
"""A compiled version of fingerprint.stable_text.

Reads stop at the space after a word, or at the NUL that ends each Python bytes object.
"""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.string cimport memcpy

ctypedef const unsigned char* Cursor

cdef extern from "_runs.h":
    Cursor skip_prose(Cursor at, Cursor end) noexcept

cdef enum:
    DIGIT = 1
    HEX = 2
    UPPER = 4
    CANDIDATE = 8
    LOWER = 16
    TOKEN = 32

cdef unsigned char CLASS[256]
for members, bits in (
    (b"0123456789", DIGIT | HEX | TOKEN | CANDIDATE),
    (b"abcdef", HEX),
    (b"ABCDEFGHIJKLMNOPQRSTUVWXYZ", UPPER | TOKEN),
    (b"abcdefghijklmnopqrstuvwxyz", LOWER | TOKEN),
    (b"_+-", TOKEN),
    (b"mM\0", CANDIDATE),
):
    for member in members:
        CLASS[member] |= bits


cdef inline Py_ssize_t run_of(Cursor at, int kind) noexcept:
    cdef Cursor start = at
    while CLASS[at[0]] & kind:
        at += 1
    return at - start


cdef inline bint has_clock_time(Cursor at, Cursor end) noexcept:
    cdef Py_ssize_t digits = 0
    while at < end:
        if at[0] == c":" and 1 <= digits <= 2 and at[1] <= c"5" and run_of(at + 1, DIGIT) == 2:
            return True
        digits = digits + 1 if CLASS[at[0]] & DIGIT else 0
        at += 1
    return False


cdef inline bint is_uuid_group(Cursor at) noexcept:
    return at[0] == c"-" and run_of(at + 1, HEX) == 4 and at[5] == c"-"


cdef bint has_hex_token(Cursor at, Cursor end) noexcept:
    cdef Py_ssize_t length
    while at < end:
        length = run_of(at, HEX)
        if length >= 16 and run_of(at, DIGIT) < length:
            return True
        if length >= 8 and is_uuid_group(at + length) and is_uuid_group(at + length + 5):
            return True
        at += length + 1
    return False


cdef bint is_unix_time(Cursor at, Cursor end) noexcept:
    cdef Py_ssize_t digits
    at += at[0] == c"("
    end -= end[-1] in b").,"
    digits = run_of(at, DIGIT)
    if at[0] != c"1":
        return False
    if digits == 10 and at[10] == c".":
        return end - at >= 14 and at + 11 + run_of(at + 11, DIGIT) == end
    return digits == 13 and at + 13 == end


cdef bint has_mixed_token(Cursor at, Cursor end) noexcept:
    cdef Cursor start
    cdef int classes, numbers
    while at < end:
        start, classes, numbers = at, 0, 0
        while CLASS[at[0]] & TOKEN:
            classes |= CLASS[at[0]]
            numbers += CLASS[at[0]] & ~CLASS[at[1]] & DIGIT
            at += 1
        if at - start >= 20 and numbers >= 2 and classes & UPPER and classes & LOWER:
            return True
        at += 1
    return False


cdef inline bint is_volatile(Cursor word, Cursor end) noexcept:
    return end - word >= 4 and has_clock_time(word, end) or end - word >= 13 and (
        has_hex_token(word, end) or is_unix_time(word, end) or has_mixed_token(word, end)
    )


def stable_text(bytes text not None):
    cdef Cursor start = text
    cdef Cursor end = start + len(text)
    cdef Cursor at = start
    cdef Cursor kept = start
    cdef Cursor word
    cdef bint dropped, is_whole
    cdef bytes room = None
    cdef char* out = NULL
    while at < end:
        at = skip_prose(at, end)
        while not CLASS[at[0]] & CANDIDATE:
            at += 1
        word = at
        if CLASS[at[0]] & DIGIT:
            while word > start and word[-1] != c" " and word[-1] < 0x80:
                word -= 1
            while at < end and at[0] != c" " and at[0] < 0x80:
                at += 1
            dropped = is_volatile(word, at)
        else:
            at += 1
            if at > end or word == start or (at < end and at[0] != c" "):
                continue
            word -= 1
            dropped = (word == start or word[-1] == c" ") and (
                word[1] == c"M" and word[0] in b"AP" or word[1] == c"m" and word[0] in b"ap"
            )
        if dropped:
            if room is None:
                out = room = PyBytes_FromStringAndSize(NULL, len(text))
            memcpy(out, kept, word - kept)
            out += word - kept
            is_whole = (word == start or word[-1] == c" ") and (at == end or at[0] == c" ")
            kept = at + is_whole  # a whole word takes its space with it
    if room is None:
        return text
    if kept > end:  # the last word was dropped, so the space before it goes too
        return room[:max(0, out - <char*>room - 1)]
    memcpy(out, kept, end - kept)
    return room[:out - <char*>room + end - kept]
