"""Plans, chunks, and what executes them."""
