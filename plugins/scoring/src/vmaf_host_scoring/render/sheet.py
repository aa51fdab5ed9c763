"""Reference, distorted and their difference, side by side."""

import io

import attrs
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vmaf_host import Image as ReplyImage
from vmaf_host_media.api import Box, Samples
from vmaf_host_scoring.render.damage import error_map, worst_region
from vmaf_host_scoring.render.screen import Pixels
from vmaf_host_scoring.render.stills import StillPair

FULL_SCALE_ERROR = 32
REPLY_BYTES = 630_000
_PANEL_WIDTHS = (512, 448, 384, 320, 256)
_GAP, _LABEL = 6, 22
_HEAT = ((0, 0, 0), (70, 15, 110), (190, 55, 80), (250, 150, 10), (255, 255, 220))
HEAT_PALETTE = np.column_stack(
    [np.interp(range(256), np.linspace(0, 255, len(each)), each) for each in np.transpose(_HEAT)]
).astype(np.uint8)


@attrs.frozen
class Sheet:
    """The picture of a pair's panels, and the area that it shows at 1:1."""

    image: ReplyImage
    crop: Box


def make_sheet(pair: StillPair, title: str, budget: int = REPLY_BYTES) -> Sheet:
    """Draw a pair's sheet within `budget` bytes.

    The sheet is lossless if any size fits, since compression would add artefacts of its own.
    """
    errors = error_map(pair.reference.planes, pair.distorted.planes)
    panels = {f"distorted: {title}": pair.distorted.picture}
    if pair.has_reference:
        legend = f"error (white is {FULL_SCALE_ERROR}+ levels)"
        heading = "reference (HDR, tone-mapped)" if pair.is_hdr else "reference"
        panels = {
            heading: pair.reference.picture,
            **panels,
            legend: Image.fromarray(HEAT_PALETTE[heat_levels(errors)]),
        }
    widths = _PANEL_WIDTHS if budget > REPLY_BYTES // 3 else _PANEL_WIDTHS[2:3]
    for width in widths:
        crop = worst_region(errors, width, width * 9 // 16)
        canvas = _compose(panels, crop, width, pair.pixel_aspect)
        if len(data := encoded(canvas)) <= budget:
            return Sheet(ReplyImage(data), crop)
    for width, quality in (
        (384, 95),
        (384, 88),
        (320, 85),
        (256, 80),
        (192, 70),
        (128, 60),
        (96, 30),
    ):
        crop = worst_region(errors, width, width * 9 // 16)
        canvas = _compose(panels, crop, width, pair.pixel_aspect)
        if len(data := encoded(canvas, "JPEG", quality=quality, subsampling=0)) <= budget:
            break
    return Sheet(ReplyImage(data, "image/jpeg"), crop)


def encoded(picture: Image.Image, kind: str = "PNG", **options: int) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def heat_levels(errors: Samples) -> Pixels:
    return (np.sqrt(errors) * (255 / FULL_SCALE_ERROR)).clip(0, 255).astype(np.uint8)


def _compose(
    panels: dict[str, Image.Image], crop: Box, width: int, pixel_aspect: float
) -> Image.Image:
    full_width, full_height = size = next(iter(panels.values())).size
    shrink = min(width / (full_width * pixel_aspect), width / full_height)
    overview = (
        max(1, round(full_width * pixel_aspect * shrink)),
        max(1, round(full_height * shrink)),
    )
    crops_top = 2 * _LABEL + overview[1]
    across = len(panels) * (width + _GAP) + _GAP
    canvas = Image.new("RGB", (across, crops_top + crop.height + _GAP), (32, 32, 36))
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(14)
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
        canvas.paste(small, (left, _LABEL))
        canvas.paste(panel.crop(corners), (left, crops_top))
        draw.text((left, 3), label, "white", font)
        draw.text(
            (left, crops_top - _LABEL + 3), f"1:1 at x={crop.x}, y={crop.y}", (0, 255, 255), font
        )
    return canvas
