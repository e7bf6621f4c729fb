"""Judges how a crawl ended, and why pages are missing from it."""
