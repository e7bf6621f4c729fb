"""WARC records, and the segments that hold them."""
