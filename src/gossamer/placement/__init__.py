"""Who crawls which site. All is pure; docs/placement.md explains the methods."""
