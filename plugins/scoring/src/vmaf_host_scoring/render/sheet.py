"""Reference, distorted and their difference, side by side."""

import io
import textwrap

import attrs
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vmaf_host import Image as ReplyImage
from vmaf_host_media.api import Box, Samples
from vmaf_host_scoring.render.damage import error_map, worst_region
from vmaf_host_scoring.render.screen import Pixels
from vmaf_host_scoring.render.stills import StillPair

FULL_SCALE_ERROR = 32
_SIZES = (
    (512, 512), (384, 384), (384, 192), (320, 160), (256, 128), (224, 112), (208, 96), (192, 96),
    (176, 80), (160, 80), (144, 80), (128, 64), (96, 64), (64, 48), (48, 32),
)  # fmt: skip
"""Each size is the width of a crop, and that of the whole frame above it."""
_WEBP_GAIN = 2
"""Lossless WebP is seldom more than this many times smaller than PNG."""
_GAP, _LABEL, _LETTER = 6, 22, 7
_HEAT = ((0, 0, 0), (70, 15, 110), (190, 55, 80), (250, 150, 10), (255, 255, 220))
HEAT_PALETTE = np.column_stack(
    [np.interp(range(256), np.linspace(0, 255, len(each)), each) for each in np.transpose(_HEAT)]
).astype(np.uint8)


@attrs.frozen
class Sheet:
    """The picture of a pair's panels, and the area that it shows at 1:1."""

    image: ReplyImage
    crop: Box


def make_sheet(pair: StillPair, title: str, budget: int | None = None) -> Sheet:
    """Draw a pair's sheet, as large as fits in `budget` bytes.

    It is always lossless, since compression would add the kind of damage that it is to show.
    """
    errors = error_map(pair.reference.planes, pair.distorted.planes)
    panels = {"distorted": pair.distorted.picture}
    if pair.has_reference:
        title += f"; white error is {FULL_SCALE_ERROR}+ levels"
        title += "; HDR, tone-mapped" if pair.is_hdr else ""
        # Sixteen steps read as well as 256, and take half the bytes.
        heat = Image.fromarray(HEAT_PALETTE[heat_levels(errors) // 16 * 17])
        panels = {"reference": pair.reference.picture, **panels, "error": heat}
    for width, overview in _SIZES:
        crop = worst_region(errors, width, width * 9 // 16)
        canvas = _compose(panels, title, crop, (width, overview), pair.pixel_aspect)
        data = encoded(canvas)
        if budget is None or len(data) <= budget:
            return Sheet(ReplyImage(data), crop)
        if len(data) <= _WEBP_GAIN * budget or (width, overview) == _SIZES[-1]:
            data = encoded(canvas, "WEBP", lossless=True, quality=50, method=3)
            if len(data) <= budget:
                break
    return Sheet(ReplyImage(data, "image/webp"), crop)


def encoded(picture: Image.Image, kind: str = "PNG", **options: int) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def heat_levels(errors: Samples) -> Pixels:
    return (np.sqrt(errors) * (255 / FULL_SCALE_ERROR)).clip(0, 255).astype(np.uint8)


def _compose(
    panels: dict[str, Image.Image],
    title: str,
    crop: Box,
    widths: tuple[int, int],
    pixel_aspect: float,
) -> Image.Image:
    width, of_overview = widths
    full_width, full_height = size = next(iter(panels.values())).size
    shrink = min(of_overview / (full_width * pixel_aspect), of_overview / full_height)
    overview = (
        max(1, round(full_width * pixel_aspect * shrink)),
        max(1, round(full_height * shrink)),
    )
    across = len(panels) * (width + _GAP) + _GAP
    lines = textwrap.wrap(title, across // _LETTER)
    top = (len(lines) + 1) * _LABEL
    crops_top = top + overview[1] + _LABEL
    canvas = Image.new("RGB", (across, crops_top + crop.height + _GAP), (32, 32, 36))
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(14)
    for index, line in enumerate(lines):
        draw.text((_GAP, 3 + index * _LABEL), line, "white", font)
    place = f"1:1 at x={crop.x}, y={crop.y}"
    draw.text((_GAP, crops_top - _LABEL + 3), place, (0, 255, 255), font)
    corners = crop.x, crop.y, crop.x + crop.width, crop.y + crop.height
    outline = [n * overview[i % 2] / size[i % 2] for i, n in enumerate(corners)]
    for index, (label, panel) in enumerate(panels.items()):
        left = _GAP + index * (width + _GAP)
        small = panel.resize(overview, Image.Resampling.LANCZOS)
        ImageDraw.Draw(small).rectangle(
            (
                outline[0],
                outline[1],
                max(outline[0], outline[2] - 1),
                max(outline[1], outline[3] - 1),
            ),
            outline=(0, 255, 255),
        )
        canvas.paste(small, (left, top))
        canvas.paste(panel.crop(corners), (left, crops_top))
        draw.text((left, top - _LABEL + 3), label, "white", font)
    return canvas
