"""The facts of an encode that need no master, and rules about them."""
