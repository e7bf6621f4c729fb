"""`check --repair`: brings the table in line with what the archive really holds."""
