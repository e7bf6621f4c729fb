"""Fails a CI job if a site has a broken link of its own. It prints them as CSV.

python examples/broken_links.py http://localhost:8000/
"""

import sys
import tempfile

import gossamer

with tempfile.TemporaryDirectory() as folder:
    # No delay, as the site is our own.
    crawl = gossamer.crawl(sys.argv[1:], dir=folder, scope="host", delay=0, per_host=4)
    if not (pages := crawl.status().pages):
        sys.exit("The site could not be read.")
    broken = crawl.export("broken-links").written
print(f"Pages: {pages}. Broken links: {broken}.", file=sys.stderr)
sys.exit(1 if broken else 0)
