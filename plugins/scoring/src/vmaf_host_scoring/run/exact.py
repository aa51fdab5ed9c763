"""Scoring every frame.

Most pairs are clean, so the first pass scores by position while it takes every frame's
signature. Only the encodes whose signatures then call for other pairs are scored again.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

import numpy as np

from vmaf_host_scoring.alignment.content import by_content
from vmaf_host_scoring.alignment.pairing import Pairing, by_index, by_time, make_pairing
from vmaf_host_scoring.alignment.track import Track, paired_distances
from vmaf_host_scoring.conform.conformed import Conformed
from vmaf_host_scoring.media.identity import changed_while_read
from vmaf_host_scoring.run.batch import Batch
from vmaf_host_scoring.run.chunks import Chunk, ChunkResult, Numbers, Round
from vmaf_host_scoring.run.comparison import ENCODE_FAULTS, Comparison, Result, Rows
from vmaf_host_scoring.run.executors import Executor
from vmaf_host_scoring.run.window import END, nothing_to_score

_PARTS = ("body", "head", "tail")
"""The frames from the encode's first to its last, and those that it lacks before and after."""


def score_exactly(
    batch: Batch, encodes: dict[int, str | None], executor: Executor
) -> Iterator[Result]:
    """`encodes` says for each why it was not sampled, if it should have been."""
    references: dict[Conformed, Track] = {}
    tracks = {}
    for index in encodes:
        pair, window = batch.comparisons[index].pair, batch.comparisons[index].window
        if pair.reference not in references:
            references[pair.reference] = batch.track(pair.reference, window.surveyed.start)
        tracks[index] = (
            references[pair.reference],
            batch.track(pair.distorted, window.distorted.start),
        )
    if not _first_pass(batch, tracks, executor):
        return
    aligned = {}
    for index in (index for index in encodes if not batch.comparisons[index].error):
        with failing(batch.comparisons[index]):
            aligned[index] = _Aligned(batch, index, *tracks[index])
    batch.progress.begin(
        "scoring the aligned frames", sum(e.frames_left() for e in aligned.values())
    )
    for part in _PARTS if batch.plan.column else _PARTS[:1]:
        rounds = partial(_aligned_rounds, list(aligned.values()), part)
        if executor.hands_out(batch, rounds):
            return
        for chunk, outcome in executor.run(batch, rounds()):
            with failing(batch.comparisons[chunk.encode]):
                aligned[chunk.encode].add(chunk, outcome)
    yield from (each.result(encodes[n]) for n, each in aligned.items() if not each.comparison.error)


@contextmanager
def failing(comparison: Comparison) -> Iterator[None]:
    try:
        yield
    except ENCODE_FAULTS as error:
        comparison.error = comparison.error or error


def _first_pass(batch: Batch, tracks: dict[int, tuple[Track, Track]], executor: Executor) -> bool:
    """Fill the tracks. False if the executor has handed the pass out."""
    spans: dict[int, range] = {}
    for index in tracks:
        pair, window = batch.comparisons[index].pair, batch.comparisons[index].window
        start = max(window.reference.start, window.distorted.start + window.frame_offset)
        stop = min(window.reference.stop, window.distorted.stop + window.frame_offset)
        if start < stop and (window.mode == "index" or pair.has_one_rate):
            spans[index] = range(start, stop)

    def rounds() -> Iterator[Round]:
        for cell in _grid(batch, END):
            if all(span.stop <= cell.start for span in spans.values()):
                return
            chunks = (_straight(batch, index, span, cell) for index, span in [*spans.items()])
            yield list(filter(None, chunks))

    def sign(index: int, reference_stop: int, distorted_stop: int) -> None:
        comparison = batch.comparisons[index]
        batch.sign(comparison, comparison.pair.reference, tracks[index][0], reference_stop)
        with failing(comparison):
            batch.sign(comparison, comparison.pair.distorted, tracks[index][1], distorted_stop)

    if executor.hands_out(batch, rounds):
        return False
    counts = {n: min(_counts(batch.comparisons[n])) for n in spans}
    batch.progress.begin(
        "scoring", sum(len(range(s.start, min(s.stop, counts[n]))) for n, s in spans.items())
    )
    for index, span in spans.items():
        sign(index, span.start, span.start - batch.comparisons[index].window.frame_offset)
    with closing(executor.run(batch, rounds())) as outcomes:
        for chunk, outcome in outcomes:
            if chunk.encode not in spans:
                continue  # a thread ran ahead
            if isinstance(outcome, Exception):
                batch.comparisons[chunk.encode].error = outcome
            else:
                tracks[chunk.encode][0].extend(chunk.reference[0], outcome.reference)
                tracks[chunk.encode][1].extend(chunk.partners[0], outcome.distorted)
            if isinstance(outcome, Exception) or not outcome.followed_by:
                del spans[chunk.encode]
            if not spans:
                break
    left: dict[Track, int] = {}
    for index in (index for index in tracks if not batch.comparisons[index].error):
        window = batch.comparisons[index].window
        stops = np.minimum(
            _counts(batch.comparisons[index]), (window.surveyed.stop, window.distorted.stop)
        )
        left |= {
            track: max(0, int(stop) - track.stop)
            for track, stop in zip(tracks[index], stops, strict=True)
        }
    batch.progress.begin("aligning", sum(left.values()))
    for index in (index for index in tracks if not batch.comparisons[index].error):
        window = batch.comparisons[index].window
        sign(index, window.surveyed.stop, window.distorted.stop)
    return True


def _counts(comparison: Comparison) -> list[int]:
    sides = comparison.pair.reference, comparison.pair.distorted
    return [side.video.info.frame_count or 0 for side in sides]


