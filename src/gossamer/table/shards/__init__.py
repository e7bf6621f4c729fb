"""A table that spans several PostgreSQL databases: its map, its outboxes, and moves of its rows."""
