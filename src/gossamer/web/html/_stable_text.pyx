# cython: language_level=3, boundscheck=False
"""A compiled version of fingerprint.stable_text. It calls `is_volatile` only for likely words."""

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


cdef inline bint may_be_volatile(Cursor word, Cursor end) noexcept:
    cdef Cursor at = word
    cdef int digits = 0, hex_run = 0, token_run = 0
    cdef unsigned char classes = 0
    while at < end:
        digits += CLASS[at[0]] & DIGIT
        hex_run = hex_run + 1 if CLASS[at[0]] & HEX else 0
        token_run = token_run + 1 if CLASS[at[0]] & TOKEN else 0
        classes = classes | CLASS[at[0]] if token_run else 0
        if hex_run >= 16 or (hex_run >= 8 and at[1] == c"-"):
            return True
        if token_run >= 20 and digits >= 2 and classes & UPPER and classes & LOWER:
            return True
        if at[0] == c":" and at > word and CLASS[at[-1]] & CLASS[at[1]] & DIGIT:
            return True
        at += 1
    return digits >= 13 and end - word <= digits + 3


def stable_text(bytes text not None, is_volatile):
    """Reads stop at the NUL that ends each Python bytes object."""
    cdef Cursor start = text
    cdef Cursor end = start + len(text)
    cdef Cursor at = start
    cdef Cursor kept = start
    cdef Cursor word
    cdef bint dropped
    pieces = []
    while at < end:
        at = skip_prose(at, end)
        while not CLASS[at[0]] & CANDIDATE:
            at += 1
        word = at
        if CLASS[at[0]] & DIGIT:
            while word > start and word[-1] != c" ":
                word -= 1
            while at < end and at[0] != c" ":
                at += 1
            dropped = may_be_volatile(word, at) and is_volatile(word[:at - word])
        else:
            at += 1
            if at > end or word == start or (at < end and at[0] != c" "):
                continue
            word -= 1
            dropped = (word == start or word[-1] == c" ") and (
                word[1] == c"M" and word[0] in b"AP" or word[1] == c"m" and word[0] in b"ap"
            )
        if dropped:
            if word > kept:
                pieces.append(kept[:word - 1 - kept])
            kept = at + 1
    if kept == start:
        return text
    if kept <= end:
        pieces.append(kept[:end - kept])
    return b" ".join(pieces)
