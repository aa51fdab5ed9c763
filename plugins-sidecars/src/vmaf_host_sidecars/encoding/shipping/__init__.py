"""Turning encoded video into a finished file, with all else that the source had."""
