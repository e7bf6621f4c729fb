"""One process that leases sites and crawls them. Start reading at loop.py."""
