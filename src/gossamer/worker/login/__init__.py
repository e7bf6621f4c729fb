"""Logs in with a form, notices when a session ends, and finds out why."""
