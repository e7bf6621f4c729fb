"""The names in a URL, and where a site would put an article's title among them."""

import re
from urllib.parse import parse_qsl, unquote

from gossamer.web.urls.parts import path_of

ID = re.compile(r"\d+|[0-9a-f-]{16,}", re.I)
MANUAL = re.compile(
    r"docs?|documentation|manuals?|help|guides?|ref|reference|faq|kb|tutorials?|how-?to|learn", re.I
)
_COLLECTION = re.compile(
    r"wiki|blog|articles?|posts?|news|pages?|tags?|topics?|category|glossary|support|commands?",
    re.I,
)
_OF_TOPICS = re.compile("t|tagged|tags?|categor(?:y|ies)|questions?", re.I)
_PAGE_NUMBER = re.compile(r"/page/\d+/?$")
_DATE = re.compile(r"/(?:19|20)\d\d/\d\d?/")
_SCRIPT = re.compile(r"\.(?:php\d?|aspx?|ashx|jsp|cgi|pl|do|action|cfm)$", re.I)
_DOCUMENT = re.compile(r"\.(?:x?html?|md|rst|txt|pdf)$", re.I)


class UrlNames:
    """The names in a URL's path, and its parameters."""

    def __init__(self, url: str) -> None:
        path, _, query = path_of(url).partition("?")
        if "#" in url:  # a route names a command as a path does
            route, _, query = url.partition("#")[2].partition("?")
            path += f"/{route.lstrip('!')}"
        self.parameters = parse_qsl(query.replace(";", "&"), keep_blank_values=True)
        parts = [
            unquote(part.partition(";")[0])
            for part in _PAGE_NUMBER.sub("", path).split("/")
            if part
        ]
        self.is_document = bool(parts and _DOCUMENT.search(parts[-1]) and not query)
        self.is_dated = bool(_DATE.search(path))
        self.names = [_DOCUMENT.sub("", _SCRIPT.sub("", part)) for part in parts]
        self._after_file = {at + 1 for at, part in enumerate(parts) if _DOCUMENT.search(part)}

    @property
    def has_id(self) -> bool:
        return any(map(ID.fullmatch, [*self.names, *(value for _, value in self.parameters)]))

    def is_topic(self, index: int) -> bool:
        """Whether this name is a forum topic's or a tag's, which may stand beside its number."""
        *_, outer, folder = ["", "", *self.names[:index]]
        if ID.fullmatch(folder) and "-" in self.names[index]:
            folder = outer
        # `/tags/delete/7` acts on a tag, but a folder of one letter holds only topics.
        later = [*self.names[index + 1 :], *(value for _, value in self.parameters)]
        may_act = len(folder) > 1 and any(map(ID.fullmatch, later))
        return bool(_OF_TOPICS.fullmatch(folder)) and not may_act

    def may_be_title(self, index: int) -> bool:
        """Whether this name stands where a site puts the title of an article."""
        before, is_last = self.names[:index], index == len(self.names) - 1
        if ":" in self.names[index] or self.is_topic(index):
            return True
        if any(map(ID.fullmatch, self.names[index + 1 :])) or index in self._after_file:
            return False
        if before and _COLLECTION.fullmatch(before[-1]):
            return is_last and not any(ID.fullmatch(value) for _, value in self.parameters)
        return any(map(MANUAL.fullmatch, before)) or self.is_dated

    def is_plainly_title(self, index: int) -> bool:
        """Whether the name is also spelt as no route is: as a file, in a namespace, or in capitals.

        An application spells all its routes alike, so a capital after lower case is an author's.
        """
        name, before = self.names[index], "".join(self.names[:index])
        has_capital = not name.islower() and name[:1].isupper() and before.islower()
        is_written = self.is_document or ":" in name or has_capital
        return self.is_topic(index) or (is_written and self.may_be_title(index))
