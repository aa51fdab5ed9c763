"""Long jobs, on this machine or on a controller."""
