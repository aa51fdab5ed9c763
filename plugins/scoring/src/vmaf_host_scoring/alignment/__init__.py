"""Finding which distorted frame shows which reference frame."""
