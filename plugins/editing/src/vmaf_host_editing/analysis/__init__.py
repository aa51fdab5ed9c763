"""What is known about a source: its scenes, its speech and its captions."""
