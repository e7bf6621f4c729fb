"""The Python API. crawling.py and handle.py are public, and the commands call the same code."""
