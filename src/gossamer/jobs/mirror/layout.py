"""Which file of a mirror each URL leads to."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from gossamer.jobs.file_names import UniquePaths, UrlParts, original_path
from gossamer.web.media import HTML_TYPES, SVG_TYPE
from gossamer.web.rules import limits
from gossamer.web.urls.dropped_params import without_params
from gossamer.web.urls.keys import key_of
from gossamer.web.urls.parts import directory_of, path_of
from gossamer.web.urls.session_ids import without_suspects

ENTRY_PAGE = "index.html"
_RUN_BY_BROWSERS = (".html", ".htm", ".shtml", ".xhtml", ".xht", ".svg")


class Source(NamedTuple):
    """A response whose decoded body waits in a temporary file."""

    url: str
    file: Path
    digest: bytes
    mime: str
    charset: str | None
    disposition: str
    refresh: str  # its Refresh header, or the same for a script's redirect
    is_page: bool
    has_session_id: bool = False  # so links to it may have any other


class File(NamedTuple):
    """A file of the mirror."""

    path: str
    source: Source


class Redirect(NamedTuple):
    """Where a URL redirects."""

    url: str
    fragment: str  # with its "#"


class Layout:
    """Names the files of a mirror, and finds the one that a URL ends at."""

    def __init__(
        self, sources: Iterable[Source], redirects: dict[int, Redirect], dropped: Collection[str]
    ) -> None:
        self._redirects, self._dropped = redirects, dropped
        self._by_key: dict[int, File] = {}
        self._in_session: dict[int, int] = {}  # keys without a session id, and with one
        paths = UniquePaths()
        paths.claim("", [], ENTRY_PAGE, "")
        copies: dict[tuple[str, str, bytes, str], File] = {}
        wishes = [(_path_for(UniquePaths(), source), source) for source in sources]
        for wish, source in sorted(wishes, key=_precedence):
            # Such as /docs/ and /docs/index.html, or one page over HTTP and HTTPS.
            same = (wish, path_of(directory_of(source.url)), source.digest, source.refresh)
            if same not in copies:
                copies[same] = File(_path_for(paths, source), source)
            self._by_key[key_of(source.url)] = copies[same]
            if source.has_session_id:
                self._in_session[key_of(without_suspects(source.url))] = key_of(source.url)
        self.files = list(copies.values())

    def find(self, url: str) -> tuple[File, str] | None:
        """The file, and the fragment that a redirect on the way has named, if any."""
        found = self.of_key(key_of(url))
        if not found and (key := self._in_session.get(key_of(without_suspects(url)))):
            return self.of_key(key)
        if not found and self._dropped:
            return self.of_key(key_of(without_params(url, self._dropped)))
        return found

    def of_key(self, key: int) -> tuple[File, str] | None:
        fragment = ""
        for _ in range(limits.REDIRECTS + 1):
            if file := self._by_key.get(key):
                return file, fragment
            if not (redirect := self._redirects.get(key)):
                break
            key, fragment = key_of(redirect.url), redirect.fragment or fragment
        return None


def _precedence(wish: tuple[str, Source]) -> tuple[bool, int, str]:
    """A file keeps its own name if it can, as scripts may ask for it by that."""
    path, url = wish[0], wish[1].url
    parts = UrlParts.of(url)
    return bool(parts.query) or not path.endswith(f"/{parts.name}"), len(url), url


def _path_for(paths: UniquePaths, source: Source) -> str:
    """On disk, the extension alone tells a browser what a file is."""
    is_markup = source.mime in (*HTML_TYPES, SVG_TYPE)
    disposition = source.disposition if source.is_page and not is_markup else ""
    unfit = () if is_markup else _RUN_BY_BROWSERS
    return str(original_path(paths, source.url, source.mime, disposition, unfit))
