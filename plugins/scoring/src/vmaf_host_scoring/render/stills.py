"""The very frames that a report scored, as pictures."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import attrs
import numpy as np
from PIL import Image

from vmaf_host import Context, ToolError
from vmaf_host_scoring.conform.cursor import Cursor
from vmaf_host_scoring.conform.pair import Pair, Pairs
from vmaf_host_scoring.media.colour import Samples, converted, to_rgb
from vmaf_host_scoring.media.identity import identity
from vmaf_host_scoring.media.video import Frame
from vmaf_host_scoring.reports.report import Report


@attrs.frozen
class Still:
    """One frame, as samples and as a picture."""

    planes: tuple[Samples, ...]
    """Y, U and V at their own sizes, on the 8-bit scale."""
    picture: Image.Image


@attrs.frozen
class StillPair:
    """The two frames of one row of a report."""

    row: int
    reference: Still
    distorted: Still
    pixel_aspect: float
    block_size: float
    """Where the encoder's 8-pixel grid falls after scaling."""
    is_hdr: bool
    has_reference: bool


def stills(report: Report, rows: Sequence[int], context: Context) -> Iterator[StillPair]:
    """In the order of the video, whatever the order of `rows`."""
    for name, known in report.sources.items():
        # Size and modification time only: a chmod or a new hard link leaves the pictures alone.
        if identity(context.guard.input_file(Path(name)))[:2] != known[:2]:
            raise ToolError(
                "file_changed",
                f"{name} has changed since report {report.id}",
                "Score the pair again.",
            )
    request = report.pair
    for path in (*request.reference.paths, *request.distorted.paths):
        context.guard.input_source(path)
    source = request.reference if report.has_reference else None
    with Pairs(source, request.conform, request.least_depth, context.cores) as pairs:
        pair = pairs.open(request.distorted, context.cores)
        reference, distorted = (
            pairs.enter_context(closing(Cursor(side.frames, side.can_seek)))
            for side in (pair.reference, pair.distorted)
        )
        geometry, view = pair.geometry, pair.framing.reference
        for row in sorted(rows):
            numbers = int(report.rows.reference[row]), int(report.rows.distorted[row])
            frames = reference.get(numbers[0]), distorted.get(numbers[1])
            if frames[0] is None or frames[1] is None:
                raise ToolError(
                    "file_changed", "A video lacks a frame of the report", "Score the pair again."
                )
            yield StillPair(
                row,
                _still(frames[0], pair),
                _still(frames[1], pair),
                view.shape * geometry.height / geometry.width,
                8 * geometry.width / pair.framing.distorted.size[0],
                pair.reference.video.info.transfer in ("pq", "hlg"),
                report.has_reference,
            )


def _still(frame: Frame, pair: Pair) -> Still:
    size, depth = (pair.geometry.width, pair.geometry.height), pair.geometry.depth
    planes = [frame.plane(index).astype(np.float32) for index in range(3)]
    yuv = np.array(
        [Image.fromarray(each).resize(size, Image.Resampling.BILINEAR) for each in planes]
    )
    colour = pair.colours[0]
    if (shown := colour.on_screen()) != colour:
        yuv = converted(yuv, depth, colour, shown)
    rgb = (255 * to_rgb(yuv, depth, shown) + 0.5).clip(0, 255).astype(np.uint8)
    scale = np.float32(2 ** (8 - depth))
    return Still(tuple(each * scale for each in planes), Image.fromarray(np.dstack(list(rgb))))
