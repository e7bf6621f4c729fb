"""What a crawl knows of every site and URL. All SQL for the table lives here."""
