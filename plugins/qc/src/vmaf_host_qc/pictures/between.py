"""Looking at the frames of an encode that were paired with none of the master's.

The frames around them have been held to the master, so those stand in for it here.
"""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing

import attrs
import numpy as np

from vmaf_host_media.api import Presentation, Source
from vmaf_host_qc.faults import Span
from vmaf_host_qc.pictures.metric import BLACK, DARKER_BY
from vmaf_host_qc.pictures.residual import nearby, residual_of
from vmaf_host_qc.pictures.sketch import Grid, Sketch, cells_of, sketch_of, stacked
from vmaf_host_qc.pictures.unexplained import ASPECTS, WHOLE_REGION, measures
from vmaf_host_scoring.api import Report

_SAME_TIME = 0.002
_MOST_WAITING = 250
"""A longer run of unpaired frames has already failed for its length."""
_BLURRED, _AT_AN_END = 0.5, 10


@attrs.frozen
class UnpairedFrame:
    """A frame that is unlike both of its neighbours. Its span is on the master's clock."""

    span: Span
    is_black: bool
    aspect: str
    region: float


def odd_unpaired_frames(
    source: Source, shown: Presentation, report: Report, slack: float, edits: Collection[str]
) -> list[UnpairedFrame]:
    """Return the unpaired frames of an encode that are unlike their neighbours.

    `edits` has the codes of the timing's faults. A lead-in or a tail that is one of those faults is
    not examined.
    """
    delays, times = report.columns["picture_delay"], shown.frame_times
    paired = report.rows.time[~report.rows.held] + delays
    places = np.searchsorted(times, paired - _SAME_TIME).clip(max=len(times) - 1)
    is_paired = np.isin(np.arange(len(times)), places)
    is_paired[: places[0]] = "frame_offset" in edits
    is_paired[places[-1] + 1 :] = "length_mismatch" in edits
    if is_paired.all():
        return []
    starts = times - delays[(np.searchsorted(paired, times) - 1).clip(0)]
    spans = np.column_stack([starts, starts + np.diff(times, append=shown.seconds)]).clip(0)
    # A frame before the master's first has no place on its clock, and keeps its own.
    spans[: places[0]] = np.column_stack([times, [*times[1:], shown.seconds]])[: places[0]]
    return [
        UnpairedFrame((float(spans[number, 0]), float(spans[number, 1])), *found)
        for number, frame, around in _with_neighbours(source, is_paired)
        if (found := _fault(frame, around, slack, is_full_range=shown.range == "full"))
    ]


def _with_neighbours(
    source: Source, is_paired: np.ndarray
) -> Iterator[tuple[int, Sketch, list[Sketch]]]:
    """Yield each unpaired frame, with the nearest paired frame on each side."""
    is_wanted = np.convolve(~is_paired, np.ones(3))[1:-1] > 0
    first, last = np.flatnonzero(is_wanted)[[0, -1]].tolist()
    waiting: deque[tuple[int, Sketch]] = deque(maxlen=_MOST_WAITING)
    before: list[Sketch] = []
    with closing(source.open(allow_errors=True)) as video, closing(video.frames(first)) as frames:
        geometry = video.info.geometry
        cells = cells_of(geometry.width, geometry.height)
        for number, frame in zip(range(first, last + 1), frames, strict=False):
            if not is_wanted[number]:
                continue
            sketch = sketch_of(frame, geometry.depth, cells, luma_only=video.info.luma_only)
            if is_paired[number]:
                yield from ((n, each, [*before, sketch]) for n, each in waiting)
                waiting.clear()
                before = [sketch]
            else:
                waiting.append((number, sketch))
    yield from ((number, each, before) for number, each in waiting if before)


def _fault(
    frame: Sketch, around: Sequence[Sketch], slack: float, *, is_full_range: bool
) -> tuple[bool, str, float] | None:
    """Return whether an odd frame is black, its aspect and its region, or None if it is not odd.

    A repeat, a blend and an interpolation all lie between what the neighbours show nearby.
    """
    luma = _between(frame.luma[None], [each.luma[None] for each in around])[0]
    chroma = _between(frame.chroma, [each.chroma for each in around])
    expected = Sketch(luma, chroma, np.max([each.detail for each in around], axis=0))
    still = np.zeros_like(frame.detail)[None]
    residual = residual_of(stacked([expected]), stacked([frame]), still)
    worst, aspect, region, *_ = measures(residual)[0]
    # At an end there is one neighbour, and no telling how far the picture has moved from it.
    means = [[each.luma.mean(), *each.chroma.mean(axis=(1, 2))] for each in (frame, around[0])]
    if worst > slack and (len(around) > 1 or np.ptp(means, axis=0).max() > _AT_AN_END):
        black, white = (0, 255) if is_full_range else (16, 235)
        own, *others = ((each.luma.max() - black) / (white - black) for each in (frame, *around))
        return (
            bool(own < BLACK and own + DARKER_BY < min(others)),
            list(ASPECTS)[int(aspect)],
            region,
        )
    least = min(each.detail.mean() for each in around)
    return (False, "blur", WHOLE_REGION) if frame.detail.mean() + 0.2 < _BLURRED * least else None


def _between(planes: Grid, others: Sequence[Grid]) -> Grid:
    lowest, highest = np.min(others, axis=0), np.max(others, axis=0)
    return planes.clip(-nearby(-lowest), nearby(highest))
