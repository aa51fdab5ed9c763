"""The building of a clip from a plan, and the faults found on the way."""
