"""The opt-outs that a host declares for its paths, in robots.txt and tdmrep.json."""

from gossamer.web.rules.robots import Robots
from gossamer.web.rules.signals import HOST_REFUSES_AI, HOST_RESERVES_TDM
from gossamer.web.rules.tdmrep import TdmRep
from gossamer.web.urls.parts import path_of


def host_signals(robots: Robots | None, tdmrep: TdmRep | None, url: str) -> int:
    signals = 0
    if robots and robots.ai_uses and robots.refuses_ai(path_of(url)):
        signals |= HOST_REFUSES_AI
    if tdmrep and tdmrep.reserves(path_of(url)):
        signals |= HOST_RESERVES_TDM
    return signals


def robots_with_wishes(body: bytes, token: str) -> Robots | None:
    """Most files name no use of their content, and are not worth parsing for it."""
    letters = body.replace(b"\0", b"").lower()  # the file may be in UTF-16
    robots = Robots(body, token) if b"content-" in letters else None
    return robots if robots and robots.ai_uses else None
