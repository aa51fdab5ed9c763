"""What the main loop keeps of one encode from pass to pass."""

import attrs
import numpy as np

from vmaf_host_media.api import UNRELATED
from vmaf_host_scoring.alignment.content import by_content
from vmaf_host_scoring.alignment.inserted import are_blank, find_inserted_frames
from vmaf_host_scoring.alignment.overlay import overlaid_cells
from vmaf_host_scoring.alignment.pairing import Pairing, by_index, by_time, make_pairing
from vmaf_host_scoring.alignment.sequence import SignatureSequence, paired_distances
from vmaf_host_scoring.alignment.stalls import find_stalls
from vmaf_host_scoring.run.batch import Batch
from vmaf_host_scoring.run.chunks import Chunk, ChunkResult
from vmaf_host_scoring.run.comparison import Comparison, Result, Rows
from vmaf_host_scoring.run.pixels import CloseUps, overlays
from vmaf_host_scoring.run.window import nothing_to_score

PARTS = ("body", "head", "tail")
"""The body runs from the encode's first frame to its last; it lacks the head and the tail."""


class EncodeState:
    """One encode through both passes: its signatures, its pairing, and then its scores."""

    def __init__(self, batch: Batch, comparison: Comparison, reference: SignatureSequence) -> None:
        self._batch, self.comparison = batch, comparison
        pair, window = comparison.pair, comparison.window
        self._tracks = reference, batch.track(pair.distorted, window.distorted.start)
        self.counts = [
            side.video.info.frame_count or 0 for side in (pair.reference, pair.distorted)
        ]
        start = max(window.reference.start, window.distorted.start + window.frame_offset)
        stop = min(window.reference.stop, window.distorted.stop + window.frame_offset)
        self.by_position = range(start, stop if window.mode == "index" or pair.has_one_rate else 0)
        """These reference frames are first scored by position."""
        self.results: list[tuple[Chunk, ChunkResult]] = []

    def chunk_by_position(self, cell: range) -> Chunk | None:
        offset, span = self.comparison.window.frame_offset, self.by_position
        return self._batch.chunk(
            "first", cell, span, span, lambda n: range(n.start - offset, n.stop - offset)
        )

    def keep(self, chunk: Chunk, result: ChunkResult) -> None:
        """Keep a chunk's signatures and scores. The scores stand if the pictures confirm it."""
        self._tracks[0].extend(chunk.reference[0], result.reference)
        self._tracks[1].extend(chunk.partners[0], result.distorted)
        if result.table.columns:
            own = {
                name: getattr(chunk, name)[: result.frames] for name in ("reference", "partners")
            }
            done = attrs.evolve(chunk, **own, after=chunk.after[: result.followed_by])
            none = result.reference[:0].copy()
            self.comparison.scored[done.key()] = attrs.evolve(
                result, reference=none, distorted=none
            )

    def frames_by_position(self) -> int:
        """Return how many frames the first pass will score, going by the files' headers."""
        return max(0, min(*self.counts, self.by_position.stop) - self.by_position.start)

    def frames_without_signatures(self) -> int:
        return max(
            0, min(self.counts[1], self.comparison.window.distorted.stop) - self._tracks[1].stop
        )

    def take_signatures(self, reference_stop: int, distorted_stop: int) -> None:
        comparison, pair = self.comparison, self.comparison.pair
        if not comparison.error:
            self._batch.take_signatures(comparison, pair.reference, self._tracks[0], reference_stop)
            with comparison.failing():
                self._batch.take_signatures(
                    comparison, pair.distorted, self._tracks[1], distorted_stop
                )

    def align(self) -> None:
        if self.comparison.error:
            return
        window, (reference, distorted) = self.comparison.window, self._tracks
        margin = window.reference.start - window.surveyed.start
        part = range(margin, min(len(reference), margin + len(window.reference)))
        for name, frames in (("reference", part), ("distorted", distorted)):
            if not len(frames):
                raise nothing_to_score(f"The {name} video has no frames in that range")
        cells = overlaid_cells(reference, distorted, window.frame_offset)
        reference, distorted = reference.without(cells), distorted.without(cells)
        pairings = self._pairings(reference, distorted)
        self._pairing, self._advice = (each.cut(part) for each in pairings)
        if not (body := self._pairing.body):
            raise nothing_to_score("The distorted video has none of those frames of the reference")
        best = self._advice if self._advice.body else self._pairing
        shown = np.flatnonzero(best.matched)
        self._distances = np.zeros(len(part))
        partners = best.partners[shown]
        self._distances[shown] = paired_distances(reference, shown + margin, distorted, partners)
        unlike = shown[self._distances[shown] > UNRELATED]
        self._blank = unlike[are_blank(distorted, best.partners[unlike])] + window.reference.start
        self._inserted = find_inserted_frames(reference, distorted, pairings[0])
        pairs = shown + window.reference.start, partners + distorted.first
        self._overlays = overlays(self._batch.reader, self.comparison.pair, cells, *pairs)
        stalls = find_stalls(reference, distorted, pairings[1])
        self._stalls = [each for each in stalls if each.frame in window.reference]
        self._times = reference.times[margin : part.stop]
        self.numbers = every = window.reference[: len(part)]
        self._partners = self._pairing.partners + window.distorted.start
        spans = every[body.start : body.stop], every[: body.start], every[body.stop :]
        self._spans = dict(zip(PARTS, spans, strict=True))

    def chunk(self, part: str, cell: range) -> Chunk | None:
        def partners(numbers: range) -> list[int]:
            return [int(self._partners[n - self.numbers.start]) for n in numbers]

        if part == "body":
            return self._batch.chunk(
                "aligned", cell, self._spans[part], self._spans[part], partners
            )
        return self._batch.chunk("held", cell, self._spans[part], self.numbers, partners)

    def result(self) -> Result:
        numbers, first, pairing = np.array(self.numbers), self.results[0][1].table, self._pairing
        columns = {name: np.full(len(numbers), np.nan) for name in first.columns}
        taken = np.zeros(len(numbers), bool)
        for chunk, result in self.results:
            rows = np.array(chunk.reference) - self.numbers.start
            taken[rows[-chunk.phase % chunk.step :: chunk.step]] = True
            for name in columns.keys() & result.table.columns:
                columns[name][rows] = result.table.columns[name]
        return Result(
            comparison=self.comparison,
            rows=Rows(numbers, self._partners, self._times, ~pairing.matched).part(taken),
            columns={name: column[taken] for name, column in columns.items()},
            aggregates=first.aggregates,
            evidence=np.sum([result.evidence for _, result in self.results], axis=0),
            distances=(numbers, self._distances),
            blank=self._blank,
            inserted=self._inserted,
            overlays=self._overlays,
            stalls=self._stalls,
            coverage=float(pairing.matched.mean()),
            is_aligned=np.array_equal(pairing.positions, self._advice.positions),
            method=(pairing, self._advice),
        )

    def _pairings(
        self, reference: SignatureSequence, distorted: SignatureSequence
    ) -> tuple[Pairing, Pairing]:
        pair, window, advice = self.comparison.pair, self.comparison.window, None
        if pair.has_reference:
            closer = (
                CloseUps(self._batch.reader, pair.reference, reference.first),
                CloseUps(self._batch.reader, pair.distorted, distorted.first),
            )
            advice = by_content(
                reference,
                distorted,
                window.frame_offset,
                window.time_offset,
                window.reach,
                closer if window.mode == "auto" else None,
            )
            if window.mode == "auto":
                return advice, advice
        if window.mode == "index":
            positions = by_index(reference, distorted, window.frame_offset)
        else:
            positions = by_time(reference, distorted, window.time_offset)
        fixed = make_pairing(reference, distorted, positions, window.mode)
        return fixed, advice or fixed
