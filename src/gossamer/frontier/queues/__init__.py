"""Each host's queue of URLs, their order, and the limits on how many pages are fetched."""
