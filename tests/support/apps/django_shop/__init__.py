"""A small shop with facets, a cart, private pages and Django's admin."""
