"""Numbers checkpoints, and decides up to which number readers may look."""
