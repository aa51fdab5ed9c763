"""Lossless files with nothing but pixels, so that no browser finds a colour tag to act on."""

from PIL import Image

from vmaf_host_scoring.display import HEAT_PALETTE, Pixels, encoded


def small_png(pixels: Pixels) -> bytes:
    return encoded(_image(pixels), compress_level=1)


def smallest(pixels: Pixels) -> bytes:
    """Encode pixels as lossless WebP, which is slow to write, and a quarter smaller than PNG."""
    return encoded(_image(pixels), "WEBP", lossless=True, method=2, quality=25)


def _image(pixels: Pixels) -> Image.Image:
    picture = Image.fromarray(pixels)
    if pixels.ndim == 2:
        picture.putpalette(HEAT_PALETTE.tobytes())
    return picture
