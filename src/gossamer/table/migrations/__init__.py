"""The steps that upgrade a stored crawl from each released format. A released step never changes."""
