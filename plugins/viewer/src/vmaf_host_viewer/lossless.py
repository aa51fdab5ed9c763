"""Lossless files with nothing but pixels, so that no browser finds a colour tag to act on."""

from PIL import Image

from vmaf_host_scoring.display import Pixels, encoded


def small_png(pixels: Pixels) -> bytes:
    return encoded(Image.fromarray(pixels), compress_level=1)


def smallest(pixels: Pixels) -> bytes:
    """Encode pixels as lossless WebP, which is slow to write, and a quarter smaller than PNG."""
    return encoded(Image.fromarray(pixels), "WEBP", lossless=True, method=2, quality=25)
