"""Arguments in, replies out."""
