"""From encoded video to a finished file, with all else that the source had."""
