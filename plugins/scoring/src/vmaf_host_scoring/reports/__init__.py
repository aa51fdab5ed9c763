"""Scores as replies, files and pictures."""
