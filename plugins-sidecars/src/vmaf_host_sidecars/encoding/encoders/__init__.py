"""What the encoders are, and what runs them."""
