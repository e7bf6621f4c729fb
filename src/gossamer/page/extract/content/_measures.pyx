# cython: language_level=3, binding=False
"""The compiled form of `plain_length` in measures.py, which copies no text."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t

cdef extern from "Python.h":
    int PyUnicode_KIND(object text)
    void* PyUnicode_DATA(object text)

ctypedef fused Code:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    PART = 4096


cdef inline uint16_t bytes_of(Code code) noexcept:
    return (
        1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
        - (code == 32) - (code == 9) - (code == 10) - (code == 13)
        - 3 * ((code >= 0xD800) & (code < 0xE000))  # a surrogate has no UTF-8
    )


cdef size_t length_of(const Code* codes, Py_ssize_t count) noexcept:
    # The numbers are narrow and there is no branch, so that the compiler takes many codes at once.
    cdef size_t total = 0
    cdef uint16_t part
    cdef Py_ssize_t start, index
    for start in range(0, count, PART):
        part = 0
        for index in range(start, min(start + PART, count)):
            part += bytes_of(codes[index])
        total += part
    return total


def length(str text not None):
    if PyUnicode_KIND(text) == 1:
        return length_of(<const uint8_t*>PyUnicode_DATA(text), len(text))
    if PyUnicode_KIND(text) == 2:
        return length_of(<const uint16_t*>PyUnicode_DATA(text), len(text))
    return length_of(<const uint32_t*>PyUnicode_DATA(text), len(text))
