"""A live page about a crawl, its JSON routes, and Prometheus metrics."""
