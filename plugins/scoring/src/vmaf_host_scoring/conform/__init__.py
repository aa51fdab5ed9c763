"""Bringing two videos to one format."""
