"""A site whose pages change, and which answers validators as a real server does."""

from hashlib import sha1

from support.server import reply


class Living:
    def __init__(self, serve, pages, *, validators=True):
        self.pages, self.bodies_sent, self._validators = dict(pages), [], validators
        self.site = serve({"*": self._answer})
        self.url = self.site.url

    def _answer(self, request):
        if (body := self.pages.get(request.path)) is None:
            return reply(b"", 404)
        body = body.encode() if isinstance(body, str) else body
        tag = f'"{sha1(body).hexdigest()}"'
        if request.header("If-None-Match") == tag:
            return reply(b"", 304, f"ETag: {tag}")
        self.bodies_sent.append(request.path)
        return reply(body, 200, *[f"ETag: {tag}"] * self._validators)
