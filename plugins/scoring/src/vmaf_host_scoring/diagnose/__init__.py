"""From evidence to warnings."""
