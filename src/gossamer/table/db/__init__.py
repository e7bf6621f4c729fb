"""A connection to SQLite or PostgreSQL, which hides how their dialects differ."""
