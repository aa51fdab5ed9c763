"""The frames of some reports, aligned and converted as they were for the score."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing

import numpy as np

from vmaf_host import Context
from vmaf_host_media.api import Conformed, Frame, Samples
from vmaf_host_scoring.arguments import MetricOptions
from vmaf_host_scoring.conform.pair import Pair, Pairs
from vmaf_host_scoring.metrics.protocol import Column, Scale
from vmaf_host_scoring.render.damage import error_map
from vmaf_host_scoring.render.frame_cache import FrameCache
from vmaf_host_scoring.render.screen import Pixels, Screen
from vmaf_host_scoring.render.stills import check_unchanged, planes_of
from vmaf_host_scoring.reports.report import Report
from vmaf_host_scoring.run.comparison import formats_of
from vmaf_host_scoring.run.plan import make_plan
from vmaf_host_scoring.run.request import ScoreRequest

_FRAME_BYTES, _FEWEST_KEPT, _MOST_KEPT = 1 << 30, 4, 72
_CHECK_SECONDS = 0.5


class ReportFrames(ExitStack):
    """The open videos of some reports. A picture is asked for by a report's number and a row."""

    def __init__(self, reports: Sequence[Report], context: Context) -> None:
        super().__init__()
        self.reports, self._context = reports, context
        self._checked = dict[tuple[int, bool], float]()
        for report in reports:
            check_unchanged(report, context)
        with ExitStack() as opened:
            self.pairs = self._open(opened, context.cores)
            sides = dict.fromkeys(side for each in self.pairs for side in each.sides.values())
            self._caches = {
                side: opened.enter_context(closing(FrameCache(side, _kept(side, len(sides)))))
                for side in sides
            }
            self._screens = [Screen(each, context.cores) for each in self.pairs]
            self.push(opened.pop_all())

    def is_tone_mapped(self, number: int) -> bool:
        return self._screens[number].is_hdr

    def pixels(self, number: int, row: int, *, is_reference: bool) -> Pixels:
        """Return one side's picture as RGB, for an ordinary screen."""
        frame = self._frame(number, row, is_reference)
        return self._screens[number].pixels(frame, is_reference=is_reference)

    def errors(self, number: int, row: int) -> Samples:
        depth = self.pairs[number].geometry.depth
        return error_map(*(planes_of(self._frame(number, row, n), depth) for n in (True, False)))

    def measured(self, number: int, column: str, rows: range) -> tuple[Column, Scale]:
        """Measure a column that reads only the encode, one frame at a time, such as cambi."""
        request = ScoreRequest(reference=None, encodes=(), metrics=MetricOptions(metric=column))
        (metric,) = make_plan(request, self._context).metrics
        format, encoded = formats_of(self.pairs[number])
        metric = metric.fit(format, encoded)
        with closing(metric.start(format, 1, self._context.cores)) as run:
            for row in rows:
                frame = self._frame(number, row, is_reference=False)
                run.feed(frame, [frame])
            return run.finish()[0].columns[column], metric.spec.columns[column]

    def _frame(self, number: int, row: int, is_reference: bool) -> Frame:
        rows, pair = self.reports[number].rows, self.pairs[number]
        if time.monotonic() > self._checked.get((number, is_reference), -np.inf) + _CHECK_SECONDS:
            check_unchanged(self.reports[number], self._context, encode_too=not is_reference)
            self._checked[number, is_reference] = time.monotonic()
        if is_reference and pair.has_reference:
            return self._caches[pair.reference].frame(int(rows.reference[row]))
        return self._caches[pair.distorted].frame(int(rows.distorted[row]))

    def _open(self, stack: ExitStack, threads: int) -> list[Pair]:
        openers: dict[object, Pairs] = {}
        pairs = []
        for report in self.reports:
            asked = report.pair
            key = (
                asked.reference if report.has_reference else None,
                asked.conform,
                asked.least_depth,
            )
            if key not in openers:
                openers[key] = stack.enter_context(Pairs(*key, threads))
            pairs.append(openers[key].open(asked.distorted, threads))
        return pairs


def _kept(side: Conformed, caches: int) -> int:
    """Return how many frames a side's cache keeps. A converted frame holds the stored one too."""
    size = side.conversion.target.frame_bytes + side.video.info.geometry.frame_bytes
    return min(_MOST_KEPT, max(_FEWEST_KEPT, _FRAME_BYTES // caches // size))
