"""Scrapy's usual way to crawl whole sites, storing nothing: scrapy_crawl.py SEEDS MOST_PAGES"""

import sys
from pathlib import Path
from urllib.parse import urlsplit

from scrapy.crawler import CrawlerProcess
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

SEEDS = Path(sys.argv[1]).read_text().split()


class Whole(CrawlSpider):
    name = "whole"
    start_urls = SEEDS
    allowed_domains = [urlsplit(seed).hostname for seed in SEEDS]
    rules = [Rule(LinkExtractor(), follow=True)]


process = CrawlerProcess(
    {
        "LOG_ENABLED": False,
        "ROBOTSTXT_OBEY": True,
        "TELNETCONSOLE_ENABLED": False,
        "CLOSESPIDER_PAGECOUNT": int(sys.argv[2]),
    }
)
process.crawl(Whole)
process.start()
