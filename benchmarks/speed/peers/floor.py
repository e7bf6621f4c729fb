"""The least that a Python crawler could do: fetch known pages and hash them. floor.py SEEDS FOLDER"""

import asyncio
import hashlib
import re
import ssl
import sys
from pathlib import Path
from urllib.parse import quote, urlsplit

import uvloop

TLS = ssl.create_default_context()


async def fetch_site(seed, folder):
    url = urlsplit(seed)
    root, reader = folder / url.hostname.rpartition(".")[2], None
    for file in root.rglob("*.html"):
        if reader is None:
            reader, writer = await asyncio.open_connection(
                url.hostname, url.port, ssl=TLS if url.scheme == "https" else None
            )
        path = quote(str(file).removeprefix(str(root)))
        writer.write(f"GET {path} HTTP/1.1\r\nHost: x\r\nAccept-Encoding: gzip\r\n\r\n".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        hashlib.sha1(await reader.readexactly(int(re.search(rb"Length: (\d+)", head)[1]))).digest()
        if b"Connection: close" in head:
            reader = None


async def main():
    seeds = Path(sys.argv[1]).read_text().split()
    await asyncio.gather(*(fetch_site(seed, Path(sys.argv[2])) for seed in seeds))


uvloop.run(main())
