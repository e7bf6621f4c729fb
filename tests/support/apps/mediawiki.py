"""Debian's MediaWiki on SQLite, with its default skin and URLs."""

import fcntl
import os
import random
import shutil
import sqlite3
import tempfile
import zlib
from contextlib import closing, contextmanager
from pathlib import Path

from support.apps.serving import PASSWORD, USER, backend, front, prose, run, titles
from support.outside import installed, program, skip_for_lack_of, succeeds
from support.server import free_port

_CODE = "/usr/share/mediawiki"
_PHP_EXTENSIONS = {
    "intl": "php-intl",
    "mbstring": "php-mbstring",
    "pdo_sqlite": "php-sqlite3",
    "xmlreader": "php-xml",
}
_CATEGORIES = ("History", "Language", "Methods", "People", "Places")
_SETTINGS = """<?php
require __DIR__ . '/LocalSettings.php';
$wgServer = 'http://' . ($_SERVER['HTTP_HOST'] ?? '127.0.0.1');
$wgArticlePath = '/index.php/$1';
$wgUsePathInfo = true;
$wgSQLiteDataDir = __DIR__ . '/data';
$wgObjectCaches[CACHE_DB]['server']['dbDirectory'] = $wgSQLiteDataDir;
$wgLocalisationCacheConf['store'] = 'array';
$wgCacheDirectory = __DIR__ . '/cache';
$wgSessionCacheType = CACHE_DB;
$wgJobRunRate = 0;
$wgPingback = false;
$wgEnableEmail = false;
$wgPasswordDefault = 'pbkdf2';
$wgPasswordConfig['pbkdf2']['cost'] = '10';
$wgGroupPermissions['*']['read'] = !getenv('WIKI_IS_PRIVATE');
"""


@contextmanager
def mediawiki(articles=40, *, private=False, session_requests=None):
    """`private` lets only those read who are logged in."""
    php, port = program("php"), free_port()
    for extension, package in _PHP_EXTENSIONS.items():
        if not succeeds("php", "--ri", extension):
            skip_for_lack_of(f"PHP's extension {extension}", package)
    with tempfile.TemporaryDirectory(prefix="gossamer-wiki-") as name:
        shutil.copytree(_built(articles), folder := Path(name), dirs_exist_ok=True)
        env = _environment(folder) | {"WIKI_IS_PRIVATE": "1" * private}
        opcache = ["-d", "opcache.enable_cli=1", "-d", "opcache.file_update_protection=0"]
        command = [php, *opcache, "-S", f"127.0.0.1:{port}", "-t", _CODE]

        def end_sessions():
            with closing(sqlite3.connect(folder / "data/wikicache.sqlite")) as db, db:
                db.execute("DELETE FROM objectcache WHERE keyname LIKE '%MWSession%'")

        with (
            backend(command, port, folder, env=env) as answer,
            front(
                answer,
                denial=b"<title>Login required",
                session_requests=session_requests,
                end_sessions=end_sessions,
            ) as app,
        ):
            pages = f"{app.url}/index.php/"
            app.seed = pages + "Main_Page"
            app.wanted = [pages + title.replace(" ", "_") for title in titles(articles)]
            app.login_url = f"{app.url}/index.php?title=Special:UserLogin"
            app.login_fields = {"wpName": USER, "wpPassword": PASSWORD}
            yield app


def _environment(folder):
    return os.environ | {"MW_CONFIG_FILE": str(folder / "settings.php")}


def _built(articles):
    """The installed and filled wiki, which is kept for later runs."""
    scripts = installed(f"{_CODE}/maintenance/install.php", "mediawiki").parent
    version = zlib.crc32((_SETTINGS + _dump(articles)).encode())  # each Python has its own prose
    folder = Path(tempfile.gettempdir(), f"gossamer-mediawiki-{version:x}")
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (folder / "complete").exists():
            return folder
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "cache").mkdir(parents=True)
        options = f"--dbtype sqlite --server http://127.0.0.1 --scriptpath= --pass {PASSWORD}"
        places = ["--dbpath", folder / "data", "--confpath", folder]
        env = _environment(folder)
        run("php", scripts / "install.php", *options.split(), *places, "Wiki", "Owner", env=env)
        (folder / "settings.php").write_text(_SETTINGS)
        run("php", scripts / "createAndPromote.php", USER, PASSWORD, env=env)
        run("php", scripts / "importDump.php", input=_dump(articles), env=env)
        run("php", scripts / "edit.php", "Main Page", input=_main_page(articles), env=env)
        run("php", scripts / "runJobs.php", "--type", "refreshLinks", env=env)
        (folder / "complete").touch()
    return folder


def _main_page(articles):
    listed = [*titles(articles)[:5], *(f":Category:{name}" for name in _CATEGORIES)]
    return prose("main") + "\n" + "".join(f"* [[{title}]]\n" for title in listed)


def _dump(articles):
    names = titles(articles)
    pages = {f"Category:{name}": prose(name, 2) for name in _CATEGORIES}
    for number, title in enumerate(names):
        related = [names[(number + 1) % articles], *random.Random(number).choices(names, k=3)]
        pages[title] = (
            f"'''{title}''' is related to [[{related[0]}]]. {prose(title)}\n\n"
            f"== Background ==\n{prose(title + ' background')}\n\n"
            f"== Use ==\n{prose(title + ' use')}\n\n== See also ==\n"
            + "".join(f"* [[{other}]]\n" for other in related[1:])
            + f"[[Category:{_CATEGORIES[number % len(_CATEGORIES)]}]]"
        )
    return (
        '<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11">'
        + "".join(
            f"<page><title>{title}</title><revision><timestamp>2024-01-01T00:00:00Z</timestamp>"
            "<contributor><username>Owner</username></contributor><model>wikitext</model>"
            f"<format>text/x-wiki</format><text>{text}</text></revision></page>"
            for title, text in pages.items()
        )
        + "</mediawiki>"
    )
