"""Small applications that show their pages under many URLs. Each gives its routes and its wanted paths."""

import random
from itertools import count
from urllib.parse import parse_qsl

from support.server import redirect, reply

NOINDEX = '<meta name="robots" content="noindex,follow">'
_WORDS = [
    a + b + c for a in "bdfgklmnprst" for b in "aeiou" for c in ("la", "ne", "ri", "to", "mu")
]


def prose(seed, words=60):
    return f"<p>{' '.join(random.Random(str(seed)).choices(_WORDS, k=words))}</p>"


def html(title, body, head=""):
    footer = f"<footer>{prose('footer')}<a href='/'>Home</a></footer>"
    return reply(f"<html><head><title>{title}</title>{head}</head><h1>{title}</h1>{body}{footer}")


def anchors(hrefs, rel=""):
    return "".join(f'<li><a {rel} href="{href}">{href.split("/")[-1]}</a>' for href in hrefs)


def canonical(href):
    return f'<link rel="canonical" href="{href}">'


def _app(answer):
    def route(request):
        path, _, query = request.path.partition("?")
        return answer(path, dict(parse_qsl(query))) or reply("<p>No such page", 404)

    return {"*": route}


def wiki(linked=80, orphans=10):
    """Only the last pages of its noindex index lead to the orphans."""
    names = _WORDS[: linked + orphans]

    def article(name, head=""):
        at = names.index(name)
        others = [f"/wiki/{names[n % linked]}" for n in (2 * at + 1, 2 * at + 2)]
        tools = [f"/w?page={name}&do={do}" for do in ("edit", "history", "print")]
        tools += [f"/wiki/Talk:{name}", f"/wiki/Links_to/{name}", f"/short/{at}", "/list?from=0"]
        return html(name, prose(name) + anchors(others + tools), head)

    def answer(path, query):
        name = query.get("page") or path.rpartition("/")[2]
        if path == "/":
            return html("Home", anchors([f"/wiki/{names[0]}"]))
        if path == "/list":
            start = int(query["from"])
            more = [f"/list?from={start + 5}"] * (start + 5 < len(names))
            return html(
                "All", anchors([f"/wiki/{n}" for n in names[start : start + 5]] + more), NOINDEX
            )
        if path.startswith("/short/"):
            return redirect(f"/wiki/{names[int(name)]}")
        if query.get("do") == "print":
            return article(name, canonical(f"/wiki/{name}"))
        if query or "Links_to" in path:
            return html(f"{query.get('do', 'Links to')} {name}", prose((name, query)), NOINDEX)
        return article(name) if name in names else None

    return _app(answer), {f"/wiki/{name}" for name in names}


def shop(products=60):
    """It gives no sign of which pages are views, and its products differ only by two numbers."""
    facets = {"colour": ["red", "green", "blue"], "size": ["s", "m", "l"], "sort": ["up", "down"]}

    def listing(query):
        found = list(range(products))
        for step, name in ((1, "colour"), (3, "size")):
            if name in query:
                found = [n for n in found if facets[name][n // step % 3] == query[name]]
        found = found[:: -1 if query.get("sort") == "down" else 1]
        page, kept = int(query.get("page", 1)), {k: v for k, v in query.items() if k != "page"}
        variants = [kept | {name: value} for name, values in facets.items() for value in values]
        variants += [kept | {"page": page + 1}] * (6 * page < len(found))
        tools = "".join(
            f'<a href="/?{"&".join(f"{k}={v}" for k, v in variant.items())}">Choose</a>'
            for variant in variants
        )
        items = found[6 * page - 6 : 6 * page]
        carts = "".join(f'<a rel="nofollow" href="/b?p={n}">+</a>' for n in items)
        return html("Shop", anchors(f"/item?id={n}" for n in items) + carts + tools)

    def answer(path, query):
        if path == "/b":
            return html("Your choice", f"<p>{next(visits)} things")
        if path == "/item":
            if "as" in query:
                return reply(f"id,{query['id']}", type="text/csv")
            export = f'<a href="/item?id={query["id"]}&as=csv">CSV</a>'
            return html("Shop", f"<p>Item {query['id']}<p>{int(query['id']) + 10}.99{export}")
        return listing(query) if path == "/" else None

    visits = count()
    return _app(answer), {f"/item?id={n}" for n in range(products)}


def misleading(head=lambda path: "", rel="", pages=50):
    """Its pages are all content, whatever their heads and the links to them say."""
    paths = [f"/story?n={n}" for n in range(pages // 2)] + [f"/p/{w}" for w in _WORDS[: pages // 2]]

    def route(request):
        if request.path == "/":
            return html("Home", anchors(paths, rel))
        return html("Story", prose(request.path), head(request.path))

    return {"/sitemap.xml": reply("", 404), "*": route}, set(paths)


def late_content(pages=60, empty=9):
    """The first few pages that are asked for are empty, whichever they are."""
    paths, asked = [f"/doc?n={n}" for n in range(pages)], []

    def answer(path, query):
        if path == "/":
            return html("Home", anchors(paths))
        if path == "/doc":
            asked.append(query["n"])
            return html("Home", prose(query["n"]) * (len(asked) > empty))
        return None

    return _app(answer), set(paths)


def hard_to_tell(count=40):
    """An album, downloads, and noindex topics of which some are gone. One page has a huge entity."""
    photos = [f"/photo?id={n}" for n in range(count)]
    files = [f"/files?id={n}" for n in range(count)]
    topics = [f"/topic.php?f=2&t={n}" for n in range(2 * count)]

    def answer(path, query):
        number = int(query.get("id") or query.get("t") or 0)
        if path == "/":
            return html(
                "Home",
                anchors(["/files", "/forum.php?f=2", *photos]),
                canonical(f"/&#{'1' * 5000};"),
            )
        if path == "/photo":
            source = (
                f'src="/image.php?id={number}"'
                if number % 2
                else f'src="/b.gif" data-src="/{number}.jpg"'
            )
            return html("Home", f"<img {source}>")
        if path == "/files":
            return (
                reply(f"row,{number}", type="text/csv") if query else html("Files", anchors(files))
            )
        if path == "/forum.php":
            return html("Forum", anchors(topics))
        return (
            html("Topic", prose(number), NOINDEX) if path == "/topic.php" and number % 2 else None
        )

    return _app(answer), {*photos, *files, *topics[1::2]}
