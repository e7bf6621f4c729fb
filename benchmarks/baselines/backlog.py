"""Balances the number of waiting URLs: no prediction, and no regard for capacity."""

from gossamer.frontier.site import Site
from gossamer.placement.loads import Load

Site.unseen = lambda self: 0
Load.seconds_for = lambda self, pages, work: pages / 100