def _grid(batch: Batch, stop: int) -> Iterator[range]:
    """All encodes and passes cut the reference at the same places, so that they can share."""
    first, length = (
        min(each.window.reference.start for each in batch.comparisons),
        batch.chunk_length,
    )
    return (range(start, start + length) for start in range(first, stop, length))


def _straight(batch: Batch, index: int, span: range, cell: range) -> Chunk | None:
    start, stop = max(span.start, cell.start), min(span.stop, cell.stop)
    offset = batch.comparisons[index].window.frame_offset
    if start >= stop:
        return None
    return Chunk(
        index,
        "first",
        range(start, stop),
        range(start - offset, stop - offset),
        [(n, n - offset) for n in range(max(span.start, start - batch.before), start)],
        [(n, n - offset) for n in range(stop, min(span.stop, stop + batch.after))],
        batch.step,
        (start - span.start) % batch.step,
    )


def _aligned_rounds(encodes: list["_Aligned"], part: str) -> Iterator[Round]:
    for cell in _grid(encodes[0].batch, max(e.numbers.stop for e in encodes)) if encodes else ():
        chunks = (each.chunk(part, cell) for each in encodes if not each.comparison.error)
        yield list(filter(None, chunks))


class _Aligned:
    """One encode once its pairing is known, collecting its scores."""

    def __init__(self, batch: Batch, index: int, reference: Track, distorted: Track) -> None:
        self.batch, self.index, self.comparison = batch, index, batch.comparisons[index]
        window = self.comparison.window
        margin = window.reference.start - window.surveyed.start
        part = range(margin, min(len(reference), margin + len(window.reference)))
        for name, frames in (("reference", part), ("distorted", distorted)):
            if not len(frames):
                raise nothing_to_score(f"The {name} video has no frames in that range")
        self._pairing, self._advice = (
            each.cut(part) for each in self._pairings(reference, distorted)
        )
        if not (body := self._pairing.body):
            raise nothing_to_score("The distorted video has none of those frames of the reference")
        best = self._advice if self._advice.body else self._pairing
        shown = np.flatnonzero(best.matched)
        self._distances = np.zeros(len(part))
        self._distances[shown] = paired_distances(
            reference, shown + margin, distorted, best.partners[shown]
        )
        self._times = reference.times[margin : part.stop]
        self.numbers = range(window.reference.start, window.reference.start + len(part))
        self._partners = self._pairing.partners + window.distorted.start
        self._spans = {"body": body, "head": range(body.start), "tail": range(body.stop, len(part))}
        self._results: list[tuple[Chunk, ChunkResult]] = []

    def chunk(self, part: str, cell: range) -> Chunk | None:
        batch, span, first = self.batch, self._spans[part], self.numbers.start
        start, stop = max(span.start, cell.start - first), min(span.stop, cell.stop - first)
        bounds = span if part == "body" else range(len(self.numbers))
        if start >= stop:
            return None

        def pairs(start: int, stop: int) -> list[Numbers]:
            rows = range(max(bounds.start, start), min(bounds.stop, stop))
            return [(first + row, int(self._partners[row])) for row in rows]

        return Chunk(
            self.index,
            "aligned" if part == "body" else "held",
            self.numbers[start:stop],
            self._partners[start:stop].tolist(),
            pairs(start - batch.before, start) if batch.chunk_length < END else [],
            pairs(stop, stop + batch.after),
            batch.step,
            (start - span.start) % batch.step,
        )

    def frames_left(self) -> int:
        chunks = (c for part in _PARTS for each in _aligned_rounds([self], part) for c in each)
        return sum(len(c.reference) for c in chunks if c.key() not in self.comparison.scored)

    def add(self, chunk: Chunk, outcome: ChunkResult | Exception) -> None:
        if isinstance(outcome, Exception):
            raise outcome
        if outcome.frames != len(chunk.reference):
            raise changed_while_read()
        self._results.append((chunk, outcome))

    def result(self, not_sampled: str | None) -> Result:
        count, first = len(self.numbers), self._results[0][1].table
        columns = {name: np.full(count, np.nan) for name in first.columns}
        taken = np.zeros(count, bool)
        for chunk, outcome in self._results:
            rows = np.array(chunk.reference) - self.numbers.start
            taken[rows[-chunk.phase % chunk.step :: chunk.step]] = True
            for name in columns.keys() & outcome.table.columns:
                columns[name][rows] = outcome.table.columns[name]
        numbers, pairing = np.array(self.numbers), self._pairing
        return Result(
            comparison=self.comparison,
            rows=Rows(
                reference=numbers[taken],
                distorted=self._partners[taken],
                time=self._times[taken],
                held=~pairing.matched[taken],
            ),
            columns={name: column[taken] for name, column in columns.items()},
            aggregates=first.aggregates,
            evidence=np.sum([outcome.evidence for _, outcome in self._results], axis=0),
            distances=(numbers, self._distances),
            coverage=float(pairing.matched.mean()),
            is_aligned=np.array_equal(pairing.positions, self._advice.positions),
            method=(pairing, self._advice),
            not_sampled=not_sampled,
        )

    def _pairings(self, reference: Track, distorted: Track) -> tuple[Pairing, Pairing]:
        window, advice = self.comparison.window, None
        if self.comparison.pair.has_reference:
            advice = by_content(
                reference, distorted, window.frame_offset, window.time_offset, window.reach
            )
            if window.mode == "auto":
                return advice, advice
        if window.mode == "index":
            positions = by_index(reference, distorted, window.frame_offset)
        else:
            positions = by_time(reference, distorted, window.time_offset)
        fixed = make_pairing(reference, distorted, positions, window.mode)
        return fixed, advice or fixed
