# cython: language_level=3, boundscheck=False, cdivision=True
"""Reads links, base, meta tags and visible text from UTF-8 HTML in one pass, with no tree.

It follows the WHATWG tokenizer, and gives up wherever the tree builder would drop or move
content. parse.py then reads the page through the DOM, which is the definition of the result.
Every read stays inside the input, or stops at the NUL that ends each Python bytes object.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.string cimport memchr, memcmp

from html.entities import html5

from gossamer.web.relations import document_href, is_document_rel

ctypedef const unsigned char* Cursor

cdef extern from "_runs.h":
    Cursor skip_name(Cursor at, Cursor end) noexcept
    Cursor skip_attributes(Cursor at, Cursor end) noexcept
    Cursor skip_indent(Cursor at, Cursor end) noexcept
    size_t copy_words(Cursor at, Cursor end, unsigned char* out) noexcept
    unsigned long long name_code(Cursor at, size_t length, Cursor end) noexcept
    bint is_plain_utf8(Cursor at, Cursor end) noexcept

cdef enum:
    ANCHOR_BYTES = 100
    DEEPEST_TABLE = 64
    MOST_HELD = 512

cdef enum:  # classes of bytes
    SPACE = 1
    ENDS_TEXT = 2
    ENDS_NAME = 4
    DIGIT = 8
    LOWER = 16
    UPPER = 32

cdef enum Tag:
    OTHER, A, AREA, BASE, META, LINK, EMBED, OBJECT, IFRAME
    SCRIPT, HIDDEN_TEXT, STYLE, TITLE, TEXTAREA
    TABLE, TD, TH, CAPTION, TABLE_PART, SELECT, OPTION, SVG, SHAPE, UNSUPPORTED

cdef enum Attribute:
    HREF, SRC, REL, NAME, HTTP_EQUIV, CONTENT, CHARSET, SRCDOC, ATTRIBUTES

cdef struct Span:
    Cursor start
    Cursor end

cdef struct Held:  # an element that may lead to a document, kept until all anchors are known
    Tag tag
    Span attributes
    Span href
    Span rel

cdef unsigned char CLASS[256]
for members, bits in (
    (b"\t\n\f\r ", SPACE | ENDS_TEXT | ENDS_NAME),
    (b"\v&<\0", ENDS_TEXT),
    (b"/><\0", ENDS_NAME),
    (b"0123456789", DIGIT),
    (b"abcdefghijklmnopqrstuvwxyz", LOWER),
    (b"ABCDEFGHIJKLMNOPQRSTUVWXYZ", UPPER),
):
    for member in members:
        CLASS[member] |= bits

cdef dict ENTITIES = {name.encode(): text.encode() for name, text in html5.items()}


cdef dict HELD_NAMES = {LINK: "link", EMBED: "embed", OBJECT: "object", IFRAME: "iframe"}
# A site repeats its link elements on every page, so what relations.py says of them is cached.
cdef dict DOCUMENT_RELS = {}
cdef dict DOCUMENT_LINKS = {}

cdef unsigned long long TAG_CODES[256]
cdef Tag TAG_KINDS[256]


cdef inline int slot_of(unsigned long long code) noexcept:
    cdef int slot = (code * 0x9E3779B97F4A7C15ULL) >> 56
    while TAG_CODES[slot] != 0 and TAG_CODES[slot] != code:
        slot = (slot + 1) & 255
    return slot


cdef int register(bytes names, Tag kind) except -1:
    cdef bytes name
    cdef unsigned long long code
    for name in names.split():
        code = name_code(name, len(name), <Cursor>name + len(name))
        TAG_KINDS[slot_of(code)] = kind
        TAG_CODES[slot_of(code)] = code
    return 0


for names, kind in (
    (b"a", A), (b"area", AREA), (b"base", BASE), (b"meta", META), (b"iframe", IFRAME),
    (b"link", LINK), (b"embed", EMBED), (b"object", OBJECT),
    (b"script", SCRIPT), (b"noembed noframes", HIDDEN_TEXT), (b"style", STYLE),
    (b"title", TITLE), (b"textarea", TEXTAREA), (b"table", TABLE), (b"td", TD), (b"th", TH),
    (b"caption", CAPTION), (b"tr tbody thead tfoot col colgroup", TABLE_PART),
    (b"select", SELECT), (b"option optgroup", OPTION), (b"svg", SVG),
    (b"path g circle rect line polyline polygon ellipse use defs symbol mask clippath stop", SHAPE),
    (b"text tspan textpath marker pattern filter", SHAPE),
    (b"template xmp frameset frame math", UNSUPPORTED),
):
    register(names, kind)


cdef inline bint is_word(Cursor at, Cursor end, const char* word) noexcept:
    """Whether the bytes from `at` to `end` spell `word`, in either case."""
    while at < end and word[0]:
        if (at[0] | 32 if CLASS[at[0]] & UPPER else at[0]) != word[0]:
            return False
        at += 1
        word += 1
    return at == end and not word[0]


cdef inline Cursor find(Cursor at, Cursor end, int byte) noexcept:
    cdef Cursor found = <Cursor>memchr(at, byte, end - at) if at < end else NULL
    return found if found else end


cdef bytes character_reference(Cursor* cursor, Cursor end, bint in_attribute):
    """Reads what follows an ampersand, and moves the cursor past it."""
    cdef Cursor start = cursor[0] + 1
    cdef Cursor at = start
    cdef long value = 0
    cdef bint is_hex
    cursor[0] = start
    if at < end and at[0] == c"#":
        at += 1
        is_hex = at < end and at[0] | 32 == c"x"
        at += is_hex
        start = at
        while at < end and (CLASS[at[0]] & DIGIT or is_hex and c"a" <= at[0] | 32 <= c"f"):
            value *= 16 if is_hex else 10
            value += at[0] - 48 if CLASS[at[0]] & DIGIT else (at[0] | 32) - 87
            value = min(value, 0x110000)
            at += 1
        if at == start:
            return b"&"
        cursor[0] = at + (at < end and at[0] == c";")
        if value == 0 or value > 0x10FFFF or 0xD800 <= value <= 0xDFFF:
            value = 0xFFFD
        elif 0x80 <= value <= 0x9F:
            return (bytes([value]).decode("cp1252", "ignore") or chr(value)).encode()
        return chr(value).encode()
    while at < end and at - start < 32 and CLASS[at[0]] & (DIGIT | LOWER | UPPER):
        at += 1
    at += at < end and at[0] == c";"
    while at > start + 1:
        text = ENTITIES.get(start[:at - start])
        if text is not None:
            if in_attribute and at[-1] != c";" and at < end and (
                at[0] == c"=" or CLASS[at[0]] & (DIGIT | LOWER | UPPER)
            ):
                break
            cursor[0] = at
            return <bytes>text
        at -= 1
    return b"&"


cdef str value_of(Span span, bint less_fragment=False):
    cdef Cursor at = span.start
    cdef Cursor stop = find(at, span.end, c"&")
    if stop == span.end and find(at, stop, c"\r") == stop:
        if less_fragment:
            stop = find(at, stop, c"#")
        return PyUnicode_DecodeUTF8(<const char*>at, stop - at, NULL)
    pieces = []
    while True:
        pieces.append(at[:stop - at].replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
        if stop == span.end:
            break
        at = stop
        pieces.append(character_reference(&at, span.end, True))
        stop = find(at, span.end, c"&")
    value = b"".join(pieces).decode()
    return value.partition("#")[0] if less_fragment else value


cdef inline Attribute attribute_named(Span name) noexcept:
    cdef Py_ssize_t length = name.end - name.start
    if length == 3:
        if is_word(name.start, name.end, b"rel"):
            return REL
        if is_word(name.start, name.end, b"src"):
            return SRC
    elif length == 4:
        if is_word(name.start, name.end, b"href"):
            return HREF
        if is_word(name.start, name.end, b"name"):
            return NAME
    elif length == 6 and is_word(name.start, name.end, b"srcdoc"):
        return SRCDOC
    elif length == 7:
        if is_word(name.start, name.end, b"content"):
            return CONTENT
        if is_word(name.start, name.end, b"charset"):
            return CHARSET
    elif length == 10 and is_word(name.start, name.end, b"http-equiv"):
        return HTTP_EQUIV
    return ATTRIBUTES


cdef bint is_nofollow(Span span) except -1:
    cdef str rel = value_of(span).lower()
    return "nofollow" in rel or "ugc" in rel or "sponsored" in rel


cdef int remember(dict answers, bytes markup, bint answer) except -1:
    if len(answers) >= 2000:
        answers.clear()
    if len(markup) <= 500:
        answers[markup] = answer
    return 0


cdef bint has_document_rel(Span span) except -1:
    rel = span.start[:span.end - span.start]
    answer = DOCUMENT_RELS.get(rel)
    if answer is None:
        answer = is_document_rel(value_of(span))
        remember(DOCUMENT_RELS, rel, answer)
    return answer


@cython.final
cdef class Scanner:
    """The state of one pass over a page, and the links and text found so far."""

    cdef Cursor at
    cdef Cursor end
    cdef unsigned char* buffer  # starts with a space, so out[-1] can always be read
    cdef unsigned char* out
    cdef Span attributes[<int>ATTRIBUTES]
    cdef Span last_link
    cdef bint self_closing
    cdef Tag cells[DEEPEST_TABLE]  # for each open table: its open cell, or OTHER between cells
    cdef int tables, svgs
    cdef bint in_select
    cdef str anchor_of
    cdef unsigned char* anchor_start
    cdef dict links
    cdef set nofollow_hrefs
    cdef list metas, labels
    cdef str base
    cdef Held* held
    cdef int held_count
    cdef dict all_attributes  # if set, it receives each attribute that is read

    def __dealloc__(self):
        PyMem_Free(self.buffer)

    cdef inline void end_word(self) noexcept:
        if self.out[-1] != c" ":
            self.out[0] = c" "
            self.out += 1

    cdef inline bint between_cells(self) noexcept:
        return self.tables > 0 and self.cells[self.tables - 1] == OTHER

    cdef int copy_text(self, Cursor stop) except -1:
        """Copies words up to the next "<". `stop` is a "<" or the end of the page."""
        cdef Cursor at = self.at
        cdef unsigned char* out = self.out
        cdef unsigned char byte
        cdef size_t copied
        while True:
            copied = copy_words(at, self.end, out)
            at, out = at + copied, out + copied
            while not CLASS[at[0]] & ENDS_TEXT:
                out[0] = at[0]
                out += 1
                at += 1
            if at[0] == c"<" or at >= stop:
                break
            if at[0] == c"&":
                for byte in character_reference(&at, stop, False):
                    if byte != c"\v" and not CLASS[byte] & SPACE:
                        out[0] = byte
                        out += 1
                    elif out[-1] != c" ":
                        out[0] = c" "
                        out += 1
                continue
            at = skip_indent(at + 1, self.end)
            out[0] = c" "
            out += out[-1] != c" "
        self.at, self.out = at, out
        return 0

    cdef void skip_comment(self) noexcept:
        cdef Cursor start = self.at + 4
        cdef Cursor at = find(start, self.end, c">")
        while at < self.end:
            if at[-1] == c"-" and at[-2] == c"-":
                break
            if at - start >= 3 and memcmp(at - 3, b"--!", 3) == 0:
                break
            at = find(at + 1, self.end, c">")
        self.at = at + (at < self.end)

    cdef bint read_attributes(self, bint keep) except -1:
        """Moves past the rest of a tag. False where the DOM must decide."""
        cdef Cursor at = self.at
        cdef Span name, value
        cdef int index
        if keep:
            for index in range(<int>ATTRIBUTES):
                self.attributes[index].start = NULL
        while True:
            self.self_closing = False
            while CLASS[at[0]] & SPACE or at[0] == c"/":
                self.self_closing = at[0] == c"/"
                at += 1
            if at[0] == c">":
                self.at = at + 1
                return True
            if at[0] == 0 or at[0] == c"<":
                return False
            name.start = at
            at += 1
            while not CLASS[at[0]] & ENDS_NAME and at[0] != c"=":
                at += 1
            name.end = value.start = value.end = at
            while CLASS[at[0]] & SPACE:
                at += 1
            if at[0] == c"=":
                at += 1
                while CLASS[at[0]] & SPACE:
                    at += 1
                if at[0] == c'"' or at[0] == c"'":
                    value.start = at + 1
                    value.end = find(at + 1, self.end, at[0])
                    at = value.end + (value.end < self.end)
                else:
                    value.start = at
                    while not CLASS[at[0]] & ENDS_NAME or at[0] == c"/":
                        at += 1
                    value.end = at
            if keep:
                self.keep_attribute(name, value)

    cdef inline bint skip_plain_tag(self) noexcept:
        """The first ">" ends a tag if the quote just before it cannot have opened a value."""
        cdef Cursor at = skip_attributes(self.at, self.end)
        if at[0] != c">" or (at != self.at and (at[-1] != c'"' or at[-2] == c"=" or at[-2] <= c" ")):
            return False
        self.at = at + 1
        return True

    cdef inline int keep_attribute(self, Span name, Span value) except -1:
        cdef int index = attribute_named(name)
        if self.all_attributes is not None:
            self.all_attributes.setdefault(
                name.start[:name.end - name.start].lower().decode(), value_of(value)
            )
        elif index != ATTRIBUTES and self.attributes[index].start == NULL:
            self.attributes[index] = value
        return 0

    cdef int end_anchor(self) except -1:
        if self.anchor_of is not None:
            self.links[self.anchor_of] = PyBytes_FromStringAndSize(
                <char*>self.anchor_start,
                max(0, min(<Py_ssize_t>ANCHOR_BYTES, self.out - self.anchor_start - 1)),
            )
            self.anchor_of = None
        return 0

    cdef inline bint repeats_last_link(self, Span href) noexcept:
        """Links to parts of one page come in runs. Only the bytes before a "#" are compared."""
        cdef Span last = self.last_link
        href.end = find(href.start, href.end, c"#")
        self.last_link = href
        if last.start == NULL or href.end - href.start != last.end - last.start:
            return False
        if href.end > href.start and href.end[-1] == c"&":  # a character reference, and no fragment
            return False
        return memcmp(href.start, last.start, href.end - href.start) == 0

    cdef int add_link(self, Attribute source, bint has_anchor) except -1:
        if self.attributes[<int>source].start == NULL:
            return 0
        if self.repeats_last_link(self.attributes[<int>source]):
            return 0
        href = value_of(self.attributes[<int>source], True)
        if href in self.links:
            return 0
        self.links[href] = b""
        if has_anchor:
            self.anchor_of, self.anchor_start = href, self.out
        if self.attributes[<int>REL].start != NULL and is_nofollow(self.attributes[<int>REL]):
            self.nofollow_hrefs.add(href)
        return 0

    cdef bint hold(self, Tag tag, Cursor attributes) noexcept:
        """False if there is no room."""
        cdef Span href = self.attributes[<int>HREF]
        cdef Span rel = self.attributes[<int>REL]
        if tag == LINK:
            if href.start == NULL or rel.start == NULL or is_word(rel.start, rel.end, b"stylesheet"):
                return True
        if self.held_count == MOST_HELD:
            return False
        self.held[self.held_count] = Held(tag, Span(attributes, self.at), href, rel)
        self.held_count += 1
        return True

    cdef dict attributes_of(self, Span span):
        self.at, self.all_attributes = span.start, {}
        self.read_attributes(True)
        return self.all_attributes

    cdef bint is_document_link(self, Span attributes) except -1:
        markup = attributes.start[:attributes.end - attributes.start]
        answer = DOCUMENT_LINKS.get(markup)
        if answer is None:
            answer = document_href("link", self.attributes_of(attributes)) is not None
            remember(DOCUMENT_LINKS, markup, answer)
        return answer

    cdef list finish_held(self):
        """Adds plain link elements. Returns the name and attributes of the rest, for parse.py."""
        cdef Held held
        elements = []
        for held in self.held[:self.held_count]:
            if held.tag == LINK:
                if not has_document_rel(held.rel):
                    continue
                href = value_of(held.href, True)
                if href in self.links or not self.is_document_link(held.attributes):
                    continue
                if not elements and not is_nofollow(held.rel):
                    self.links[href] = b""
                    continue
            elements.append((HELD_NAMES[held.tag], self.attributes_of(held.attributes)))
        return elements

    cdef int add_meta(self) except -1:
        cdef Span* found = self.attributes
        if found[<int>CHARSET].start != NULL:
            self.labels.append(value_of(found[<int>CHARSET]))
        if found[<int>CONTENT].start != NULL:
            name = value_of(found[<int>HTTP_EQUIV]) if found[<int>HTTP_EQUIV].start else ""
            if not name and found[<int>NAME].start != NULL:
                name = value_of(found[<int>NAME])
            if name:
                self.metas.append((name.strip().lower(), value_of(found[<int>CONTENT])))
        return 0

    cdef int read_raw_text(self, Span name, Tag tag) except -1:
        """Reads an element whose content is not markup, up to its end tag. Returns 0 to give up."""
        cdef Py_ssize_t length = name.end - name.start
        cdef unsigned long long code = name_code(name.start, length, self.end)
        cdef Cursor stop = find(self.at, self.end, c"<")
        cdef bint in_comment = False
        while stop < self.end:
            if self.end - stop > length + 2:
                if stop[1] == c"/" and name_code(stop + 2, length, self.end) == code:
                    if stop[2 + length] == c"<":
                        return 0
                    if CLASS[stop[2 + length]] & ENDS_NAME:
                        break
                in_comment = in_comment or memcmp(stop, b"<!--", 4) == 0
                # Inside a comment in a script, "<script" changes where the script ends.
                if tag == SCRIPT and in_comment and is_word(stop + 1, stop + 7, b"script"):
                    return 0
            if self.svgs:
                return 0
            stop = find(stop + 1, self.end, c"<")
        if stop == self.end:
            return 0
        if tag == TITLE or tag == TEXTAREA:
            self.copy_text(stop)
            while self.at < stop:
                self.copy_less_than()
                self.copy_text(stop)
        self.at = stop + 2 + length
        self.end_word()
        return self.read_attributes(False)

    cdef inline void copy_less_than(self) noexcept:
        self.end_word()
        self.out[0] = c"<"
        self.out += 1
        self.at += 1

    cdef int start_tag(self, Tag tag, Span name) except -1:
        """Returns 0 if the page needs the DOM parser."""
        if tag == UNSUPPORTED or (self.in_select and tag != OPTION):
            return 0
        if self.svgs and tag != SHAPE and tag != SVG:
            if (tag != TITLE and tag != STYLE) or self.self_closing:
                return 0
        if self.between_cells() and (A <= tag <= IFRAME or tag in (TITLE, TEXTAREA, TABLE)):
            return 0
        if tag == A:
            self.end_anchor()
            self.add_link(HREF, True)
        elif tag == AREA:
            self.add_link(HREF, False)
        elif tag == BASE:
            if self.base is None and self.attributes[<int>HREF].start != NULL:
                self.base = value_of(self.attributes[<int>HREF])
        elif tag == META:
            self.add_meta()
        elif LINK <= tag <= OBJECT:
            return self.hold(tag, name.end)
        elif IFRAME <= tag <= TEXTAREA:
            if tag == IFRAME:
                self.add_link(SRC, False)
                if self.attributes[<int>SRCDOC].start != NULL and not self.hold(tag, name.end):
                    return 0
            return self.read_raw_text(name, tag)
        elif tag == TABLE:
            if self.tables == DEEPEST_TABLE:
                return 0
            self.cells[self.tables] = OTHER
            self.tables += 1
        elif TD <= tag <= TABLE_PART and self.tables:
            self.cells[self.tables - 1] = OTHER if tag == TABLE_PART else tag
        elif tag == SELECT:
            self.in_select = True
        elif tag == SVG:
            self.svgs += not self.self_closing
        return 1

    cdef int end_tag(self, Tag tag) except -1:
        """Returns 0 if the page needs the DOM parser."""
        if self.svgs:
            self.svgs -= tag == SVG
            return tag == SVG or tag == SHAPE
        if self.in_select:
            self.in_select = tag != SELECT
            return tag == SELECT or tag == OPTION
        if tag == A:
            self.end_anchor()
        elif self.tables and tag == TABLE:
            self.tables -= 1
        elif self.tables and TD <= tag <= TABLE_PART:
            # The builder may ignore this tag. Taking the cell as closed only makes us give up.
            self.cells[self.tables - 1] = OTHER
        return 1

    cdef int read_tag(self) except -1:
        """Reads whatever starts at a "<". Returns 0 to give up."""
        cdef bint closes = self.at[1] == c"/"
        cdef Span name
        cdef Tag tag
        self.end_word()
        name.start = name.end = self.at + 1 + closes
        if CLASS[name.start[0]] & (LOWER | UPPER):
            name.end = skip_name(name.start, self.end)
            while not CLASS[name.end[0]] & ENDS_NAME:
                name.end += 1
            tag = TAG_KINDS[slot_of(name_code(name.start, name.end - name.start, self.end))]
            if name.end - name.start > 8:
                if is_word(name.start, name.end, b"plaintext"):
                    tag = UNSUPPORTED
                elif self.svgs and is_word(name.start + 6, name.end, b"gradient"):
                    tag = SHAPE
            self.at = name.end
            if tag == OTHER and not (self.svgs or self.in_select) and self.skip_plain_tag():
                return 1
            if not self.read_attributes(A <= tag <= IFRAME and not closes):
                return 0
            return self.end_tag(tag) if closes else self.start_tag(tag, name)
        if self.at[1] == c"!" and self.at[2] == c"-" and self.at[3] == c"-":
            self.skip_comment()
        elif closes or self.at[1] == c"!" or self.at[1] == c"?":
            self.at = find(self.at, self.end, c">")
            if self.svgs or self.at == self.end:
                return 0
            self.at += 1
        elif self.between_cells():
            return 0
        else:
            self.copy_less_than()
        return 1

    cdef int run(self) except -1:
        cdef unsigned char* before
        while True:
            before = self.out
            if self.at[0] == c"\n":
                self.end_word()
                before = self.out
                self.at = skip_indent(self.at + 1, self.end)
            if self.at[0] != c"<":
                self.copy_text(self.end)
            # The builder moves text that stands between a table's cells.
            if self.out != before and self.between_cells():
                return 0
            if self.at >= self.end:
                self.end_word()
                self.end_anchor()
                return 1
            if not self.read_tag():
                return 0


def scan(bytes body not None):
    """Returns links, nofollow hrefs, base, metas, text, meta charsets and held elements; or None."""
    cdef Held held[MOST_HELD]
    cdef Scanner scanner = Scanner()
    cdef Py_ssize_t size = len(body)
    scanner.held = held
    scanner.at = body
    scanner.end = scanner.at + size
    if not is_plain_utf8(scanner.at, scanner.end):
        return None
    if body.startswith(b"\xef\xbb\xbf"):
        scanner.at += 3
    # Text at most doubles: each "<" may gain a space, and an entity grows by less.
    scanner.buffer = <unsigned char*>PyMem_Malloc(2 * size + 32)
    if scanner.buffer == NULL:
        raise MemoryError
    scanner.buffer[0] = c" "
    scanner.out = scanner.buffer + 1
    scanner.links, scanner.nofollow_hrefs, scanner.metas, scanner.labels = {}, set(), [], []
    if not scanner.run():
        return None
    size = max(0, scanner.out - scanner.buffer - 2)
    text = PyBytes_FromStringAndSize(<char*>scanner.buffer + 1, size)
    return (
        scanner.links, scanner.nofollow_hrefs, scanner.base, scanner.metas, text, scanner.labels,
        scanner.finish_held(),
    )
