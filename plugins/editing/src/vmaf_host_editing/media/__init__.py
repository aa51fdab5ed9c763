"""Pictures and sound as streams that are read once, a little at a time."""
