"""Drops from `pages` the blocks that a site repeats on most pages of a kind.

Pages are grouped in three ways: by host, by host and template, and by those and their folder. A
sample of each group decides. It is chosen by hashes, so the order of the crawl does not matter.
"""

from typing import Any

import pyarrow as pa
from xxhash import xxh32_intdigest

from gossamer.extract.content.repeats import KeyedBlock, keyed_blocks
from gossamer.extract.page import Page

_TYPES = {int: pa.uint32(), bool: pa.bool_()}
_BLOCK = pa.struct([(name, _TYPES[kind]) for name, kind in KeyedBlock.__annotations__.items()])
TEMPLATE_COLUMNS = (
    ("template", pa.uint32()),  # a hash of the elements around the content, and of the language
    ("subject", pa.uint32()),  # a hash of the title and the first heading
    ("blocks", pa.list_(_BLOCK)),
)

_SAMPLE = 40
_FEWEST_PAGES = (4, 4, 6)  # for each way of grouping
_SHARE, _SHARE_IF_SHORT = 0.7, 0.9

# Pages with one subject, such as a page's revisions and aliases, count once.
REPEATED_BLOCKS = f"""
    WITH grouped AS MATERIALIZED (
        SELECT capture, hash(url) AS address, subject,
            [hash(origin), hash(origin, template), hash(origin, template, folder)] AS groups
        FROM (SELECT capture, c.url, subject, template, split_part(c.url, '/', 3) AS origin,
                regexp_extract(c.url, '^[^?#]*/([^/?#]*/)?') AS path,
                regexp_replace(path, '[^/]*/$', '') AS parent,
                CASE WHEN c.url = path THEN parent ELSE path END AS folder
            FROM _current c JOIN _of_pages USING (capture) WHERE template NOTNULL)),
    subjects AS (
        SELECT groups[way] AS "group", way, subject, arg_min(capture, address) AS capture
        FROM grouped, range(1, 4) ways(way) GROUP BY ALL),
    samples AS MATERIALIZED (
        SELECT "group", way, arg_min(capture, hash(subject), {_SAMPLE}) AS captures FROM subjects
        GROUP BY "group", way HAVING count(*) >= {list(_FEWEST_PAGES)}[way]),
    sampled AS (
        SELECT "group", way, pages, capture, unnest(blocks) AS block FROM _of_pages
        JOIN (SELECT "group", way, len(captures) AS pages, unnest(captures) AS capture FROM samples)
        USING (capture)),
    repeated AS MATERIALIZED (
        SELECT "group", list(key) AS keys FROM (
            SELECT "group", block.key FROM sampled
            -- A paragraph that only one folder repeats, such as a warning, is part of its content.
            WHERE block.key <> 0 AND NOT (way = 3 AND block.is_prose) GROUP BY 1, 2, pages
            HAVING count(DISTINCT capture) >= greatest({min(_FEWEST_PAGES)},
                pages * CASE WHEN bool_and(block.is_short) THEN {_SHARE_IF_SHORT} ELSE {_SHARE} END))
        GROUP BY 1),
    affected AS (
        SELECT capture, list_concat(a.keys, b.keys, c.keys) AS keys FROM grouped
        LEFT JOIN repeated a ON a.group = groups[1] LEFT JOIN repeated b ON b.group = groups[2]
        LEFT JOIN repeated c ON c.group = groups[3] WHERE coalesce(a.group, b.group, c.group) NOTNULL),
    marked AS (
        SELECT capture, blocks, list_filter(blocks, lambda b: list_contains(keys, b.key)) AS dropped
        FROM _of_pages JOIN affected USING (capture))
    SELECT capture, dropped FROM marked
    -- A page stays whole if it would be left with nothing but headings.
    WHERE len(dropped) > 0 AND len(list_filter(dropped, lambda b: NOT b.is_label))
        < len(list_filter(blocks, lambda b: NOT b.is_label))"""


def template_values(page: Page) -> dict[str, Any]:
    """The values of a page's TEMPLATE_COLUMNS."""
    if not page._is_html:
        return {name: None for name, _ in TEMPLATE_COLUMNS}
    blocks = page._blocks
    heading = next((block for block in blocks.markdowns if block[:1] == "#"), "")
    # Pages without a heading often share a title, such as the site's name.
    subject = f"{page.title}\n{heading or page.text}".encode(errors="ignore")
    return {
        "template": blocks.template,
        "subject": xxh32_intdigest(subject),
        "blocks": keyed_blocks(blocks),
    }


def without_repeats(column: str) -> str:
    """SQL for `text` or `markdown` less the blocks in the list `dropped`."""
    start = f"coalesce(dropped[n - 1].{column}_end * (n > 1)::INT, 0) + 1"
    end = f"coalesce(dropped[n].{column}_start::BIGINT, -1)"
    kept = f"list_transform(range(1, len(dropped) + 2), lambda n: {column}[{start}:{end}])"
    cut = f"nullif(rtrim(array_to_string({kept}, ''), chr(10)), '')"
    return f"CASE WHEN dropped IS NULL THEN {column} ELSE {cut} END AS {column}"
