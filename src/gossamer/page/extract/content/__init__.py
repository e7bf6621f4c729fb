"""Finds a page's main content, and writes it as text and as Markdown."""
