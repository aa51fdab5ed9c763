"""Tuning every video of a folder, so that the output mirrors the input."""
