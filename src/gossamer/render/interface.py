"""What the browser and its caller give each other. This module works without the render extra."""

import importlib.util
import shutil
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol

from gossamer.errors import GossamerError
from gossamer.model.cookies import Cookie

# The headless shell comes first, as it needs far less CPU and memory.
_BROWSERS = (
    "chromium-headless-shell",
    "chrome-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome-stable",
    "google-chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


class RequestKind(StrEnum):
    """What the browser wants a response for."""

    DOCUMENT = "document"  # the page itself, when a script reloads it
    FRAME = "frame"
    SCRIPT = "script"
    STYLE = "style"
    DATA = "data"  # fetch() and XMLHttpRequest, with their CORS preflights
    IMAGE = "image"
    FONT = "font"
    MEDIA = "media"
    OTHER = "other"


class BrowserRequest(NamedTuple):
    """A request that a page makes."""

    url: str  # http or https, without a fragment
    method: str  # GET or HEAD, and for data also POST or OPTIONS
    headers: list[tuple[str, str]]  # without Cookie, which the network adds from its own jar
    body: bytes
    kind: RequestKind


class Answer(NamedTuple):
    """A response for the browser. It follows a redirect by asking again."""

    status: int
    headers: list[tuple[str, str]]  # as received, with Set-Cookie
    body: bytes  # without its content coding


class Network(Protocol):
    """A page's only way to the network, and the owner of its cookies."""

    async def fetch(self, request: BrowserRequest) -> Answer | None:
        """None refuses the request. The call is cancelled if the page is finished first."""

    def cookies(self, url: str) -> list[Cookie]:
        """The cookies of this URL's host, on any path, that scripts may see."""

    def set_cookies(self, url: str, set_cookie: str) -> None:
        """Takes a cookie that a script has set or deleted, as a Set-Cookie header from `url`.

        The URL is on another site if a frame from there has set the cookie.
        """


class RenderFailed(Exception):
    """The page could not be rendered. The message says why."""

    @property
    def detail(self) -> str:
        return str(self)


def find_browser(path: str | None) -> str:
    """The browser that the user has named, or the best one on this machine."""
    if not all(map(importlib.util.find_spec, ("playwright", "psutil"))):
        raise GossamerError("rendering needs the render extra: pip install 'gossamer[render]'")
    for name in [str(Path(path).expanduser())] if path else _BROWSERS:
        if found := shutil.which(name):
            return str(Path(found).absolute())
    problem = f"--browser {path}: no such program" if path else "found no browser to render with"
    raise GossamerError(
        f"{problem}; install Chromium or Chrome (on Debian: apt install chromium-headless-shell"
        " chromium-sandbox), or give the path of one with --browser"
    )
