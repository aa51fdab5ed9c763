"""From a plan to a clip, and the faults found on the way."""
