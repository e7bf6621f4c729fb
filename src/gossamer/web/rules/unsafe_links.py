"""Tells the links that log out or change something from the pages that are only about that.

A name counts only if all of it is a command, such as `delete-item`, and not `sql-delete`.
"""

import re
from itertools import pairwise
from urllib.parse import parse_qsl, unquote

from gossamer.model.reasons import Reason, Verdict
from gossamer.model.urls import Flag, Kind, Link
from gossamer.settings import Settings
from gossamer.web.urls.parts import path_of


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.I)


# Commands are matched with all separators removed.
_LOG_OUT = (
    "(?:log|sign)(?:me)?(?:out|off)|abmelden|abmeldung|ausloggen|(?:se)?d[eé]connect?(?:xion|er)"
    "|d[eé]connexion|cerrarsesi[oó]n|desconectar|disconnetti|uitloggen|afmelden|wyloguj|loggaut"
    "|выйти|выход|ログアウト|退出登录|注销|登出"
)
_OF_A_SESSION = "users?|account|member|customer|session|auth|admin|do|ajax|sso|all|now|[a-z]{2}"
_CART = "(?:shopping)?(?:cart|basket|bag)|wishlist|favou?rites?|warenkorb|panier|carrito|carrello"
_THING = (
    f"{_CART}|(?:item|product|post|comment|message|user|account|file|page|entry|note|order|record"
    "|thread|topic|image|photo|row|task|session|subscription|attachment)s?|address|profile|all"
)
_DESTROY = (
    "delete|del|remove|destroy|erase|purge|revoke|deactivate|approve|reject|toggle|cancel|revert"
    "|un(?:follow|watch|like|publish|block)|(?:up|down)vote|l(?:ö|oe)schen|entfernen|supprimer"
    "|eliminar|borrar|elimina|excluir|verwijderen|удалить|删除|削除"
)
_NOUN_TOO = (
    "like|vote|follow|watch|subscribe|archive|trash|publish|lock|unlock|hide|ban|block|enable"
    "|disable|activate|restore|rollback|reset|clear|empty|close|accept|decline|star|pin|buy"
)
_LOGS_OUT = _words(
    f"(?:{_OF_A_SESSION})?(?:{_LOG_OUT})(?:{_OF_A_SESSION})?|(?:end|kill|destroy)session"
)
_LOGS_OUT_A_USER = _words(f"user(?:{_LOG_OUT})")
_ALWAYS_CHANGES = _words(
    f"(?:add|move|save)(?:to|2)?(?:my)?(?:{_CART})|(?:{_CART})(?:add|remove|delete|clear|update)"
    f"|(?:remove|delete|clear|empty)(?:from)?(?:{_CART})|indenwarenkorb|ajouteraupanier"
    "|a[nñ]adiralcarrito|buynow|unsubscribe|abbestellen|sed[eé]sabonner|mark(?:all)?(?:as)?(?:un)?read"
)
_CHANGES = _words(f"(?:do|{_THING})?(?:{_DESTROY})(?:my|this)?(?:{_THING})?(?:id)?")
_MAY_CHANGE = _words(f"(?:{_NOUN_TOO})(?:{_THING})?")
_IS_CART, _FILLS_CART = _words(_CART), _words(f"(?:add|update|change|clear|empty)(?:{_THING})?")
_IS_THING = _words(_THING)
_COMMAND_PARAMETER = _words(r".*action|act|a|do|op|cmd|command|task|mode|func(?:tion)?|method")
_ROUTE_PARAMETER = _words(".*page|p|view|route|r|module|controller|go")
_TITLE_PARAMETER = _words("title|id|name|article|topic|slug|tag|q|query|search")
_TOKEN_PARAMETER = _words(r".*(?:csrf|xsrf|nonce).*")
_MANUAL = _words(
    r"docs?|documentation|manuals?|help|guides?|ref|reference|faq|kb|tutorials?|how-?to|learn"
)
_COLLECTION = _words(
    r"wiki|blog|articles?|posts?|news|pages?|tags?|topics?|category|glossary|support|commands?"
)
_OF_TOPICS = _words("t|tagged|tags?|categor(?:y|ies)|questions?")
_OWN_THING = _words(f"account|profile|{_CART}")
_PAGE_NUMBER = re.compile(r"/page/\d+/?$")
_ID = _words(r"\d+|[0-9a-f-]{16,}")
_DATE = re.compile(r"/(?:19|20)\d\d/\d\d?/")
_SCRIPT = _words(r"\.(?:php\d?|aspx?|ashx|jsp|cgi|pl|do|action|cfm)$")
_DOCUMENT = _words(r"\.(?:x?html?|md|rst|txt|pdf)$")
_SEPARATORS = re.compile(r"[\W_]+")
_REMARK = re.compile(r"\s[(\[].*")
_LONGEST_ANCHOR, _REMEMBERED_ANCHORS = 60, 100_000

