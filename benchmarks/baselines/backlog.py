"""Balances the number of waiting URLs: no prediction, and no regard for capacity."""

from gossamer.frontier.site_stats import SiteStats
from gossamer.placement.loads import Load

SiteStats.unseen_urls = lambda self, max_pages: 0
Load.seconds_for = lambda self, pages, work: pages / 100
