"""Making encodes: encoders, the search for a CRF, finished files and packages."""
