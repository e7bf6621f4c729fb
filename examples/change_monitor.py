"""Prints what has changed on some pages since the last run. Run it from cron.

python examples/change_monitor.py https://example.org/prices https://example.org/terms
"""

import sys
from pathlib import Path

import gossamer

crawl = gossamer.crawl(sys.argv[1:], dir="monitor", scope="page", refresh=True)
cursor = Path("monitor/cursor")
for change in crawl.changes(cursor.read_text() if cursor.exists() else None):
    print(change.change, change.url)
    if change.change == "changed":
        print(crawl.diff(change.url))
    cursor.write_text(change.cursor)
