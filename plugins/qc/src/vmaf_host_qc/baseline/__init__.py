"""Baselines: the figures of one build, to which a later build is held."""
