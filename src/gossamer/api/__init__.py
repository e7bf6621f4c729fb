"""What the commands do, as functions that return records and print nothing."""
