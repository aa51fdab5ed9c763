"""What does the measuring."""
