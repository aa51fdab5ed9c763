"""Turning the evidence of a comparison into warnings."""
