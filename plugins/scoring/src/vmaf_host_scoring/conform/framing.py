"""Choosing the part of each picture that is compared, and the size that it is compared at."""

import re

import attrs

from vmaf_host import ToolError
from vmaf_host_media.api import (
    Box,
    Video,
    View,
    cropped_view,
    find_picture,
)
from vmaf_host_scoring.arguments import ConformOptions

_ROTATIONS = {0: (), 90: ("transpose=clock",), 180: ("hflip", "vflip"), 270: ("transpose=cclock",)}
_SHAPE_TOLERANCE = 0.015
_SAME_AREA = "Both must show the same area; vmaf_score_encoded can cut, turn or stretch them."


@attrs.frozen
class Framing:
    """The views of the reference and the encode, and the size that they are compared at."""

    reference: View
    distorted: View
    size: tuple[int, int]
    stretched: bool = False
    """The encode is stretched if the shapes differ but a file does not state its pixels' shape."""


def choose_framing(reference: Video, distorted: Video, options: ConformOptions) -> Framing:
    turn = distorted.info.orientation if options.rotate is None else _ROTATIONS[options.rotate]
    first = cropped_view(View(reference, reference.info.orientation), options.reference_crop)
    second = cropped_view(View(distorted, turn), options.crop)
    if "auto" in (options.crop, options.reference_crop) and not _agree(first, second):
        first, second = _without_bars(first, second) or (first, second)
    if options.scale_to not in (None, "reference", "distorted"):
        return Framing(first, second, _parse_size(str(options.scale_to)))
    size = (second if options.scale_to == "distorted" else first).size
    if options.scale_to or _agree(first, second):
        return Framing(first, second, size)
    mismatch = f"The reference is {first} and the distorted video {second}"
    if fixed := _without_bars(first, second):
        crops = zip(("reference_crop", "crop"), fixed, (first, second), strict=True)
        cure = " and ".join(f'{name}: "{new.crop}"' for name, new, old in crops if new != old)
        raise ToolError(
            "shape_mismatch",
            f"{mismatch}, with black bars",
            _SAME_AREA,
            {"reference_crop": f"Pass {cure}.", "crop": 'crop: "auto" removes the bars.'},
        )
    is_sideways = abs(first.shape * second.shape - 1) < _SHAPE_TOLERANCE
    if is_sideways or (reference.info.pixel_aspect and distorted.info.pixel_aspect):
        raise shape_mismatch(mismatch, is_sideways)
    return Framing(first, second, size, stretched=True)


def shape_mismatch(message: str, is_sideways: bool = False) -> ToolError:
    advice = {"rotate": "One is turned on its side: pass rotate: 90 or 270."} if is_sideways else {}
    advice |= {
        "crop": "`crop` cuts the encode to W:H:X:Y.",
        "reference_crop": "reference_crop cuts the reference.",
        "scale_to": 'Pass scale_to: "reference" if the encode is the whole picture, stretched.',
    }
    return ToolError("shape_mismatch", message, _SAME_AREA, advice)


def _agree(first: View, second: View) -> bool:
    """Return whether one view is the other, scaled.

    Encoders round sizes, and often lose the pixel shape.
    """
    (width, height), (other_width, other_height) = first.size, second.size
    has_one_equal_side = (width == other_width) != (height == other_height)
    aspects = first.video.info.pixel_aspect or 1, second.video.info.pixel_aspect or 1
    if has_one_equal_side and aspects[0] == aspects[1]:
        return False  # 1920x1088 against 1920x1080 is padding, not scaling
    slack = max(_SHAPE_TOLERANCE / 3, 2 / min(width, height, other_width, other_height))
    stored = (width / height) / (other_width / other_height)
    return min(abs(first.shape / second.shape - 1), abs(stored - 1)) <= slack


def _without_bars(first: View, second: View) -> tuple[View, View] | None:
    bare = [
        view if view.crop else _trimmed(view, other)
        for view, other in ((first, second), (second, first))
    ]
    options = ((first, bare[1]), (bare[0], second), (bare[0], bare[1]))
    return next((views for views in options if _agree(*views)), None)


def _trimmed(view: View, other: View) -> View:
    box, whole = find_picture(view), view.whole
    if box == whole:
        return view
    # Bars lie on one axis, and compression blurs their edge: trust the other video's shape.
    share = other.shape / view.shape
    if share > 1:
        height = round(whole.height / share / 2) * 2
        fitted = Box(whole.width, height, 0, _centred(box.y, box.height, height, whole.height))
        is_close = abs(box.height - height) <= 4
    else:
        width = round(whole.width * share / 2) * 2
        fitted = Box(width, whole.height, _centred(box.x, box.width, width, whole.width), 0)
        is_close = abs(box.width - width) <= 4
    return attrs.evolve(view, crop=fitted if is_close else box)


def _centred(start: int, found: int, wanted: int, whole: int) -> int:
    return min(max(0, start + round((found - wanted) / 2)), whole - wanted)


def _parse_size(text: str) -> tuple[int, int]:
    if found := re.fullmatch(r"([1-9]\d{0,4})[x:]([1-9]\d{0,4})", text):
        return int(found[1]), int(found[2])
    raise ToolError(
        "invalid_arguments",
        f"scale_to cannot be {text[:60]!r}",
        'Give "reference", "distorted", or a size such as "1920x1080".',
    )
