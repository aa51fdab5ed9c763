"""Opening, reading and conforming video."""
