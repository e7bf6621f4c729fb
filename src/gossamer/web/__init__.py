"""Pure knowledge of the web: URLs, sites, scope, robots.txt, sitemaps, links and traps."""
