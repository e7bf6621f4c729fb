"""The steps of one fetch, in the order in which loop.py calls them."""
