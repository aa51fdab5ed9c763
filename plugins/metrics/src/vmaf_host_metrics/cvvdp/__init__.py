"""ColorVideoVDP."""
