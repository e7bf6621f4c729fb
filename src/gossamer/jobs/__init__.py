"""Checkpointed map jobs over the archive, and the SQL views and exports built on them."""
