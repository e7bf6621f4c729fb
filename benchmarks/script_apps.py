"""Crawls real script applications with --render auto, and replays them in pywb.

    script_apps.py [NAME...]     try these applications, or all of them

The first run installs them with npm, under the temporary folder. Their pages are in data/script_apps/.
Needs: npm, Chromium, and pywb in .tools/bin.
"""

import argparse
import hashlib
import json
import mimetypes
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from harness import GOSSAMER, isolate, measure, print_table

import gossamer
from gossamer.render.interface import find_browser

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.outside import program
from support.program import wait_for
from support.server import Site, free_port, listens, reply

SOURCES = Path(__file__).parent / "data" / "script_apps"
WORDS = [
    "amber",
    "birch",
    "cedar",
    "delta",
    "ember",
    "fjord",
    "grove",
    "heath",
    "inlet",
    "larch",
    "marsh",
    "north",
    "orchard",
    "prairie",
    "quarry",
    "ridge",
]
REPLAYED_ROUTES = 2


class App(NamedTuple):
    """An application's data, and the text that each of its routes must show."""

    files: dict[
        str, object
    ]  # by path: text, something to send as JSON, or a function of the request
    texts: dict[str, str]
    has_path_routes: bool = False  # the server answers every other path with the application


def text_for(name: str) -> str:
    return " ".join(random.Random(name).choices(WORDS, k=60))


def docsify() -> App:
    chapters = [f"{part}/{number}" for part in ("guide", "reference") for number in range(6)]
    files: dict[str, object] = {
        "/README.md": f"# Manual\n\n{text_for('home')}",
        "/_sidebar.md": "".join(f"- [{name}](/{name}.md)\n" for name in chapters),
    }
    texts = {"/": text_for("home")}
    for name in chapters:
        # An appendix is not in the sidebar, so only its chapter leads to it.
        link = f"[appendix](/{name}-appendix.md)"
        files[f"/{name}.md"] = f"# {name}\n\n{text_for(name)}\n\n## More\n\nSee the {link}."
        files[f"/{name}-appendix.md"] = f"# Appendix\n\n{text_for(link)}"
        texts |= {f"/#/{name}": text_for(name), f"/#/{name}-appendix": text_for(link)}
    return App(files, texts)


def react() -> App:
    shelves = {name: range(8 * n, 8 * n + 8) for n, name in enumerate(("tools", "seeds", "pots"))}

    def graphql(request):
        item = json.loads(request.body)["variables"]["id"]
        return {"data": {"item": {"text": text_for(item)}}}

    files: dict[str, object] = {"/api/shelves.json": list(shelves), "/graphql": graphql}
    texts = {}
    for name, items in shelves.items():
        files[f"/api/shelves/{name}.json"] = {"text": text_for(name), "items": list(items)}
        texts[f"/shelves/{name}"] = text_for(name)
        texts |= {f"/items/{item}": text_for(str(item)) for item in items}
    return App(files, texts, has_path_routes=True)


def swagger() -> App:
    paths: dict[str, dict[str, object]] = {}
    texts = {"/": text_for("api")}
    for tag in ("books", "loans", "readers"):
        for method in ("get", "post", "put", "delete"):
            name = f"{method}{tag.title()}"
            paths.setdefault(f"/v1/{tag}", {})[method] = {
                "tags": [tag],
                "operationId": name,
                "description": text_for(name),
                "responses": {"200": {"description": "Done"}},
            }
            texts[f"/#/{tag}/{name}"] = text_for(name)
    info = {"title": "Library API", "version": "1", "description": text_for("api")}
    return App({"/openapi.json": {"openapi": "3.0.3", "info": info, "paths": paths}}, texts)


def vue() -> App:
    files: dict[str, object] = {}
    texts = {}
    for page in (1, 2, 3):
        posts, text = range(4 * page, 4 * page + 4), text_for(f"archive {page}")
        listing = {"text": text, "posts": list(posts), "next": page < 3 and page + 1}
        files[f"/api/archive/{page}.json"] = listing
        texts["/#/archive" + f"?page={page}" * (page > 1)] = text
        for post in posts:
            text, notes = text_for(f"post {post}"), text_for(f"notes {post}")
            files[f"/api/posts/{post}.json"] = {"text": text, "notes": notes}
            texts |= {f"/#/posts/{post}": text, f"/#/posts/{post}/notes": notes}
    return App(files, texts)


APPS: dict[str, Callable[[], App]] = {app.__name__: app for app in (docsify, react, swagger, vue)}


