"""The two databases, the schema and its migrations."""
