"""What users hand to a crawl: seed lists, settings files and credentials."""
