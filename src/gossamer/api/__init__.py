"""The Python API. crawling.py and handle.py are its face, and the commands call the same code."""
