"""The HTTP/2 transport."""
