"""Judges a mirror as its reader would: from disk, in a browser that has no network."""

from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urldefrag, urljoin, urlsplit
from urllib.request import url2pathname

import lxml.html
from playwright.sync_api import sync_playwright

from support.browser import browser_path


@contextmanager
def offline_tab(*, scripts=True):
    """Yields a tab, and the list of its requests that fail."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path())
        tab = browser.new_context(offline=True, java_script_enabled=scripts).new_page()
        failed = []
        tab.on("requestfailed", lambda request: failed.append(request.url))
        yield tab, failed
        browser.close()


def links_in(folder):
    """The distinct targets of all links and sources, less their fragments."""
    found = set()
    for page in folder.rglob("*.html"):
        if page.is_file() and (content := page.read_bytes()).strip():
            hrefs = lxml.html.fromstring(content).xpath("//@href | //@src", smart_strings=False)
            paths = {href.partition("#")[0] for href in hrefs}
            found.update(urldefrag(urljoin(page.as_uri(), path)).url for path in paths)
    return found


def dead_ends(folder, links):
    """The links to the disk that lead to no file in the mirror."""
    local = (urlsplit(link) for link in links if link.startswith("file:"))
    paths = {Path(url2pathname(parts.path)) for parts in local}
    return sorted(path for path in paths if not (path.is_file() and path.is_relative_to(folder)))
