"""The facts of each encoder, and the builds of FFmpeg that run them."""
