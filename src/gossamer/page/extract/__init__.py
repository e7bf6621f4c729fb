"""Main text, Markdown and metadata, as pure functions of a stored page."""
