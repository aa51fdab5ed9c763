"""Scoring one round: a single pass over the reference feeds every metric of every encode."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial

import attrs
import numpy as np

from vmaf_host import ToolError
from vmaf_host_media.api import Conformed, Frame, Frames, Signatures, Video, signature
from vmaf_host_scoring.alignment.content import looks_misaligned
from vmaf_host_scoring.alignment.sequence import TIMED_SIGNATURE, TimedSignatures
from vmaf_host_scoring.conform.cursor import Cursor
from vmaf_host_scoring.metrics.protocol import FrameTable, Metric
from vmaf_host_scoring.metrics.recipe import same_name
from vmaf_host_scoring.run import enhancement, evidence
from vmaf_host_scoring.run.chunks import Chunk, ChunkResult
from vmaf_host_scoring.run.comparison import Comparison, Round

_SAMPLES_FOR_AN_INSPECTION = 8
_MOST_GAINS, _GAINS_IN_A_SAMPLE = 8, 2
"""A chunk keeps at most so many pairs to measure the enhancement gain on."""


class BatchReader(ExitStack):
    """A place in every video. Consecutive rounds cost it no seek."""

    def __init__(
        self,
        comparisons: Sequence[Comparison],
        remembered: int,
        tick: Callable[[], None],
        picks: Mapping[Video, list[int]] | None = None,
    ) -> None:
        """Make a reader. With `picks`, it decodes only the listed frames of each video."""
        super().__init__()
        self._comparisons, self._remembered, self.tick = comparisons, remembered, tick
        self._picks = picks
        self._cursors: dict[object, Cursor] = {}
        self._last_signatures: dict[Conformed, tuple[Frame, Signatures]] = {}

    def frame(self, side: Conformed, number: int) -> Frame | None:
        place = bisect_left(self._picks[side.video], number) if self._picks else number
        return (self._cursors.get(side) or self._open(side)).get(place)

    def signature_of(self, side: Conformed, frame: Frame) -> tuple[Signatures, float]:
        last = self._last_signatures.get(side)
        if last is None or last[0] is not frame:
            last = frame, signature(frame.plane(0), side.conversion.target.depth)
            self._last_signatures[side] = last
        return last[1], frame.time

    def signatures_of(self, side: Conformed, numbers: range) -> TimedSignatures:
        rows = []
        for number in numbers:
            if (frame := self.frame(side, number)) is None:
                break
            rows.append(self.signature_of(side, frame))
            self.tick()
        return np.array(rows, TIMED_SIGNATURE)

    def score(self, chunks: Round, threads: int) -> dict[Comparison, ChunkResult]:
        """Score a round's chunks. An encode that fails is left out, and has its `error`."""
        feeds = [_Feed(chunk, comparison, self) for comparison, chunk in chunks.items()]
        shared: dict[object, tuple[Metric, list[_Feed]]] = {}
        for feed in feeds:
            for metric in (each for each in feed.metrics if not each.spec.inputs):
                key = feed.pair.reference, feed.format, metric.spec.name, metric.spec.identity
                shared.setdefault(key, (metric, []))[1].append(feed)
        with ExitStack() as stack:
            runs = [
                (stack.enter_context(closing(m.start(fed[0].format, len(fed), threads))), m, fed)
                for m, fed in shared.values()
            ]
            while waiting := [feed.next[0] for feed in feeds if feed.next]:
                due = [feed for feed in feeds if feed.next and feed.next[0] == min(waiting)]
                pairs = {feed: frames for feed in due if (frames := feed.read())}
                for run, metric, fed in runs:
                    if reference := next((pairs[each][0] for each in fed if each in pairs), None):
                        shown = [pairs[each][1] if each in pairs else None for each in fed]
                        run.feed(reference if metric.spec.needs_reference else None, shown)
                for feed, frames in pairs.items():
                    feed.advance(*frames)
            for run, metric, fed in runs:
                if any(feed.is_wanted for feed in fed):
                    for feed, table in zip(fed, run.finish(), strict=True):
                        feed.tables[metric.spec.name] = table
        return {
            each.comparison: each.result(threads) for each in feeds if not each.comparison.error
        }

    def _open(self, side: Conformed) -> Cursor:
        video, fields = side.video, side.conversion.fields
        decode: Callable[[int], Frames] = video.frames
        if self._picks:
            decode = partial(_picked, video, self._picks[video])
        references = {each.pair.reference for each in self._comparisons}
        if sum((each.video, each.conversion.fields) == (video, fields) for each in references) > 1:
            # Encodes of several formats need the reference in each, from one decoding.
            decode = self._cursor((video, fields), decode, video.can_seek).frames
        return self._cursor(side, partial(side.frames, decode=decode), side.can_seek)

    def _cursor(
        self, key: object, read: Callable[[int], Frames], can_seek: Callable[[], bool]
    ) -> Cursor:
        if key not in self._cursors:
            self._cursors[key] = self.enter_context(
                closing(Cursor(read, can_seek, self._remembered))
            )
        return self._cursors[key]


def _picked(video: Video, numbers: list[int], first: int) -> Frames:
    return video.pick(numbers[first:])


