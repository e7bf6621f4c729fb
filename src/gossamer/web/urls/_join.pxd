cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)
    char* PyUnicode_DATA(object text)


cdef extern from "gossamer/web/urls/_join.h":
    enum: LONGEST_JOINED, NEEDS_PARSER, NOT_HTTP

    ctypedef struct Base:
        Py_ssize_t origin, directory

    bint begins(const char* at, const char* word) noexcept
    bint read_base(const char* url, Base* base) noexcept
    Py_ssize_t join_link(const Base* base, const char* href, Py_ssize_t size, char* out) noexcept
