"""The rules that decide whether a URL is fetched: scope, robots.txt, traps and limits."""
