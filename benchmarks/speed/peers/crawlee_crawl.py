"""Crawlee's usual way to crawl whole sites, storing nothing: crawlee_crawl.py SEEDS MOST_PAGES"""

import asyncio
import sys
from pathlib import Path

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.http_clients import ImpitHttpClient
from crawlee.storage_clients import MemoryStorageClient


async def main():
    crawler = ParselCrawler(
        storage_client=MemoryStorageClient(),
        # Its client has no setting for a certificate authority.
        http_client=ImpitHttpClient(verify=False, http3=False),
        concurrency_settings=ConcurrencySettings(min_concurrency=10, desired_concurrency=10),
        configure_logging=False,
        max_request_retries=0,
        max_requests_per_crawl=int(sys.argv[2]),
    )

    @crawler.router.default_handler
    async def follow(context):
        await context.enqueue_links()

    await crawler.run(Path(sys.argv[1]).read_text().split())


asyncio.run(main())
