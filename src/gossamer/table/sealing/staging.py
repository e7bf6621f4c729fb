"""Applies what checkpoints have staged for the rows that they share.

Checkpoints run side by side, so none may wait for a row that another writes. Each stages its
changes to other workers' sites in `site_updates`, and its counts in `series_updates`. Sealing applies
these, and then advances the counters in the crawl's row to the ids up to which all is committed.
Readers stop at those counters, so they miss nothing although ids are not drawn in commit order.

sqlite.py and postgres_functions.py have the two forms.
"""

from gossamer.model.counters import Counters

KEPT_SECONDS = 3600  # of the time series
_COUNTERS = Counters.__struct_fields__  # what the partitions of a split site have added

# Only an update with a name may create its site.
APPLY_SITE_UPDATES = f"""
    INSERT INTO sites (id, name, sort_name, change_seq, checkpoint, ready, seeded, found_by, region,
        standing, linked_by, {", ".join(_COUNTERS)})
    SELECT site, max(name), max(sort_name), {{number}}, {{number}}, max(has_links), max(seeded),
        min(found_by), min(region), sum(standing), sum(linked_by), {", ".join(map("sum({})".format, _COUNTERS))}
    FROM {{updates}} u GROUP BY site
    HAVING max(name) > '' OR (SELECT id FROM sites WHERE id = u.site) IS NOT NULL ORDER BY site
    ON CONFLICT (id) DO UPDATE SET change_seq = excluded.change_seq, checkpoint = excluded.checkpoint,
        standing = sites.standing + excluded.standing, linked_by = sites.linked_by + excluded.linked_by,
        {", ".join(map("{0} = sites.{0} + excluded.{0}".format, _COUNTERS))},
        ready = CASE WHEN excluded.ready = 1 OR (excluded.standing > 0 AND sites.needed_multiplier IS NOT NULL)
            THEN 1 ELSE sites.ready END"""
APPLY_SERIES_UPDATES = """
    INSERT INTO time_series (second, status, captures, bytes)
    SELECT second, status, sum(captures), sum(bytes) FROM {updates} GROUP BY second, status
    ON CONFLICT (second, status) DO UPDATE SET captures = time_series.captures + excluded.captures,
        bytes = time_series.bytes + excluded.bytes"""
TRIM_SERIES = (
    "DELETE FROM time_series WHERE second > 0"
    f" AND second < (SELECT max(second) FROM time_series) - {KEPT_SECONDS}"
)
HAS_UNSEALED_SITES = (
    "EXISTS (SELECT 1 FROM site_updates WHERE checkpoint >= (SELECT checkpoint FROM crawl))"
)
