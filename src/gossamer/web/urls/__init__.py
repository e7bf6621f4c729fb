"""URLs, their keys, and the sites and addresses that they belong to."""
