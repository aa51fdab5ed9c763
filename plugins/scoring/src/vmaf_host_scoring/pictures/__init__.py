"""Seeing what a score is about."""
