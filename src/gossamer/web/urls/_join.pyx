# cython: language_level=3, binding=False
"""Joins a plain link to its base without the URL parser, which defines the result."""

from cpython.unicode cimport PyUnicode_DecodeASCII


def join_plain(str base not None, str href not None):
    """None if the parser must decide."""
    cdef Base parts
    cdef char url[LONGEST_JOINED]
    cdef Py_ssize_t size = NEEDS_PARSER
    if PyUnicode_IS_ASCII(base) and PyUnicode_IS_ASCII(href):
        if read_base(PyUnicode_DATA(base), &parts):
            size = join_link(&parts, PyUnicode_DATA(href), len(href), url)
    return PyUnicode_DecodeASCII(url, size, NULL) if size > 0 else None
