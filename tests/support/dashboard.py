"""Asks a dashboard as a script would."""

import http.client
import json
from urllib.parse import parse_qs, urlencode, urlsplit


def url_of(process):
    return process.stderr.readline().removeprefix("Dashboard: ").strip()


def ask(url, path, body=None, **headers):
    """Sends the token that `url` has, if any."""
    for token in parse_qs(urlsplit(url).query).get("token", ()):
        headers.setdefault("Authorization", f"Bearer {token}")
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port)
    connection.request(
        "POST" if body else "GET",
        path,
        body,
        {name.replace("_", "-"): value for name, value in headers.items()},
    )
    response = connection.getresponse()
    return response.status, response.read().decode()


def listed(url, state, **filters):
    """The rows of all pages of a list of URLs."""
    rows, after = [], ""
    while after is not None:
        query = urlencode({"state": state, "after": after, **filters})
        status, text = ask(url, f"/api/urls?{query}")
        assert status == 200, text
        page = json.loads(text)
        assert len(page["urls"]) == 50 or page["next"] is None
        rows, after = rows + page["urls"], page["next"]
    return rows
