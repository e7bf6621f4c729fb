"""Runs a page's scripts in a browser, whose every request the caller answers."""
