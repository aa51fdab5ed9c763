"""A close look at the stretches of a video that may flash."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import islice

import numpy as np

from vmaf_host_media.api import HDR_CURVES, Frame, Times, Video
from vmaf_host_qc.faults import Span, merged
from vmaf_host_qc.flashes.finder import LIMIT, Flash, FlashFinder, Sensitivity
from vmaf_host_qc.flashes.light import SampleGrid

_BEFORE, _AFTER = 1.3, 1.0
_ROUGH, _EXACT = 6, 1
"""The samples lie this many pixels of a 1080p screen apart."""
_DOUBT = {"bt1702": 0.01, "wcag": 0.04}
"""A rough share may be this far from the exact one."""


def flashes_near(
    open_video: Callable[[], Video],
    times: Times,
    moments: Sequence[float],
    standards: tuple[str, ...],
) -> list[Flash]:
    """Return the flashes around some moments of a video, whose frames have `times`."""
    wary = Sensitivity(least_share=LIMIT - max(_DOUBT.values()))
    spans = merged(((each - _BEFORE, each + _AFTER) for each in moments), 0)
    rough = list(_flashes_in(open_video, times, spans, _ROUGH, wary, standards))
    found = [each for each in rough if each.share > LIMIT + _DOUBT[each.standard]]
    sure = {name: _spans_of(found, name) for name in standards}
    doubtful = [
        (each.start - _BEFORE / 4, each.end + _AFTER / 4)
        for each in rough
        if each.share > LIMIT - _DOUBT[each.standard]
        if not any(a <= each.end and each.start <= b for a, b in sure[each.standard])
    ]
    exact = _flashes_in(open_video, times, merged(doubtful, 0), _EXACT, Sensitivity(), standards)
    return [*found, *exact]


def _spans_of(flashes: Sequence[Flash], standard: str) -> list[Span]:
    return merged(((e.start, e.end) for e in flashes if e.standard == standard), 0.01)


def _flashes_in(
    open_video: Callable[[], Video],
    times: Times,
    spans: Sequence[Span],
    screen_pixels: int,
    sensitivity: Sensitivity,
    standards: tuple[str, ...],
) -> Iterator[Flash]:
    if not spans:
        return
    with closing(open_video()) as video:
        info, colour = video.info, video.info.colour()
        grid = SampleGrid(info.geometry.width, info.geometry.height, screen_pixels)
        for frames in _frames_in(video, times, spans):
            finder = FlashFinder(grid, sensitivity, standards, colour.transfer in HDR_CURVES)
            for frame in frames:
                light = (
                    grid.light_of_rgb(frame, colour)
                    if info.rgb
                    else grid.light(frame, info.geometry.depth, colour, luma_only=info.luma_only)
                )
                yield from finder.see(light, frame.time)


def _frames_in(video: Video, times: Times, spans: Sequence[Span]) -> Iterator[Iterator[Frame]]:
    """Yield the frames of each span, from the one that is on screen when it begins."""
    firsts = (np.searchsorted(times, [start for start, _ in spans], "right") - 1).clip(0).tolist()
    stops = np.searchsorted(times, [end for _, end in spans], "right").tolist()
    if video.can_seek():
        for first, stop in zip(firsts, stops, strict=True):
            with closing(video.frames(first)) as frames:
                yield islice(frames, stop - first)
        return
    with closing(video.frames()) as frames:
        for done, first, stop in zip([0, *stops], firsts, stops, strict=False):
            yield islice(frames, max(0, first - done), stop - done)
