"""`export mirror`: the crawl as files that a browser can open from disk."""