LOGS_OUT = Verdict(Reason.UNSAFE, "it seems to log out; --safe-link RE allows it")
CHANGES = Verdict(Reason.UNSAFE, "it seems to change something; --safe-link RE allows it")


def _joined(name: str) -> str:
    return _SEPARATORS.sub("", name)


class _Address:
    """The names in a URL's path, and its parameters."""

    def __init__(self, url: str) -> None:
        self.path, _, query = path_of(url).partition("?")
        if "#" in url:  # a route names a command as a path does
            route, _, query = url.partition("#")[2].partition("?")
            self.path += f"/{route.lstrip('!')}"
        self.parameters = parse_qsl(query.replace(";", "&"), keep_blank_values=True)
        parts = [
            unquote(part.partition(";")[0])
            for part in _PAGE_NUMBER.sub("", self.path).split("/")
            if part
        ]
        self.is_document = bool(parts and _DOCUMENT.search(parts[-1]) and not query)
        self.names = [_DOCUMENT.sub("", _SCRIPT.sub("", part)) for part in parts]
        self._after_file = {at + 1 for at, part in enumerate(parts) if _DOCUMENT.search(part)}

    def is_topic(self, index: int) -> bool:
        """Whether this name is a forum topic's or a tag's, which may stand beside its number."""
        *_, outer, folder = ["", "", *self.names[:index]]
        if _ID.fullmatch(folder) and "-" in self.names[index]:
            folder = outer
        # `/tags/delete/7` acts on a tag, but a folder of one letter holds only topics.
        later = [*self.names[index + 1 :], *(value for _, value in self.parameters)]
        may_act = len(folder) > 1 and any(map(_ID.fullmatch, later))
        return bool(_OF_TOPICS.fullmatch(folder)) and not may_act

    def is_title(self, index: int) -> bool:
        """Whether this name stands where a site puts the title of an article."""
        before, is_last = self.names[:index], index == len(self.names) - 1
        if ":" in self.names[index]:
            return True
        if self.is_topic(index):
            return True
        if (
            any(_ID.fullmatch(name) for name in self.names[index + 1 :])
            or index in self._after_file
        ):
            return False
        if before and _COLLECTION.fullmatch(before[-1]):
            return is_last and not any(_ID.fullmatch(value) for _, value in self.parameters)
        return any(map(_MANUAL.fullmatch, before)) or bool(_DATE.search(self.path))

    def is_about(self, anchor: str) -> bool:
        """Whether a link with this anchor leads to an article."""
        titles = [value for name, value in self.parameters if _TITLE_PARAMETER.fullmatch(name)]
        if any(anchor.lower() in _joined(title).lower() for title in titles):
            return True
        if self.parameters or not self.names:
            return False
        name = _joined(self.names[-1]).lower()
        is_longer = anchor.lower() in name and len(name) > len(anchor)
        return self.is_document or is_longer or self.is_title(len(self.names) - 1)


def logs_out(url: str, anchor: str = "") -> bool:
    address = _Address(url)
    for index, name in enumerate(address.names):
        if _LOGS_OUT_A_USER.fullmatch(name.rpartition(":")[2]):
            return True
        if _LOGS_OUT.fullmatch(_joined(name)) and not address.is_title(index):
            return True
    for name, value in address.parameters:
        command = _joined(re.split("[:/.]", value)[-1])
        is_route = _ROUTE_PARAMETER.fullmatch(name) and value.islower()
        if (
            _LOGS_OUT.fullmatch(_joined(name))
            or (_TITLE_PARAMETER.fullmatch(name) and _LOGS_OUT_A_USER.fullmatch(command))
            or ((is_route or _COMMAND_PARAMETER.fullmatch(name)) and _LOGS_OUT.fullmatch(command))
        ):
            return True
    return says_log_out(anchor) and not address.is_about(_joined(_REMARK.sub("", anchor)))


