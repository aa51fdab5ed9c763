"""Judging models against viewers' scores."""
