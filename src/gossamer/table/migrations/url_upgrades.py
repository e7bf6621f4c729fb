"""The parts of the upgrade to format 3 that correct what format 2 guessed about URLs."""

import re
from collections import defaultdict

import msgspec

from gossamer.table.database import Database
from gossamer.table.layout.row_history import with_old_rows
from gossamer.web.urls.keys import key_of
from gossamer.web.urls.session_ids import suspects_in, without_suspects

_SEED, _COUNTED, _REPARSE = 1, 32, 8192
_PAGE, _SITEMAP = 0, 2
_URLS = "urls u JOIN hosts h ON h.site = u.site AND h.number = u.host"
_LONG_VALUES = [f"%{end}={'_' * 24}%" for end in ("s", "id", "session")]
_PAGES_OF_A_SESSION = 3
_NAMED_AS_LIST = re.compile(r"site[-_]?map|\.(?:xml|rss|atom|gz)(?:\?|$)", re.I)


def restore_ids_to_keys(db: Database) -> None:
    """Format 2 left every long hexadecimal `?session=` or `?sid=` out of a URL's key."""
    db.run("UPDATE meta SET value = ? WHERE name = 'key_version'", msgspec.msgpack.encode(2))
    sessions: dict[int, set[str]] = {}
    for site in db.column(
        f"SELECT DISTINCT site FROM urls WHERE {_may_have_id('path')}", *_LONG_VALUES
    ):
        rows = db.rows(
            f"SELECT u.key, h.origin || u.path, u.flags, u.hops FROM {_URLS}"
            f" WHERE u.site = ? AND {_may_have_id('u.path')}",
            *(site, *_LONG_VALUES),
        )
        sessions[site] = names = _session_names(db, site, [row[1] for row in rows])
        keys = {
            key: key_of(url)
            for key, url, flags, hops in rows
            if key != key_of(url) and ((flags & _SEED and not hops) or not _has_any(url, names))
        }
        if keys:
            _change_keys(db, site, keys)
            # Links that were taken for one URL are found again in the stored pages.
            sql = (
                f"UPDATE urls SET flags = flags | {_REPARSE} WHERE site = ? AND version IS NOT NULL"
            )
            db.run(sql, site)
    for table in (*with_old_rows(db, "seeds"), *with_old_rows(db, "refusals")):
        sql = f"SELECT DISTINCT site, key, url FROM {table} WHERE {_may_have_id('url')}"
        for site, key, url in db.rows(sql, *_LONG_VALUES):
            if "seeds" in table or not _has_any(url, sessions.get(site, set())):
                sql = f"UPDATE {table} SET key = ? WHERE site = ? AND key = ? AND url = ?"
                db.run(sql, key_of(url), site, key, url)
    for table in with_old_rows(db, "inbox"):
        for site, batch in db.rows(f"SELECT DISTINCT site, id FROM {table}"):
            _change_keys_in_batch(db, table, site, batch, sessions.get(site, set()))


def _may_have_id(column: str) -> str:
    return "(" + " OR ".join([f"lower({column}) LIKE ?"] * len(_LONG_VALUES)) + ")"


def _has_any(url: str, names: set[str]) -> bool:
    return any(parameter.partition("=")[0] in names for parameter in suspects_in(url))


def _session_names(db: Database, site: int, urls: list[str]) -> set[str]:
    """The parameters that have held a cookie's value, or one value on several pages."""
    saved = db.value("SELECT saved_state FROM sites WHERE id = ?", site)
    cookies = {c[1] for c in msgspec.msgpack.decode(saved).get("cookies", ())} if saved else set()
    pages_with = defaultdict(set)
    for url in urls:
        for parameter in suspects_in(url):
            pages_with[parameter.partition("=")].add(without_suspects(url))
    return {
        name
        for (name, _, value), pages in pages_with.items()
        if value in cookies or len(pages) >= _PAGES_OF_A_SESSION
    }


def _change_keys(db: Database, site: int, keys: dict[int, int]) -> None:
    """Each table is read once, as most have no index on these columns."""
    db.run(
        "CREATE TABLE new_keys (was {int} PRIMARY KEY, becomes {int} NOT NULL)".format_map(db.types)
    )
    db.insert("new_keys (was, becomes)", list(keys.items()))
    urls = with_old_rows(db, "urls")
    places = [(table, "key", "site = ?") for table in (*urls, "captures", "changes", "crash_urls")]
    places += [(table, "parent", "site = ? AND parent_site IS NULL") for table in urls]
    for table, column, of_site in places:
        db.run(
            f"UPDATE {table} SET {column} = (SELECT becomes FROM new_keys WHERE was = {table}.{column})"
            f" WHERE {of_site} AND {column} IN (SELECT was FROM new_keys)",
            site,
        )
    db.run("DROP TABLE new_keys")


def _change_keys_in_batch(db: Database, table: str, site: int, batch: int, names: set[str]) -> None:
    where = "WHERE site = ? AND id = ?"
    links = msgspec.msgpack.decode(db.value(f"SELECT links FROM {table} {where}", site, batch))
    changed = [link for link in links if suspects_in(link[0]) and not _has_any(link[0], names)]
    for link in changed:
        link[1] = key_of(link[0])
    if changed:
        db.run(f"UPDATE {table} SET links = ? {where}", msgspec.msgpack.encode(links), site, batch)


def restore_text_seeds(db: Database) -> None:
    """Format 2 took a text seed for a sitemap if any line began with a URL.

    The table cannot tell which were only lists of URLs, so all become pages unless named as one.
    """
    is_text = "site = u.site AND key = u.key AND mime = 'text/plain' AND status = 200"
    for site, key, path, flags in db.rows(
        f"SELECT site, key, path, flags FROM urls u WHERE kind = {_SITEMAP} AND (flags & {_SEED}) > 0"
        f" AND EXISTS (SELECT 1 FROM captures WHERE {is_text})"
    ):
        if _NAMED_AS_LIST.search(path):
            continue
        where = "WHERE site = ? AND key = ?"
        for table in (*with_old_rows(db, "urls"), "captures"):
            db.run(f"UPDATE {table} SET kind = {_PAGE} {where} AND kind = {_SITEMAP}", site, key)
        if not flags & _COUNTED:
            db.run(f"UPDATE urls SET flags = flags | {_COUNTED} {where}", site, key)
            db.run("UPDATE sites SET pages = pages + 1 WHERE id = ?", site)
            # The limits on pages read only the first shard's count.
            db.shards.first.run("UPDATE crawl SET pages = pages + 1")
