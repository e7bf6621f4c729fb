"""Read-only queries for commands, the dashboard and SQL."""
