"""The words with which sites name their actions. Each pattern matches a name without separators."""

import re


def any_of(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.I)


_LOG_OUT = (
    "(?:log|sign)(?:me)?(?:out|off)|abmelden|abmeldung|ausloggen|(?:se)?d[eé]connect?(?:xion|er)"
    "|d[eé]connexion|cerrarsesi[oó]n|desconectar|disconnetti|uitloggen|afmelden|wyloguj|loggaut"
    "|выйти|выход|ログアウト|退出登录|注销|登出"
)
_OF_A_SESSION = "users?|account|member|customer|session|auth|admin|do|ajax|sso|all|now|[a-z]{2}"
_CART = "(?:shopping)?(?:cart|basket|bag)|wishlist|favou?rites?|warenkorb|panier|carrito|carrello"
_THING = (
    f"{_CART}|(?:item|product|post|comment|message|user|account|file|page|entry|note|order|record"
    "|thread|topic|image|photo|row|task|session|subscription|attachment|document|draft|folder"
    "|project|ticket|member|booking|invoice|key|token|device)s?|address|profile|all"
)
_VERB = (
    "delete|del|remove|destroy|erase|purge|revoke|deactivate|approve|reject|toggle|cancel|revert"
    "|discard|wipe|terminate|suspend|refund|dismiss|resend|regenerate|reopen|impersonate|withdraw"
    "|un(?:follow|watch|like|publish|block|pin|star|lock|archive|ban|assign|link|share|delete)"
    "|(?:up|down)vote|l(?:ö|oe)schen|entfernen|stornieren|kündigen|supprimer|retirer|eliminar"
    "|borrar|elimina|rimuovi|excluir|apagar|verwijderen|usu[nń]|удалить|删除|削除|삭제"
)
_MOSTLY_VERB = (
    "like|vote|follow|subscribe|publish|unlock|hide|ban|enable|disable|activate|restore|rollback"
    "|reset|clear|empty|close|accept|decline|buy|pay|send|confirm|join|leave|kick|mute|resolve"
    "|clone|stop|restart|reboot|shutdown|rerun|retry|execute|flush|truncate|uninstall|renew"
    "|pause|rotate|reorder|disconnect"
)
_NOUN_TOO = (
    f"{_MOSTLY_VERB}|watch|archive|trash|lock|block|star|pin|purchase|complete|duplicate|merge|drop"
)

LOGS_OUT = any_of(
    f"(?:{_OF_A_SESSION})?(?:{_LOG_OUT})(?:{_OF_A_SESSION})?|(?:end|kill|destroy)session"
)
LOGS_OUT_A_USER = any_of(f"user(?:{_LOG_OUT})")
ALWAYS_CHANGES = any_of(
    f"(?:add|move|save)(?:to|2)?(?:my)?(?:{_CART})|(?:{_CART})(?:add|remove|delete|clear|update)"
    f"|(?:remove|delete|clear|empty)(?:from)?(?:{_CART})|indenwarenkorb|ajouteraupanier"
    "|a[nñ]adiralcarrito|(?:buy|pay|order)now|placeorder|unsubscribe|abbestellen|sed[eé]sabonner"
    "|mark(?:all)?(?:as)?(?:un)?(?:read|done|spam|paid)|moveto(?:trash|bin)"
)
CHANGES = any_of(
    f"(?:do|yes|confirm|permanently|{_THING})?(?:{_VERB})(?:my|this)?(?:{_THING})?"
    "(?:id|now|forever|permanently)?|optout|close(?:my)?account"
    "|(?:clear|empty)(?:my|the)?(?:history|trash|bin|cache|inbox|notifications)"
)
MAY_CHANGE = any_of(f"(?:{_NOUN_TOO})(?:{_THING})?")
MOSTLY_VERB = any_of(_MOSTLY_VERB)
VERB, THING, CART = any_of(_VERB), any_of(_THING), any_of(_CART)
FILLS_CART = any_of(f"(?:add|update|change|clear|empty)(?:{_THING})?")

_SEPARATORS = re.compile(r"[\W_]+")
_BETWEEN_WORDS = re.compile(r"[-_\s]+|(?<=[a-z])(?=[A-Z])")
_REMARK = re.compile(r"\s[(\[].*")
_ORDER = any_of(
    rf"\W*(?:(?:{_VERB}|{_NOUN_TOO}) this|(?:{_VERB}) (?:my|all)"
    r"|(?:unsubscribe|remove)(?: me)? from(?: \w+)?) \w+\W*"
)
_LOG_OUT_OF = any_of(r"\W*(?:log|sign) ?(?:out|off) (?:of|from)(?: \w+){1,2}\W*")
_OFTEN_NO_VERB = any_of("refund|del")  # as in `refund-policy` and `del-rio`
_MOST_WORDS_OF_ORDER = 3


def joined(name: str) -> str:
    return _SEPARATORS.sub("", name)


def label_of(anchor: str) -> str:
    """`Signout` for "Sign out (alice)"."""
    return joined(_REMARK.sub("", anchor))


def words_in(name: str) -> list[str]:
    return _BETWEEN_WORDS.split(name.strip("-_"))


def has_verb(name: str, most_words: int) -> bool:
    """Whether it is a verb with any object, as in `delete_branch` or `branchDelete`."""
    words = words_in(name)
    if _OFTEN_NO_VERB.fullmatch(words[0]):
        return False
    is_short = len(words) <= most_words and all(map(str.isalpha, words))
    return is_short and bool(VERB.fullmatch(words[0]) or VERB.fullmatch(words[-1]))


def says_log_out(anchor: str) -> bool:
    return bool(LOGS_OUT.fullmatch(label_of(anchor)) or _LOG_OUT_OF.fullmatch(anchor))


def opening_verb(anchor: str) -> str:
    """`close` for "Close the ticket". Alone that proves nothing, as "Close reading" shows."""
    words = anchor.lower().split()
    is_short = 0 < len(words) <= _MOST_WORDS_OF_ORDER
    return words[0] if is_short and MOSTLY_VERB.fullmatch(words[0]) else ""


def says_change(anchor: str) -> bool:
    """A longer text may be a title, as in "Remove the old parser"."""
    label = label_of(anchor)
    if label.lower() == "cancel":  # on a form, it leads back to an ordinary page
        return False
    is_command = ALWAYS_CHANGES.fullmatch(label) or CHANGES.fullmatch(label)
    return bool(is_command or _ORDER.fullmatch(anchor))
