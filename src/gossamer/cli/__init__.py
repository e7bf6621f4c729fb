"""The command line: parses arguments, calls the operations in api/, prints."""
