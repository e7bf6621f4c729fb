"""Shows pages to a site's learner, with no server."""

from gossamer.frontier.patterns.learner import Learner
from gossamer.frontier.patterns.measurement import Fetch
from gossamer.frontier.patterns.table import SavedPatterns
from gossamer.model.captures import Capture
from gossamer.page.html.fingerprint import fingerprint
from gossamer.page.html.summary import read_page

_CAPTURE = Capture(*[0] * 19)._replace(time=1.7e9, status=200, mime="text/html", location=None)


def new_learner(exhausted=(), *, is_lean=False):
    return Learner(SavedPatterns(), exhausted, is_lean=is_lean)


def fetch_of(url, body):
    html = read_page(body, None)
    return Fetch(url, _CAPTURE, html, fingerprint(html.text))
