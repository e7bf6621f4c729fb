"""The Referer of a request, by the default policy of browsers, strict-origin-when-cross-origin."""

from gossamer.web.urls.parts import origin_of

_LONGEST = 2000  # with the URL and the cookies, the request's head must stay under 8 kB


def referer_for(origin: str, source: str, *, may_name_source: bool) -> str:
    """`source` links to a URL at `origin`. Another origin never learns more than the source's origin."""
    source_origin = origin_of(source)
    if source_origin == origin:
        return source.partition("#")[0] if len(source) <= _LONGEST else f"{origin}/"
    is_downgrade = source.startswith("https:") and not origin.startswith("https:")
    return f"{source_origin}/" if may_name_source and not is_downgrade else ""
