"""`check-links`: a temporary crawl, and what it shows about each link."""
