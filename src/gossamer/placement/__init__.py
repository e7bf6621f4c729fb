"""Decides which worker crawls which site, in pure code. docs/placement.md explains the methods."""
