"""Crawlee's usual way to crawl with a browser, storing nothing: crawlee_render.py URL MOST_PAGES BROWSER"""

import asyncio
import sys

from crawlee import ConcurrencySettings
from crawlee.crawlers import PlaywrightCrawler
from crawlee.storage_clients import MemoryStorageClient


async def main():
    crawler = PlaywrightCrawler(
        storage_client=MemoryStorageClient(),
        browser_launch_options={"executable_path": sys.argv[3], "chromium_sandbox": False},
        concurrency_settings=ConcurrencySettings(min_concurrency=4, desired_concurrency=4),
        configure_logging=False,
        max_request_retries=0,
        max_requests_per_crawl=int(sys.argv[2]),
    )

    @crawler.router.default_handler
    async def follow(context):
        await context.page.wait_for_selector("article")  # it knows the site, and waits no longer
        await context.page.content()
        await context.enqueue_links()

    await crawler.run([sys.argv[1]])


asyncio.run(main())
