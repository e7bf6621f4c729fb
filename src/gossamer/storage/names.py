"""The names of an archive's WARC files."""

import re
import secrets

WARC, ORPHAN = ".warc.gz", ".orphan"

_ENDING = re.compile(r"(?:-p[0-9a-f]{6})?\.warc\.gz$|(?:\.[0-9a-f]{6})?\.orphan$")


def crawl_prefix(crawl_id: str) -> str:
    return f"warc/gossamer-{crawl_id}-"


def lease_prefix(crawl_id: str, lease: int) -> str:
    return f"{crawl_prefix(crawl_id)}{lease:05}-"


def lease_of(crawl_id: str, name: str) -> int | None:
    """The lease whose records a segment, or a file that was made from one, holds."""
    found = re.match(rf"{re.escape(crawl_prefix(crawl_id))}([0-9]{{5,12}})-", name)
    return int(found[1]) if found else None


def is_written_by_a_worker(name: str) -> bool:
    """False for a rewritten segment, an orphan, and a user's file such as an index."""
    return re.search(r"-[0-9]+-[0-9]+\.warc\.gz$", name) is not None


def is_gossamers_warc(name: str) -> bool:
    return name.startswith("warc/gossamer-") and name.endswith(WARC)


def stem_of(name: str) -> str:
    """The part of a name that a segment shares with its rewritten forms and its orphans."""
    return _ENDING.sub("", name)


def rewritten_name(name: str) -> str:
    return f"{stem_of(name)}-p{secrets.token_hex(3)}{WARC}"


def orphan_name(name: str) -> str:
    return f"{stem_of(name)}.{secrets.token_hex(3)}{ORPHAN}"
