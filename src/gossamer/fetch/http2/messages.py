"""Translates between HTTP/2 header lists and the requests and heads of the rest of the crawl."""

import re
from collections.abc import Sequence
from http import HTTPStatus

from gossamer.fetch.head import Head, parse_head
from gossamer.fetch.request import Request
from gossamer.model.reasons import FetchError, Reason
from gossamer.web.urls.parts import authority_of, path_of

Fields = Sequence[tuple[bytes, bytes]]

_NAME = re.compile(rb"[\w!#$%&'*+.^`|~-]+")
_FINAL_STATUS = re.compile(rb"[2-9]\d\d")
_BREAKS_TO_SPACES = bytes.maketrans(b"\r\n\0", b"   ")
_PHRASES = {b"%d" % status: status.phrase.encode() for status in HTTPStatus}


def request_fields(request: Request) -> Fields:
    """The library removes the other headers that only HTTP/1.1 has, such as Connection."""
    url = request.url
    fields = {
        ":method": request.method,
        ":scheme": url.partition(":")[0],
        ":authority": authority_of(url),
        ":path": path_of(url),
    }
    fields |= {name: value for name, value in request.headers.items() if name.lower() != "te"}
    if request.body or request.method not in ("GET", "HEAD"):
        fields["Content-Length"] = str(len(request.body))
    return [
        (name.encode(), value.encode("utf-8", "surrogateescape")) for name, value in fields.items()
    ]


def head_of(fields: Fields) -> Head:
    """Writes the head in HTTP/1.1 form, which is the only one that WARC readers know.

    HTTP/2 can carry any byte in a header. None may begin a line of its own here.
    """
    status = next((value for name, value in fields if name == b":status"), b"")
    if not _FINAL_STATUS.fullmatch(status):
        raise FetchError(Reason.PROTOCOL, "the HTTP/2 reply has no valid status")
    lines = [b"HTTP/1.1 %b %b" % (status, _PHRASES.get(status, b""))]
    lines += [
        b"%b: %b" % (name, value.translate(_BREAKS_TO_SPACES))
        for name, value in fields
        if _NAME.fullmatch(name)
    ]
    return parse_head(b"\r\n".join(lines) + b"\r\n\r\n")
