# Records the elements that details.py reads. Most crawls never ask for them.

cdef struct Prefixes:
    const char* words[32]
    int count


cdef Prefixes prefixes_of(tuple words) except *:
    """The tuple must outlive the result."""
    cdef Prefixes prefixes
    cdef bytes word
    if len(words) > 32:
        raise ValueError("the scanner matches at most 32 names")
    prefixes.count = 0
    for word in words:
        prefixes.words[prefixes.count] = word
        prefixes.count += 1
    return prefixes


cdef inline bint begins_with_any(Span name, Prefixes* prefixes) noexcept:
    cdef int index
    for index in range(prefixes.count):
        if starts_with(name.start, prefixes.words[index]):
            return True
    return False


@cython.final
cdef class Recorder:
    """Says which elements a scan should record, and receives them and the blocks of text."""

    cdef readonly list elements  # the name, attributes and raw text of each
    cdef readonly list blocks
    cdef tuple tag_names, attribute_names
    cdef Prefixes tags, attributes

    def __cinit__(self, tuple tags not None, tuple attribute_prefixes not None):
        self.elements, self.blocks = [], []
        self.tag_names, self.attribute_names = tags, attribute_prefixes
        self.tags, self.attributes = prefixes_of(tags), prefixes_of(attribute_prefixes)

    cdef bint wants_tag(self, Span name) noexcept:
        cdef int index
        for index in range(self.tags.count):
            if lower(name.start[0]) == self.tags.words[index][0]:
                if is_word(name, self.tags.words[index]):
                    return True
        return False


cdef str raw_text_of(Span span, bint has_references):
    cdef bint is_plain = not has_references and find(span.start, span.end, 0) == span.end
    if is_plain and find(span.start, span.end, c"\r") == span.end:
        return PyUnicode_DecodeUTF8(<char*>span.start, span.end - span.start, "replace")
    return decoded_value(span, False, IN_TEXT if has_references else NO_REFERENCES)
