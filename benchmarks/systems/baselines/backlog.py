"""Balances the number of waiting URLs: no prediction, and no regard for capacity."""

from unittest.mock import patch

patch("gossamer.frontier.site_stats.SiteStats.unseen_urls", lambda self, max_pages: 0).start()
patch("gossamer.placement.loads.Load.seconds_for", lambda self, pages, work: pages / 100).start()
