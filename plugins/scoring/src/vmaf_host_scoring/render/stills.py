"""The very frames that a report scored, as pictures."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import attrs
import numpy as np
from PIL import Image

from vmaf_host import Context, ToolError
from vmaf_host_media.api import Frame, Samples, identity
from vmaf_host_scoring.conform.cursor import Cursor
from vmaf_host_scoring.conform.pair import Pairs
from vmaf_host_scoring.render.screen import Pixels, Screen
from vmaf_host_scoring.reports.report import Report


@attrs.frozen
class Still:
    """One frame, as samples and as a picture."""

    planes: tuple[Samples, ...]
    """The planes are Y, U and V at their own sizes, on the 8-bit scale."""
    picture: Image.Image


@attrs.frozen
class StillPair:
    """The two frames of one row of a report."""

    row: int
    reference: Still
    distorted: Still
    pixel_aspect: float
    block_size: float
    """The encoder's 8-pixel blocks are this many pixels wide after scaling."""
    is_hdr: bool
    has_reference: bool


def check_unchanged(report: Report, context: Context, *, encode_too: bool = True) -> None:
    sides = [report.pair.reference]
    if encode_too:
        sides.append(report.pair.distorted)
    names = report.sources if encode_too else {*map(str, sides[0].files())} & report.sources.keys()
    for name in names:
        known = report.sources[name]
        # Size and modification time only: a chmod or a new hard link leaves the pictures alone.
        if identity(context.guard.input_file(Path(name)))[:2] != known[:2]:
            raise ToolError(
                "file_changed",
                f"{name} has changed since report {report.id}",
                "Score the pair again.",
            )
    for path in (path for each in sides for path in each.paths):
        context.guard.input_source(path)


def stills(report: Report, rows: Sequence[int], context: Context) -> Iterator[StillPair]:
    """Yield the pictures of some rows in the order of the video, whatever the order of `rows`."""
    check_unchanged(report, context)
    request = report.pair
    source = request.reference if report.has_reference else None
    with Pairs(source, request.conform, request.least_depth, context.cores) as pairs:
        pair = pairs.open(request.distorted, context.cores)
        reference, distorted = (
            pairs.enter_context(closing(Cursor(side.frames, side.can_seek)))
            for side in (pair.reference, pair.distorted)
        )
        geometry, view, screen = pair.geometry, pair.framing.reference, Screen(pair)
        for row in sorted(rows):
            numbers = int(report.rows.reference[row]), int(report.rows.distorted[row])
            frames = reference.get(numbers[0]), distorted.get(numbers[1])
            if frames[0] is None or frames[1] is None:
                raise ToolError(
                    "file_changed", "A video lacks a frame of the report", "Score the pair again."
                )
            yield StillPair(
                row,
                _still(frames[0], geometry.depth, screen.pixels(frames[0], is_reference=True)),
                _still(frames[1], geometry.depth, screen.pixels(frames[1], is_reference=False)),
                view.shape * geometry.height / geometry.width,
                8 * geometry.width / pair.framing.distorted.size[0],
                screen.is_hdr,
                report.has_reference,
            )


def planes_of(frame: Frame, depth: int) -> tuple[Samples, ...]:
    """Return a frame's three planes on the 8-bit scale."""
    return tuple(frame.plane(n).astype(np.float32) * np.float32(2 ** (8 - depth)) for n in range(3))


def _still(frame: Frame, depth: int, pixels: Pixels) -> Still:
    return Still(planes_of(frame, depth), Image.fromarray(pixels))
