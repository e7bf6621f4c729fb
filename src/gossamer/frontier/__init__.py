"""What to fetch next. No I/O happens here, and the clock is passed in."""
