"""How a crawl stands, how it ended, and why a page is missing."""
