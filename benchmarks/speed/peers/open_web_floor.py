"""What no crawler of the open web can avoid: look-ups, handshakes, inflating and scanning.

It knows each site's ten stories, and stores nothing.
"""

import http.client
import ssl
import sys
from pathlib import Path
from urllib.parse import urlsplit

import deflate

from gossamer.page.html.summary import read_page

context = ssl.create_default_context()
for seed in Path(sys.argv[1]).read_text().split():
    connection = http.client.HTTPSConnection(urlsplit(seed).netloc, context=context)
    for story in range(10):
        connection.request("GET", f"/story/{story}.html", headers={"Accept-Encoding": "gzip"})
        read_page(bytes(deflate.gzip_decompress(connection.getresponse().read())), None)
    connection.close()
