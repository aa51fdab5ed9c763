"""The editing tools, which take arguments and return replies."""
