"""Reference, distorted and their difference, side by side."""

import io
import textwrap

import attrs
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from vmaf_host import Context
from vmaf_host import Image as ReplyImage
from vmaf_host_media.api import Box, Samples
from vmaf_host_scoring.render.damage import error_map, worst_region
from vmaf_host_scoring.render.screen import Pixels
from vmaf_host_scoring.render.stills import StillPair, stills
from vmaf_host_scoring.reports.report import Report

FULL_SCALE_ERROR = 32
"""An error of this many levels of 255 gets the last colour of the palette."""
_SIZES = (
    (512, 512), (384, 384), (384, 192), (320, 160), (256, 128), (224, 112), (208, 96), (192, 96),
    (176, 80), (160, 80), (144, 80), (128, 64), (96, 64), (64, 48), (48, 32),
)  # fmt: skip
"""Each size is the width of a crop, and that of the whole frame above it."""
_WEBP_GAIN = 2
"""Lossless WebP is seldom more than this many times smaller than PNG."""
_GAP, _LABEL, _LETTER = 6, 22, 7
_BACKGROUND = 32, 32, 36
_HEAT = ((0, 0, 0), (70, 15, 110), (190, 55, 80), (250, 150, 10), (255, 255, 220))
HEAT_PALETTE = np.column_stack(
    [np.interp(range(256), np.linspace(0, 255, len(each)), each) for each in np.transpose(_HEAT)]
).astype(np.uint8)
"""The palette has an RGB colour for each value of `heat_levels`."""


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
    panels = _pictures(pair, errors)
    if pair.has_reference:
        title += f"; white error is {FULL_SCALE_ERROR}+ levels"
        title += "; HDR, tone-mapped" if pair.is_hdr else ""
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


def make_panels(pair: StillPair, budget: int) -> dict[str, ReplyImage]:
    """Return a sheet's columns as pictures with no lettering, which a page can lay out itself."""
    errors = error_map(pair.reference.planes, pair.distorted.planes)
    pictures = _pictures(pair, errors)
    for width, overview in (each for each in _SIZES if each[0] ** 2 <= budget):
        # A crop of nearly all of a small frame would be no close-up.
        zoom = 2 if errors.shape[1] < 1.5 * width else 1
        side = min(width, errors.shape[1]) // zoom or 1
        crop, panels = worst_region(errors, side, max(1, side * 9 // 16)), {}
        for name, picture in pictures.items():
            small = _overview(picture, crop, overview, pair.pixel_aspect)
            close = ImageOps.scale(picture.crop(_corners(crop)), zoom, Image.Resampling.NEAREST)
            size = max(small.width, close.width), small.height + _GAP + close.height
            canvas = Image.new("RGB", size, _BACKGROUND)
            canvas.paste(small)
            canvas.paste(close, (0, small.height + _GAP))
            data = encoded(canvas, "WEBP", lossless=True, quality=25, method=2)
            panels[name] = ReplyImage(data, "image/webp")
        if sum(len(each.data) for each in panels.values()) <= budget:
            break
    return panels


def panels_of(report: Report, row: int, budget: int, context: Context) -> dict[str, ReplyImage]:
    """Return the pictures of one row of a report, for the macro `panels` of `parts.html`."""
    (pair,) = stills(report, [row], context)
    return make_panels(pair, budget)


def _pictures(pair: StillPair, errors: Samples) -> dict[str, Image.Image]:
    if not pair.has_reference:
        return {"distorted": pair.distorted.picture}
    # Sixteen steps read as well as 256, and take half the bytes.
    heat = Image.fromarray(HEAT_PALETTE[heat_levels(errors) // 16 * 17])
    return {"reference": pair.reference.picture, "distorted": pair.distorted.picture, "error": heat}


def encoded(picture: Image.Image, kind: str = "PNG", **options: int) -> bytes:
    """Return a PIL image's bytes in a format."""
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def heat_levels(errors: Samples) -> Pixels:
    """Return an error map as indexes into HEAT_PALETTE."""
    return (np.sqrt(errors) * (255 / FULL_SCALE_ERROR)).clip(0, 255).astype(np.uint8)


def _compose(
    panels: dict[str, Image.Image],
    title: str,
    crop: Box,
    widths: tuple[int, int],
    pixel_aspect: float,
) -> Image.Image:
    width, of_overview = widths
    smalls = [_overview(each, crop, of_overview, pixel_aspect) for each in panels.values()]
    across = len(panels) * (width + _GAP) + _GAP
    lines = textwrap.wrap(title, across // _LETTER)
    top = (len(lines) + 1) * _LABEL
    crops_top = top + smalls[0].height + _LABEL
    canvas = Image.new("RGB", (across, crops_top + crop.height + _GAP), _BACKGROUND)
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(14)
    for index, line in enumerate(lines):
        draw.text((_GAP, 3 + index * _LABEL), line, "white", font)
    place = f"1:1 at x={crop.x}, y={crop.y}"
    draw.text((_GAP, crops_top - _LABEL + 3), place, (0, 255, 255), font)
    for index, (label, panel) in enumerate(panels.items()):
        left = _GAP + index * (width + _GAP)
        canvas.paste(smalls[index], (left, top))
        canvas.paste(panel.crop(_corners(crop)), (left, crops_top))
        draw.text((left, top - _LABEL + 3), label, "white", font)
    return canvas


def _overview(picture: Image.Image, crop: Box, side: int, pixel_aspect: float) -> Image.Image:
    """Return a whole frame in its true shape, no longer than `side`, with the crop outlined."""
    shrink = min(side / (picture.width * pixel_aspect), side / picture.height)
    lengths = picture.width * pixel_aspect, picture.height
    width, height = (max(1, round(each * shrink)) for each in lengths)
    small = picture.resize((width, height), Image.Resampling.LANCZOS)
    left, top, right, bottom = (
        each * small.size[n % 2] / picture.size[n % 2] for n, each in enumerate(_corners(crop))
    )
    box = left, top, max(left, right - 1), max(top, bottom - 1)
    ImageDraw.Draw(small).rectangle(box, outline=(0, 255, 255))
    return small


def _corners(box: Box) -> tuple[int, int, int, int]:
    return box.x, box.y, box.x + box.width, box.y + box.height
