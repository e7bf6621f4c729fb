# cython: infer_types=True, binding=False
"""Takes apart URLs that `resolve` gave, for which plain string searches are enough.

This module is compiled, and its loops are written to become C.
"""


def origin_of(url: str) -> str:
    return url[: url.find("/", 8)]


def path_of(url: str) -> str:
    """The request target: path and query."""
    route = url.find("#")
    return url[url.find("/", 8) : len(url) if route < 0 else route]


def authority_of(url: str) -> str:
    """Host, and port unless it is the default, of a URL or an origin."""
    start = url.find("/") + 2
    end = url.find("/", start)
    return url[start:] if end < 0 else url[start:end]


def hostname_of(url: str) -> str:
    authority = authority_of(url)
    colon = authority.rfind(":")
    return authority if colon < 0 or authority.endswith("]") else authority[:colon]


def port_of(url: str) -> int:
    port = authority_of(url)[len(hostname_of(url)) + 1 :]
    return int(port) if port else 443 if url.startswith("https") else 80


def directory_of(url: str) -> str:
    return url[: url.rfind("/", 0, _end_of_path(url)) + 1]


def _end_of_path(url: str) -> int:
    query, route = url.find("?"), url.find("#")
    if route >= 0 and not 0 <= query < route:
        return route
    return len(url) if query < 0 else query


def extension_of(url: str) -> str:
    end = _end_of_path(url)
    return url[url.rfind(".", 0, end) + 1 : end]


def extra_url_parts(url: str) -> int:
    """Counts a URL's query parameters, and its folders past the third."""
    parameters, slashes = 0, 0
    for character in url:
        if character == "&":
            parameters += 1
        elif character == "/":
            slashes += 1
    return parameters + (url.find("?") >= 0) + max(slashes - 6, 0)


def may_have_ignored_parts(url: str) -> bool:
    """Whether a URL could contain a session id, a tracking parameter or an escape."""
    for character in url:  # noqa: SIM110
        if character in "?%;(":
            return True
    return False


def is_rooted(href: str) -> bool | None:
    """True if a link's target depends only on the base's origin, False if on its directory.

    None for links such as "" and "?page=2", which depend on the whole base URL.
    """
    if len(href) == 0 or href[0] <= " " or href.startswith(("?", "http:?", "https:?")):
        return None
    return href.startswith(("/", "http://", "https://"))
