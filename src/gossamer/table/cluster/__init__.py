"""How workers share a crawl: leases, heartbeats, site moves and IP locks."""
