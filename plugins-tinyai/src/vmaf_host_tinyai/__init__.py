"""The tiny-AI pack. It has no public names; other packs reach it through their hooks."""
