"""Sources, decoding and seeking."""