def build() -> Path:
    """Installs and bundles the applications, unless that was done for these same sources."""
    sources = b"".join(path.read_bytes() for path in sorted(SOURCES.rglob("*.*")))
    name = f"gossamer-script-apps-{os.getuid()}-{hashlib.sha1(sources).hexdigest()[:8]}"
    if not (folder := Path(tempfile.gettempdir(), name)).exists():
        shutil.copytree(SOURCES, draft := Path(tempfile.mkdtemp(prefix=name)), dirs_exist_ok=True)
        install = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run(install, cwd=draft, check=True, stdout=sys.stderr)
        for entry in ("react/main.jsx", "vue/main.js"):
            flags = "--bundle --minify --splitting --format=esm --jsx=automatic --allow-overwrite"
            bundle = [draft / "node_modules/.bin/esbuild", entry, f"--outdir={Path(entry).parent}"]
            subprocess.run([*bundle, *flags.split()], cwd=draft, check=True)
        draft.rename(folder)
    return folder


def serve(name: str, app: App, built: Path) -> Site:
    def answer(request):
        path = request.path.partition("?")[0]
        if (data := app.files.get(path)) is not None:
            if isinstance(data, str):
                return reply(data, type="text/markdown")
            data = data(request) if callable(data) else data
            return reply(json.dumps(data), type="application/json")
        for file in (built / name / path[1:], built / "node_modules" / path[1:]):
            if file.is_file():
                return reply(file.read_bytes(), type=mimetypes.guess_type(file)[0])
        if path == "/" or app.has_path_routes:
            return reply((built / name / "index.html").read_bytes(), 200, 'ETag: "1"')
        return reply(b"", 404)

    return Site({"*": answer})


def replayed(home: Path, texts: dict[str, str]) -> list[str]:
    """Counts the URLs that show their text in Chromium: rewritten by pywb, and with pywb as a proxy."""
    (collection := home / "collections" / "app" / "archive").mkdir(parents=True)
    (collection.parent / "indexes").mkdir()
    (home / "config.yaml").write_text("framed_replay: false\n")
    gossamer.open(home / "crawl").export("warc", collection / "crawl.warc.gz")
    quiet = {"cwd": home, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([program("wb-manager"), "reindex", "app"], check=True, **quiet)
    port = free_port()
    browser = [find_browser(None), "--headless", "--dump-dom", "--virtual-time-budget=5000"]
    browser += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    browser += ["--no-first-run", f"--user-data-dir={home / 'profile'}"]
    browser += ["--no-sandbox"] * (os.getuid() == 0)

    def count(prefix: str, *flags: str) -> str:
        found = 0
        for url, text in texts.items():
            command = [*browser, *flags, prefix + url]
            found += (
                text in subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
            )
        return f"{found} of {len(texts)}"

    with subprocess.Popen(
        [program("wayback"), "-b", "127.0.0.1", "-p", str(port), "--proxy", "app"], **quiet
    ) as pywb:
        try:
            wait_for(lambda: listens(port))
            proxy = [f"--proxy-server=127.0.0.1:{port}", "--proxy-bypass-list=<-loopback>"]
            return [count(f"http://127.0.0.1:{port}/app/"), count("", *proxy)]
        finally:
            pywb.kill()


def run(name: str, built: Path) -> tuple[object, ...]:
    app = APPS[name]()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        with closing(serve(name, app, built)) as site:
            flags = ["--dir", home / "crawl", "--render", "auto", "--delay", 0, "--quiet"]
            usage = measure([*GOSSAMER, "crawl", site.url(), *flags])
        wanted = {site.url(route): text for route, text in app.texts.items()}
        crawl = gossamer.open(home / "crawl")
        pages = dict(crawl.sql("select url, text from pages").fetchall())
        missing = [
            u for u, text in wanted.items() if text not in " ".join((pages.get(u) or "").split())
        ]
        drawn = sum(text in crawl.get(url).html for url, text in wanted.items() if url in pages)
        for url in missing:
            print(
                f"{name}: {url} {'lacks its text' if url in pages else 'is missing'}",
                file=sys.stderr,
            )
        # The application's server is gone, so whatever the replay shows comes from the archive.
        sample = dict(random.Random(name).sample(list(wanted.items()), REPLAYED_ROUTES))
        return (
            name,
            f"{drawn} of {len(wanted)}",
            f"{len(wanted) - len(missing)} of {len(wanted)}",
            len(pages.keys() - wanted.keys()),
            len(site.log),
            sum(not request.head.startswith(("GET ", "POST /graphql ")) for request in site.log),
            f"{usage.wall:.0f}",
            *replayed(home, sample),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(APPS))
    if unknown := set(names := parser.parse_args().names) - set(APPS):
        parser.error(f"{unknown.pop()} is not one of {', '.join(APPS)}")
    built = build()  # npm needs the network, so this comes first
    isolate()
    header = [
        "Application",
        "Routes drawn",
        "With their text in `pages`",
        "Other pages",
        "Requests",
    ]
    header += ["Requests that write", "Seconds", "Replay, rewritten", "Replay, by proxy"]
    print_table(header, (run(name, built) for name in names or APPS))
