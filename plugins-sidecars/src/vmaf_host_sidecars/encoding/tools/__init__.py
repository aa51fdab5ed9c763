"""The tools that make encodes."""
