"""Decoding sound."""
