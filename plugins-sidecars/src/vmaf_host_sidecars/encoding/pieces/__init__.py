"""Encoding a video once, in pieces, each steered by what the finished ones have scored."""
