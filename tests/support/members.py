"""A site with a login, whose habits a test chooses."""

import re
import secrets
import threading
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote

from support.server import redirect, reply

PASSWORD = "hunter2 &sécret"
SEARCH = '<form action="/search"><input name=q></form>'
REGISTER = (
    "<form method=post action=/register><input name=user><input name=email>"
    "<input type=password name=pass><input type=password name=again></form>"
)


@dataclass
class Members:
    """`guests_get` is redirect, form, notice, teaser or a status; `rejects_with` home or a status."""

    pages: int = 20
    guests_get: str | int = "redirect"
    rejects_with: str | int = 200
    session_requests: int = 10**9
    is_multipart: bool = False
    action: str = ""
    menu: str = '<a href="/logout">Log out</a>'  # "{path}" stands for the page's own
    exit_is_silent: bool = False
    extra: dict = field(default_factory=dict)  # a user's further pages, by path
    password: str = PASSWORD

    def __post_init__(self):
        self.sessions, self.secrets, self.posts, self.served = {}, [], [], []
        self._tokens, self._lock, self._note = {}, threading.Lock(), ""

    @property
    def wanted(self):
        return {"/", *(f"/p/{n}" for n in range(self.pages))}

    def new_session(self):
        self.secrets.append(session := secrets.token_hex(12))
        self.sessions[session] = self.session_requests
        return session

    def __call__(self, request):
        with self._lock:
            return self._answer(request, request.path.partition("?")[0])

    def _answer(self, request, path):
        cookies = dict(re.findall(r"(\w+)=(\w+)", request.header("cookie") or ""))
        if request.head.startswith("POST"):
            return self._log_in(request, cookies)
        if path == "/start":
            return redirect("/account/login", 302)
        if path == "/account/login":
            return self._form()
        if self.sessions.get(session := cookies.get("sid"), 0) <= 0:
            return self._for_guest(path)
        self.sessions[session] -= 1
        self.served.append(path)
        if path in ("/logout", "/farewell"):
            del self.sessions[session]
            return self._page(path, "See you") if self.exit_is_silent else redirect("/", 302)
        if path in self.extra:
            return self.extra[path]
        if path not in self.wanted:
            return reply("", 404)
        listed = [*sorted(self.wanted), *self.extra] if path == "/" else []
        items = "".join(f'<a href="{href}">see {href}</a> ' for href in listed)
        return self._page(path, f"<p>Private text of {path}<p>{items}")

    def _page(self, path, content):
        return reply(
            f'<title>Club</title><a href="/">Home</a> {self.menu.format(path=path)} {content}'
        )

    def _for_guest(self, path):
        if self.guests_get == "redirect":
            return redirect(f"/account/login?next={quote(path)}", 302)
        if self.guests_get == "form":
            return self._form()
        if self.guests_get == "notice":
            return reply("<title>Login required</title><p>Please sign in to see this page.")
        if self.guests_get == "teaser":
            path, self._note = path + self._note, ""
            return reply(f'<title>Club</title><a href="/">Home</a><p>A glimpse of {path}')
        return reply("<p>No.", self.guests_get)

    def _form(self, note=""):
        visitor, token = secrets.token_hex(12), secrets.token_hex(12)
        self._tokens[visitor] = token
        kind = "enctype=multipart/form-data" * self.is_multipart
        form = (
            f'<form method=post action="{self.action}" {kind}><input name=user>'
            f"<input type=password name=pass><input type=hidden name=token value={token}>"
            "<input type=checkbox name=public><select name=realm><option>a<option selected>b</select>"
            "<button name=go value=in>Enter</button><button name=go value=forgot>Help</button></form>"
        )
        body = f"<title>Sign in</title>{note}{SEARCH}{REGISTER}{form}"
        return reply(body, 200, f"Set-Cookie: visitor={visitor}; Path=/")

    def _log_in(self, request, cookies):
        body = request.body.decode()
        parts = re.findall(r'name="(\w+)"\r\n\r\n(.*?)\r\n--', body)
        self.posts.append(fields := dict(parts if self.is_multipart else parse_qsl(body)))
        self.secrets.append(token := self._tokens.get(cookies.get("visitor"), "none given"))
        if fields == {
            "user": "alice",
            "pass": self.password,
            "token": token,
            "realm": "b",
            "go": "in",
        }:
            return redirect("/", 302, f"Set-Cookie: sid={self.new_session()}; Path=/")
        if self.rejects_with == "home":
            self._note = "<p>Wrong name or password."
            return redirect("/", 302, "Set-Cookie: note=1")
        if self.rejects_with == 302:
            return redirect("/account/login", 302)
        return self._form("<p>Nope.") if self.rejects_with == 200 else reply("", self.rejects_with)
