"""Encoding, and the search for a CRF."""
