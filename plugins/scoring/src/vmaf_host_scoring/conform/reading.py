"""How a pair's colours are read: by the caller's word, then each file's, then the other's."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import attrs
import numpy as np

from vmaf_host import ToolError
from vmaf_host_media.api import Colour, Conformed, VideoInfo
from vmaf_host_scoring.arguments import ConformOptions

_RANGES = {True: "full", False: "limited"}
_SITING_FRAMES = 4


def with_overrides(info: VideoInfo, options: ConformOptions, side: str) -> VideoInfo:
    overrides = {tag: getattr(options, f"{side}_{tag}") for tag in ("range", "matrix", "primaries")}
    changes: dict[str, Any] = {
        tag: overrides[tag] for tag in ("matrix", "primaries") if overrides[tag]
    }
    if info.rgb and (overrides["range"] or overrides["matrix"]):
        message = f"The {side} video is RGB, so it has no range or matrix to overrule"
        raise ToolError("invalid_arguments", message, "Give those of the other video.")
    if overrides["range"]:
        changes |= {"full_range": overrides["range"] == "full", "range_basis": "caller"}
    if transfer := getattr(options, f"{side}_transfer"):
        changes["transfer"] = transfer
    return attrs.evolve(info, **changes)


def colours_of(reference: VideoInfo, distorted: VideoInfo) -> tuple[Colour, Colour]:
    """Return the colours that the two videos are read in.

    What one does not state is taken to be the other's, so that nothing is converted unasked.
    """
    # An untagged encode of RGB has FFmpeg's default matrix.
    usual = Colour(matrix="bt601") if reference.rgb or distorted.rgb else None
    first = reference.colour(distorted.colour(usual or reference.colour()))
    second = distorted.colour(first)
    if len({reference.dynamic_range, distorted.dynamic_range} - {None}) > 1:
        # HDR against SDR is refused, or else compared as stored.
        second = attrs.evolve(second, primaries=first.primaries, transfer=first.transfer)
    return first, second


def colour_steps(side: Conformed, own: Colour, wanted: Colour) -> Iterator[str]:
    info = side.video.info
    if info.rgb:
        yield f"converted from RGB ({info.pix_fmt}) to YUV with the {wanted.matrix} matrix"
    elif own.matrix != wanted.matrix and not info.grey:
        yield f"converted from the {own.matrix} matrix to {wanted.matrix}"
    if own.full_range != wanted.full_range:
        yield f"converted from {_RANGES[own.full_range]} range to {_RANGES[wanted.full_range]}"
    if own.primaries != wanted.primaries:
        yield f"converted from {own.primaries} primaries to {wanted.primaries}"
    if own.transfer != wanted.transfer:
        yield f"converted from the {own.transfer} transfer to {wanted.transfer}"
    if info.grey:
        yield f"grey in {_RANGES[own.full_range]} range, given neutral chroma"


def match_siting(reference: Conformed, distorted: Conformed) -> tuple[Conformed, list[str]]:
    """Return the encode with its chroma at the reference's siting, and a note if it was moved.

    Few encoders state the siting with care, so it is converted only if the pictures agree.
    """
    infos = reference.video.info, distorted.video.info
    wanted, own = (each.chroma_siting for each in infos)
    is_plain = not (
        any(each.grey or each.rgb for each in infos) or distorted.conversion.orientation
    )
    if not (
        wanted
        and own
        and wanted != own
        and is_plain
        and reference.conversion.target.chroma != "444"
    ):
        return distorted, []
    moved = distorted.with_conversion(attrs.evolve(distorted.conversion, chroma_siting=wanted))
    target, *tried = (_chroma(each) for each in (reference, distorted, moved))
    count = min(len(target), len(tried[0]))
    # Moving also smooths, so only an error that lies along the move shows that it was needed.
    error, move = target[:count] - tried[0][:count], tried[1][:count] - tried[0][:count]
    if (error * move).sum() > 0.5 * np.square(move).sum():
        return moved, [f"distorted: chroma moved from {own} siting to {wanted}"]
    return distorted, []


def _chroma(side: Conformed) -> np.typing.NDArray[np.float32]:
    with closing(side.frames()) as frames:
        planes = [[f.plane(1)[::2], f.plane(2)[::2]] for f in islice(frames, _SITING_FRAMES)]
    return np.array(planes, np.float32)
