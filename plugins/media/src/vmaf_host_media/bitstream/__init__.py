"""How a video is coded and stored, from its headers and packets alone."""
