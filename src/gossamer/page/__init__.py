"""What a page says: `html/` reads it for the crawl, and `page/extract/` for its readers."""
