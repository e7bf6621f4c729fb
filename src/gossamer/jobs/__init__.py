"""Checkpointed map jobs over the archive, and the SQL and exports that stand on them."""
