# What the scanner needs to know of each tag name.

cdef enum Tag:
    OTHER
    A, AREA, BASE, META, LINK, EMBED, OBJECT, IFRAME  # their attributes are collected
    SCRIPT, HIDDEN_TEXT, TITLE, TEXTAREA, XMP  # these and IFRAME hold raw text
    TABLE, TD, TH, CAPTION, TR, SECTION, COL
    TEMPLATE, MARQUEE, SELECT, SVG, MATH, UNSUPPORTED

cdef enum:  # traits
    VOID = 1
    LEAVES_FOREIGN = 2  # its start tag closes any SVG or MathML around it
    HOLDS_HTML_IN_SVG = 4
    HOLDS_HTML_IN_MATH = 8
    HIDDEN = 16

cdef struct Kind:
    uint64_t code
    Tag tag
    int traits

cdef Kind KINDS[1024]


cdef inline Kind* slot_of(uint64_t code) noexcept:
    cdef int slot = (code * 0x9E3779B97F4A7C15ULL) >> 54
    while KINDS[slot].code != code and KINDS[slot].code != 0:
        slot = (slot + 1) & 1023
    return &KINDS[slot]


cdef int register(bytes names, Tag tag, int traits) except -1:
    cdef bytes name
    cdef uint64_t code
    cdef Kind* kind
    for name in names.split():
        code = name_code(name, len(name), <Cursor>name + len(name))
        kind = slot_of(code)
        kind[0] = Kind(code, tag or kind.tag, traits | kind.traits)
    return 0


for names, tag in (
    (b"a", A), (b"area", AREA), (b"base", BASE), (b"meta", META), (b"link", LINK),
    (b"embed", EMBED), (b"object", OBJECT), (b"iframe", IFRAME), (b"script", SCRIPT),
    (b"style noembed noframes", HIDDEN_TEXT), (b"title", TITLE), (b"textarea", TEXTAREA),
    (b"xmp", XMP), (b"table", TABLE), (b"td", TD), (b"th", TH), (b"caption", CAPTION),
    (b"tr", TR), (b"tbody thead tfoot", SECTION), (b"col colgroup", COL),
    (b"template", TEMPLATE), (b"marquee applet", MARQUEE), (b"select", SELECT),
    (b"svg", SVG), (b"math", MATH), (b"frameset frame mglyph", UNSUPPORTED),
):
    register(names, tag, 0)

for names, traits in (
    (b"area base basefont bgsound br embed hr image img input keygen link meta param", VOID),
    (b"source track wbr", VOID),
    (b"b big body br center code dd div dl dt em embed h1 h2 h3 h4 h5 h6 head hr i", LEAVES_FOREIGN),
    (b"img li listing menu meta nobr ol p pre ruby s small span strong strike sub", LEAVES_FOREIGN),
    (b"sup table tt u ul var", LEAVES_FOREIGN),
    (b"desc title", HOLDS_HTML_IN_SVG),
    (b"mi mo mn ms mtext", HOLDS_HTML_IN_MATH),
    (b"script style template iframe noembed noframes", HIDDEN),
):
    register(names, OTHER, traits)

cdef Cursor TBODY_NAME = b"tbody"
cdef uint64_t TBODY = name_code(TBODY_NAME, 5, TBODY_NAME + 5)


cdef inline Kind kind_of(Span name, Cursor end) noexcept:
    if name.end - name.start <= 8:
        return slot_of(name_code(name.start, name.end - name.start, end))[0]
    if is_word(name, b"blockquote"):
        return Kind(0, OTHER, LEAVES_FOREIGN)
    if is_word(name, b"foreignobject"):
        return Kind(0, OTHER, HOLDS_HTML_IN_SVG)
    if is_word(name, b"plaintext") or is_word(name, b"selectedcontent") or is_word(name, b"malignmark"):
        return Kind(0, UNSUPPORTED, 0)
    return Kind(0, OTHER, 0)


cdef bint is_same_name(Span one, Span other) noexcept:
    cdef Py_ssize_t index
    if one.end - one.start != other.end - other.start:
        return False
    for index in range(one.end - one.start):
        if lower(one.start[index]) != lower(other.start[index]):
            return False
    return True