def says_log_out(anchor: str) -> bool:
    return bool(_LOGS_OUT.fullmatch(_joined(_REMARK.sub("", anchor))))


def changes_something(url: str, anchor: str = "", *, as_user: bool = False) -> bool:
    """A user who is logged in has more to lose, so `as_user` needs less evidence."""
    address = _Address(url)
    if address.is_document and not as_user:
        return False
    if _query_changes(address) or _path_changes(address, as_user=as_user):
        return True
    command = _joined(anchor)
    if not (_ALWAYS_CHANGES.fullmatch(command) or (as_user and _CHANGES.fullmatch(command))):
        return False
    has_object = address.parameters or any(map(_ID.fullmatch, address.names))
    # "Cancel" on a form leads back to an ordinary page.
    return bool(has_object) and command.lower() != "cancel" and not address.is_about(command)


def _query_changes(address: _Address) -> bool:
    for name, value in address.parameters:
        key, command = _joined(name), _joined(re.split("[/.]", value)[-1])
        if _TOKEN_PARAMETER.fullmatch(name) or _ALWAYS_CHANGES.fullmatch(key):
            return True
        if _CHANGES.fullmatch(key) and (_ID.fullmatch(value) or value in ("true", "yes")):
            return True
        is_in_cart = any(map(_IS_CART.fullmatch, [*address.names, *value.split("/")]))
        if is_in_cart and any(_FILLS_CART.fullmatch(word) for word in (key, command)):
            return True
        if _COMMAND_PARAMETER.fullmatch(name) and (
            _ALWAYS_CHANGES.fullmatch(command)
            or _CHANGES.fullmatch(command)
            or (_MAY_CHANGE.fullmatch(command) and command.lower() != "archive")
        ):
            return True
    return False


def _path_changes(address: _Address, *, as_user: bool) -> bool:
    names = address.names
    has_id = any(map(_ID.fullmatch, [*names, *(value for _, value in address.parameters)]))
    for index, (before, name) in enumerate(pairwise(["", *names])):
        command, is_last = _joined(name), index == len(names) - 1
        follows_id = bool(_ID.fullmatch(before)) and not _DATE.search(address.path)
        if _ALWAYS_CHANGES.fullmatch(command):
            is_command = True
        elif _CHANGES.fullmatch(command):
            has_object = has_id or bool((_IS_THING if as_user else _OWN_THING).fullmatch(before))
            is_command = has_object or (as_user and not address.is_document and name.islower())
        elif _IS_CART.fullmatch(before):
            is_command = bool(_FILLS_CART.fullmatch(command))
        else:
            is_command = as_user and follows_id and is_last and bool(_MAY_CHANGE.fullmatch(command))
        acts_on_id = as_user and follows_id and not (address.is_document or address.is_topic(index))
        if is_command and (acts_on_id or not address.is_title(index)):
            return True
    return False


class UnsafeLinks:
    """Refuses the links that log out and, with --login or --lean, those that change something."""

    def __init__(self, settings: Settings) -> None:
        self._as_user = settings.has_credentials
        self._refuses_changes = settings.has_login or settings.lean
        self._safe = [re.compile(pattern) for pattern in settings.safe_link]
        self._anchors: dict[int, str] = {}  # those that are commands, by the key of their URL

    def note_anchor(self, key: int, anchor: bytes) -> None:
        if len(anchor) > _LONGEST_ANCHOR:
            return
        command = _joined(text := anchor.decode(errors="ignore"))
        if says_log_out(text) or _ALWAYS_CHANGES.fullmatch(command) or _CHANGES.fullmatch(command):
            if len(self._anchors) >= _REMEMBERED_ANCHORS:
                self._anchors.clear()
            self._anchors[key] = text

    def is_allowed(self, link: Link) -> bool:
        """Whether the user has asked for this link, whatever it does."""
        is_seed = link.flags & Flag.SEED and not link.hops
        return bool(is_seed) or any(pattern.search(link.url) for pattern in self._safe)

    def check(self, link: Link) -> Verdict | None:
        if link.kind == Kind.SITEMAP or self.is_allowed(link):
            return None
        url, anchor = link.url, self._anchors.get(link.key, "")
        if self._as_user and logs_out(url, anchor):
            return LOGS_OUT
        if self._refuses_changes and changes_something(url, anchor, as_user=self._as_user):
            return CHANGES
        return None
