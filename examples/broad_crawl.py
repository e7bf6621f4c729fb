"""A few pages from each domain of a list, into Parquet. Run it again to resume.

python examples/broad_crawl.py domains.csv
"""

import sys
from pathlib import Path

import gossamer

crawl = gossamer.crawl(
    Path(sys.argv[1]), dir="broad", scope="domain", max_pages_per_site=5, connections=1000
)
print(crawl.sql("select language, count(*) as pages from pages group by all order by 2 desc"))
print(
    "Wrote",
    crawl.export("parquet", "pages.parquet", distinct=True).written,
    "pages to pages.parquet",
)
