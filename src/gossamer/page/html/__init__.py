"""What the crawl reads from HTML: links, assets, meta tags and a fingerprint."""
