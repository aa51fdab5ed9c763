"""Scenes and edit plans, built on the public names of the host and two packs."""
