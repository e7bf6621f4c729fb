"""Reads many captures in order: from a node's own copy if it has one, and in few requests."""

from gossamer.extract.page import Page
from gossamer.storage.copies import Copies
from gossamer.table.crawl_storage import CrawlStorage, page_of
from gossamer.table.history.captures import StoredCapture

_AHEAD = 2 << 20


class CaptureReader:
    """Reads captures from a node's local copies or the archive, reading ahead on S3."""

    def __init__(self, storage: CrawlStorage, copies: Copies | None = None) -> None:
        self.from_copies = self.from_archive = 0
        self._storage, self._copies = storage, copies
        self._file, self._start, self._block = "", 0, b""

    def read(self, stored: StoredCapture, *, with_request: bool = False) -> bytes:
        capture = stored.capture
        before = capture.request * with_request
        start, length = capture.start - before, capture.length + before
        if (
            self._copies
            and len(data := self._copies.read(stored.file, start, length) or b"") == length
        ):
            self.from_copies += length
            return data
        self.from_archive += length
        if (store := self._storage.open_store(stored.store)).appends:
            return store.read(stored.file, start, length)
        if stored.file != self._file or not 0 <= start - self._start <= len(self._block) - length:
            self._block = store.read(stored.file, start, max(length, _AHEAD))
            self._file, self._start = stored.file, start
        return self._block[start - self._start : start - self._start + length]

    def page(self, stored: StoredCapture) -> Page:
        return page_of(stored, self.read(stored))
