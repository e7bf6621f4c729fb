"""What a crawl writes and reads back: seeds, checkpoints, URLs and the inbox."""
