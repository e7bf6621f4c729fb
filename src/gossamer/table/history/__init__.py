"""Captures over time: versions, snapshots, the change feed and pruning."""
