"""Engines start workers, and replace those that die."""
