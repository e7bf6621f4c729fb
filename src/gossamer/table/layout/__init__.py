"""The tables and their columns, and how records are stored in them."""
