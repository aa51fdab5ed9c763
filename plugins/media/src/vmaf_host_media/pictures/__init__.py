"""Decoding pictures, and all that a video states of them."""
