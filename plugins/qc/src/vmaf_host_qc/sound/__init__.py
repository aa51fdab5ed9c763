"""Loudness, silence, and sync with the picture."""