class _Feed:
    """One chunk on its way through the runs."""

    def __init__(self, chunk: Chunk, comparison: Comparison, reader: BatchReader) -> None:
        self.pair, self.metrics = comparison.pair, comparison.metrics_for(chunk.stage)
        self.format = attrs.evolve(comparison.format, step=chunk.step)
        self.tables: dict[str, FrameTable] = {}
        self.comparison = comparison
        self._chunk, self._reader, self._pairs = chunk, reader, chunk.pairs()
        self.next = next(self._pairs, None)
        self._lead = len(chunk.lead_in)
        self._position = -self._lead
        self._is_tentative = chunk.stage == "first" and comparison.window.mode == "auto"
        self._is_given_up, self._is_due = False, not chunk.before
        self._evidence = evidence.no_evidence()
        self._for_gain: list[tuple[Frame, Frame]] = []
        self._signatures: tuple[list[tuple[Signatures, float]], ...] = [], []

    @property
    def is_wanted(self) -> bool:
        return self._position > 0 and not (self._is_given_up or self.comparison.error)

    def read(self) -> tuple[Frame, Frame] | None:
        assert self.next
        if reference := self._reader.frame(self.pair.reference, self.next[0]):
            with self.comparison.failing():
                if distorted := self._reader.frame(self.pair.distorted, self.next[1]):
                    distorted.plane(0)  # a raw frame is read only now
                    return reference, distorted
        self.next = None
        return None

    def advance(self, reference: Frame, distorted: Frame) -> None:
        chunk, position = self._chunk, self._position
        self._position, self.next = position + 1, next(self._pairs, None)
        if not 0 <= position < len(chunk.reference):
            return
        if chunk.stage != "sample" or (position and position % chunk.step == 0):
            self._reader.tick()
        if chunk.stage in ("first", "sample"):
            self._signatures[0].append(self._reader.signature_of(self.pair.reference, reference))
            self._signatures[1].append(self._reader.signature_of(self.pair.distorted, distorted))
        if self.pair.has_reference and chunk.stage != "held":
            self._inspect(position, reference, distorted)
        if self._is_tentative and looks_misaligned(*self._signatures):
            self._is_given_up, self.next = True, None

    def result(self, threads: int) -> ChunkResult:
        # Only now, so that two runs never hold their memory at once.
        if self.is_wanted and self._for_gain and (metric := self.comparison.twin_metric):
            self._evidence += enhancement.sampled_gain(metric, self.format, self._for_gain, threads)
        count = min(max(0, self._position), len(self._chunk.reference))
        reference, distorted = (np.array(rows, TIMED_SIGNATURE) for rows in self._signatures)
        table = self._table(count) if self.is_wanted else FrameTable({})
        sides = self.pair.reference, self.pair.distorted
        self._evidence[[evidence.COMBED, evidence.OTHER_COMBED]] = [s.is_combed for s in sides]
        flags = [evidence.FLAGS_CHANGE, evidence.OTHER_FLAGS_CHANGE]
        self._evidence[flags] = [side.flags_change for side in sides]
        followed_by = max(0, self._position - count)
        return ChunkResult(table, self._evidence, reference, distorted, count, followed_by)

    def _inspect(self, position: int, reference: Frame, distorted: Frame) -> None:
        chunk, found = self._chunk, self._evidence
        if chunk.stage == "sample":
            if position % (chunk.step * _SAMPLES_FOR_AN_INSPECTION) != chunk.step:
                return
            is_due = True
            is_for_gain = len(self._for_gain) < _GAINS_IN_A_SAMPLE
        else:
            self._is_due |= evidence.is_due(chunk.reference[position])
            # A held frame differs from its reference for reasons that are already reported.
            is_held = position and chunk.partners[position] == chunk.partners[position - 1]
            is_due = self._is_due and not is_held
            is_for_gain = enhancement.is_due(position) and len(self._for_gain) < _MOST_GAINS
        if is_for_gain and self.comparison.twin_metric:
            middle = partial(enhancement.middle_of, geometry=self.format.geometry)
            self._for_gain.append((middle(reference), middle(distorted)))
        if not found[evidence.DIFFERING]:
            found[evidence.DIFFERING] = not evidence.are_equal(reference, distorted, self.format)
        if is_due:
            found += evidence.inspect(reference, distorted, self.format)
            self._is_due = False

    def _table(self, count: int) -> FrameTable:
        merged, fed = FrameTable({}), self._lead + self._position
        taken = slice(None, None, self.format.step)
        for metric in sorted(self.metrics, key=lambda each: bool(each.spec.inputs)):
            spec = metric.spec
            table = self.tables.get(spec.name) or FrameTable({})
            if spec.inputs:
                inputs = {name: merged.columns[name][taken] for name in spec.inputs}
                if not np.isfinite([*inputs.values()]).all():
                    raise _failure(metric, "reads a column that is not finite in every frame")
                for name, values in metric.derive(inputs).items():
                    table.columns[name] = np.full(fed, np.nan)
                    table.columns[name][taken] = values
            if not table.columns or any(np.shape(c) != (fed,) for c in table.columns.values()):
                raise _failure(metric, f"did not give one score for each of {fed} frames")
            if twice := merged.columns.keys() & table.columns:
                raise same_name(twice.pop())
            merged.columns.update(table.columns)
            merged.aggregates.update(table.aggregates)
        own = slice(self._lead, self._lead + count)
        columns = {name: np.array(each[own], np.float64) for name, each in merged.columns.items()}
        return FrameTable(columns, merged.aggregates)


def _failure(metric: Metric, what: str) -> ToolError:
    return ToolError("engine_failed", f"The metric {metric.spec.name} {what}", "Leave it out.")
