# Collects links, the base and meta tags from the attributes of start tags.

from gossamer.web.relations import document_href, is_document_rel

cdef enum:
    ANCHOR_BYTES = 100
    MOST_HELD = 512

cdef struct Held:  # an element that may lead to a document, kept until all anchors are known
    Tag tag
    Span attributes
    Span href
    bint is_nofollow

cdef dict HELD_NAMES = {LINK: "link", EMBED: "embed", OBJECT: "object", IFRAME: "iframe"}
# A site repeats its link elements on every page, so what relations.py says of them is cached.
cdef dict DOCUMENT_RELS = {}
cdef dict DOCUMENT_LINKS = {}


cdef int remember(dict answers, bytes markup, bint answer) except -1:
    if len(answers) >= 2000:
        answers.clear()
    if len(markup) <= 500:
        answers[markup] = answer
    return 0


@cython.final
cdef class Collector:
    """What a page has shown so far. It is also the result of a scan, which _scan.pyi describes."""

    cdef Tokenizer tokens
    cdef readonly dict links
    cdef readonly set nofollow_hrefs
    cdef readonly str base, canonical
    cdef readonly list metas, referring_elements
    cdef readonly bytes text
    cdef readonly list declarations  # of an encoding: the attributes charset and content of a meta tag
    cdef int ordered  # how many tags there were whose order matters
    cdef Span last_link
    cdef Held* held
    cdef int held_count
    cdef bint with_labels

    def __cinit__(self, Tokenizer tokens not None):
        self.tokens = tokens
        self.links, self.nofollow_hrefs, self.metas, self.declarations = {}, set(), [], []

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

    cdef bint is_nofollow(self) except -1:
        cdef bytes rel
        cdef Cursor at
        if self.tokens.has(REL):
            at = rel = self.tokens.value(REL).encode()
            while at[0]:
                if starts_with(at, b"nofollow") or starts_with(at, b"ugc") or starts_with(at, b"sponsored"):
                    return True
                at += 1
        return False

    cdef str add_link(self, Attribute source):
        """Returns the href if its anchor is wanted."""
        cdef Span span = self.tokens.attributes[<int>source]
        cdef Py_ssize_t known = len(self.links)
        if not self.tokens.has(source) or (not self.with_labels and self.repeats_last_link(span)):
            return None
        href = value_of(span, self.tokens.end, True)
        self.links.setdefault(href, b"")
        if len(self.links) == known:
            return href if self.with_labels and not self.links[href] else None
        if self.is_nofollow():
            self.nofollow_hrefs.add(href)
        return href

    cdef bytes label_at(self, Cursor start):
        """What stands for the text of an icon: the first of its alt, aria-label and title."""
        cdef int present = self.tokens.present
        attributes = self.tokens.attributes_at(start)
        self.tokens.present = present
        label = attributes.get("alt") or attributes.get("aria-label") or attributes.get("title", "")
        return b" ".join(label.encode().split())[:ANCHOR_BYTES]

    cdef int add_link_without_text(self, Attribute source, Cursor attributes) except -1:
        href = self.add_link(source)
        if self.with_labels and href is not None:
            self.links[href] = self.label_at(attributes)
        return 0

    cdef bint add(self, Tag tag, Cursor attributes) except -1:
        """Takes any tag from AREA to IFRAME. False if there is no room for it."""
        if tag == LINK and self.canonical is None and self.is_canonical():
            self.canonical = self.tokens.value(HREF)
        if tag == AREA:
            self.add_link_without_text(HREF, attributes)
        elif tag == META:
            self.add_meta()
        elif tag == BASE:
            self.ordered += self.tokens.has(HREF)
            if self.base is None and self.tokens.has(HREF):
                self.base = self.tokens.value(HREF)
        elif tag == IFRAME:
            self.add_link_without_text(SRC, attributes)
            return not self.tokens.has(SRCDOC) or self.hold(tag, attributes)
        elif tag != LINK or self.tokens.has(HREF) and self.has_document_rel():
            return self.hold(tag, attributes)
        return True

    cdef int add_meta(self) except -1:
        cdef str name = self.tokens.value(HTTP_EQUIV)
        cdef bint is_content_type = len(name) == 12 and name.lower() == "content-type"
        if is_content_type or self.tokens.has(CHARSET):
            content = self.tokens.value(CONTENT) if is_content_type else ""
            self.declarations.append((self.tokens.value(CHARSET), content))
            self.ordered += 1
        name = name or self.tokens.value(NAME)
        if name and self.tokens.has(CONTENT):
            self.metas.append((name.strip().lower(), self.tokens.value(CONTENT)))
            self.ordered += 1
        return 0

    cdef bint is_canonical(self) except -1:
        cdef Span rel = self.tokens.attributes[<int>REL]
        if not (self.tokens.has(REL) and self.tokens.has(HREF)) or is_word(rel, b"stylesheet"):
            return False
        return rel.end - rel.start >= 9 and "canonical" in self.tokens.value(REL).lower().split()

    cdef bint has_document_rel(self) except -1:
        cdef Span span = self.tokens.attributes[<int>REL]
        if not self.tokens.has(REL) or is_word(span, b"stylesheet"):
            return False
        rel = span.start[:span.end - span.start]
        answer = DOCUMENT_RELS.get(rel)
        if answer is None:
            answer = is_document_rel(self.tokens.value(REL))
            remember(DOCUMENT_RELS, rel, answer)
        return answer

    cdef bint hold(self, Tag tag, Cursor attributes) except -1:
        if self.held_count == MOST_HELD:
            return False
        self.held[self.held_count] = Held(
            tag, Span(attributes, self.tokens.at), self.tokens.attributes[<int>HREF], self.is_nofollow()
        )
        self.held_count += 1
        return True

    cdef bint is_document_link(self, Span attributes) except -1:
        markup = attributes.start[:attributes.end - attributes.start]
        answer = DOCUMENT_LINKS.get(markup)
        if answer is None:
            answer = document_href("link", self.tokens.attributes_at(attributes.start)) is not None
            remember(DOCUMENT_LINKS, markup, answer)
        return answer

    cdef list finish_held(self):
        """Adds plain link elements. Returns the name and attributes of the rest, for summary.py."""
        cdef Held held
        elements = []
        for held in self.held[:self.held_count]:
            if held.tag == LINK:
                href = value_of(held.href, self.tokens.end, True)
                if href in self.links or not self.is_document_link(held.attributes):
                    continue
                if not elements and not held.is_nofollow:
                    self.links[href] = b""
                    continue
            elements.append((HELD_NAMES[held.tag], self.tokens.attributes_at(held.attributes.start)))
        return elements
