# Classes of bytes, character references, and the values of attributes.

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.unicode cimport PyUnicode_1BYTE_DATA, PyUnicode_DecodeUTF8, PyUnicode_New
from libc.stdint cimport uint64_t
from libc.string cimport memchr, memcmp, memcpy, memmove, memset

from html.entities import html5

ctypedef const unsigned char* Cursor
ctypedef unsigned char* Output

cdef extern from "_runs.h":
    Cursor skip_name(Cursor at, Cursor end) noexcept
    Cursor skip_attribute_name(Cursor at, Cursor end) noexcept
    Cursor skip_attributes(Cursor at, Cursor end) noexcept
    Cursor skip_to(Cursor at, Cursor end, char byte) noexcept
    Cursor skip_raw_text(Cursor at, Cursor end) noexcept
    Cursor skip_indent(Cursor at, Cursor end) noexcept
    Cursor skip_plain_value(Cursor at, Cursor stop, Cursor end) noexcept
    size_t copy_words(Cursor at, Cursor end, Output out) noexcept
    uint64_t name_code(Cursor at, size_t length, Cursor end) noexcept
    bint is_utf8_until(Cursor at, Cursor end) noexcept

cdef struct Span:
    Cursor start
    Cursor end

cdef enum:
    SPACE = 1
    ENDS_TEXT = 2
    ENDS_NAME = 4
    DIGIT = 8
    LOWER = 16
    UPPER = 32
    PLAIN = 64  # ASCII that stands for itself in a value
    ALPHANUMERIC = DIGIT | LOWER | UPPER

cdef enum References:  # how character references are read
    IN_ATTRIBUTE, IN_TEXT, NO_REFERENCES

cdef unsigned char CLASS[256]
for members, bits in (
    (b"\t\n\f\r ", SPACE | ENDS_TEXT | ENDS_NAME),
    (b"\v&<\0", ENDS_TEXT),
    (b"/><\0", ENDS_NAME),
    (b"0123456789", DIGIT),
    (b"abcdefghijklmnopqrstuvwxyz", LOWER),
    (b"ABCDEFGHIJKLMNOPQRSTUVWXYZ", UPPER),
    (bytes(range(128)).translate(None, b"\0\r&#"), PLAIN),
):
    for member in members:
        CLASS[member] |= bits

cdef dict ENTITIES = {name.encode(): text.encode() for name, text in html5.items()}


cdef inline unsigned char lower(unsigned char byte) noexcept:
    return byte | (CLASS[byte] & UPPER)


cdef inline bint starts_with(Cursor at, const char* word) noexcept:
    """Whether the bytes at `at` spell `word`, in either case."""
    while word[0] and lower(at[0]) == word[0]:
        at += 1
        word += 1
    return not word[0]


cdef inline bint is_word(Span span, const char* word) noexcept:
    return <size_t>(span.end - span.start) == len(word) and starts_with(span.start, word)


cdef inline Cursor find(Cursor at, Cursor end, int byte) noexcept:
    cdef Cursor found = <Cursor>memchr(at, byte, end - at) if at < end else NULL
    return found if found else end


cdef Output put_character(Output out, int code) noexcept:
    cdef int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    cdef int index
    out[0] = (0xFF80 >> more if more else 0) | code >> 6 * more
    for index in range(1, more + 1):
        out[index] = 0x80 | (code >> 6 * (more - index)) & 0x3F
    return out + more + 1


cdef int numeric_reference(Cursor* cursor) except -1:
    """Reads from the "#" on, and returns the character."""
    cdef bint is_hex = cursor[0][1] | 32 == c"x"
    cdef Cursor start = cursor[0] + 1 + is_hex
    cdef Cursor at = start
    cdef int code = 0
    while CLASS[at[0]] & DIGIT or is_hex and c"a" <= at[0] | 32 <= c"f":
        code *= 16 if is_hex else 10
        code += at[0] - 48 if CLASS[at[0]] & DIGIT else (at[0] | 32) - 87
        code = min(code, 0x110000)
        at += 1
    if at == start:
        return c"&"
    cursor[0] = at + (at[0] == c";")
    if code == 0 or code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        return 0xFFFD
    if 0x80 <= code <= 0x9F:
        return ord(bytes([code]).decode("cp1252", "ignore") or chr(code))
    return code


cdef Output put_reference(Output out, Cursor* cursor, bint in_attribute) except NULL:
    """Decodes what starts at an ampersand, and moves the cursor past it."""
    cdef Cursor start = cursor[0] + 1
    cdef Cursor at = start
    cdef bytes text
    cursor[0] = start
    if at[0] == c"#":
        return put_character(out, numeric_reference(cursor))
    while at - start < 32 and CLASS[at[0]] & ALPHANUMERIC:
        at += 1
    if in_attribute and at[0] == c"=":
        return put_character(out, c"&")
    at += at[0] == c";"
    while at > start + 1:
        text = ENTITIES.get(start[:at - start])
        if text is not None:
            cursor[0] = at
            memcpy(out, <char*>text, len(text))
            return out + len(text)
        if in_attribute:  # where the start of a longer name is no reference
            break
        at -= 1
    return put_character(out, c"&")


cdef str value_of(Span span, Cursor end, bint less_fragment=False):
    """`end` is that of the page."""
    cdef Cursor at = min(skip_plain_value(span.start, span.end, end), span.end)
    while at < span.end and CLASS[at[0]] & PLAIN:
        at += 1
    if at < span.end and not (less_fragment and at[0] == c"#"):
        return decoded_value(span, less_fragment, IN_ATTRIBUTE)
    value = PyUnicode_New(at - span.start, 127)
    memcpy(PyUnicode_1BYTE_DATA(value), span.start, at - span.start)
    return <str>value


cdef str decoded_value(Span span, bint less_fragment, References references):
    cdef bytes room = PyBytes_FromStringAndSize(NULL, 3 * (span.end - span.start))
    cdef Output start = room
    cdef Output out = start
    cdef Cursor at = span.start
    while at < span.end:
        if at[0] == c"&" and references != NO_REFERENCES:
            out = put_reference(out, &at, references == IN_ATTRIBUTE)
            continue
        if at[0] == 0:
            out = put_character(out, 0xFFFD)
        elif at[0] != c"\r" or at[1] != c"\n":
            out[0] = c"\n" if at[0] == c"\r" else at[0]
            out += 1
        at += 1
    if less_fragment:
        out = <Output>find(start, out, c"#")
    return PyUnicode_DecodeUTF8(<char*>start, out - start, "replace")
