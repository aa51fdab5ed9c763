"""Encodes that are open at once, and never score a chunk twice."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property

import vmaf_host
from vmaf_host_media.api import Conformed
from vmaf_host_scoring.alignment.sequence import SignatureSequence
from vmaf_host_scoring.run.chunks import Chunk, ChunkResult, Numbers, Stage, packed, unpacked
from vmaf_host_scoring.run.comparison import Comparison, Round
from vmaf_host_scoring.run.plan import ScorePlan
from vmaf_host_scoring.run.reader import BatchReader
from vmaf_host_scoring.run.window import END

Scored = list[tuple[Comparison, Chunk, ChunkResult]]
Partners = Callable[[range], Sequence[int]]
"""Such a function gives the distorted frames of some reference frames."""

_PIXELS_IN_A_CHUNK = 600 * 1920 * 1080
_SHORTEST, _LONGEST = 150, 1500
_MOST_PADDING = 256


class Progress:
    """Frames done, of those that the stages so far are known to need."""

    def __init__(self, report: vmaf_host.Progress) -> None:
        self._report = report
        self._done = self._total = 0
        self._stage = ""
        self.later = 0
        """The batches that are still to come have this many frames."""

    def begin(self, stage: str, frames: int) -> None:
        self._stage = stage
        self._total = self._done + frames + self.later if frames > 0 else 0

    def advance(self, frames: int = 1) -> None:
        self._done += frames
        self._report(self._done, max(self._total, self._done) if self._total else None, self._stage)


class Batch(ExitStack):
    """The comparisons that share each pass over the reference."""

    def __init__(self, plan: ScorePlan, comparisons: list[Comparison], progress: Progress) -> None:
        super().__init__()
        self.plan, self.comparisons, self.progress = plan, comparisons, progress
        self.specs = [metric.spec for each in comparisons for metric in each.metrics]
        self.step = min(plan.request.metrics.subsample, END)
        # One on each side at least: to see that a video goes on, and to check a sampled frame.
        self.before, self.after = (max(1, *(s.neighbours[n] for s in self.specs)) for n in (0, 1))
        self.remembered = self.before + self.after + 1
        self.reader = self.enter_context(
            BatchReader(comparisons, self.remembered, progress.advance)
        )

    @cached_property
    def chunk_length(self) -> int:
        if self.step > _MOST_PADDING or not all(spec.splittable for spec in self.specs):
            return END
        pixels = max(
            each.pair.geometry.width * each.pair.geometry.height for each in self.comparisons
        )
        frames = min(_LONGEST, max(_SHORTEST, _PIXELS_IN_A_CHUNK // pixels))
        if any(spec.exclusive for spec in self.specs):
            frames *= 10
        return frames + -frames % self.step

    def track(self, side: Conformed, first: int) -> SignatureSequence:
        return self.enter_context(closing(SignatureSequence(first, side.frame_seconds)))

    def take_signatures(
        self, comparison: Comparison, side: Conformed, track: SignatureSequence, stop: int
    ) -> None:
        """Bring a track up to frame `stop`, or to its video's end."""
        for start in range(track.stop, stop, _LONGEST):
            part = range(start, min(start + _LONGEST, stop))
            name = f"signed{int(side is comparison.pair.reference)}-{start}-{part.stop}"
            stored = comparison.checkpoints.load(name)
            frames = stored["frames"] if stored else self.reader.signatures_of(side, part)
            if len(frames) == _LONGEST and not stored:
                comparison.save(name, {"frames": frames})
            track.extend(start, frames)
            if len(frames) < len(part):
                return

    def cells(self, stop: int) -> Iterator[range]:
        """Cut the reference into ranges, alike for all encodes and passes, which then share."""
        first = min(each.window.reference.start for each in self.comparisons)
        return (range(n, n + self.chunk_length) for n in range(first, stop, self.chunk_length))

    def chunk(
        self, stage: Stage, cell: range, span: range, bounds: range, partners: Partners
    ) -> Chunk | None:
        """Return the chunk of `span`'s frames in a cell, with neighbours from within `bounds`."""

        def pairs(start: int, stop: int) -> list[Numbers]:
            numbers = range(max(bounds.start, start), min(bounds.stop, stop))
            return list(zip(numbers, partners(numbers), strict=True))

        if not (own := range(max(span.start, cell.start), min(span.stop, cell.stop))):
            return None
        before = pairs(own.start - self.before, own.start) if self.chunk_length < END else []
        after = pairs(own.stop, own.stop + self.after)
        phase = (own.start - span.start) % self.step
        return Chunk(stage, own, partners(own), before, after, self.step, phase)

    def score(
        self, chunks: Round, reader: BatchReader, threads: int, save_all: bool = False
    ) -> Scored:
        results: dict[Comparison, ChunkResult] = {}
        for comparison, chunk in chunks.items():
            if known := comparison.scored.get(chunk.key()):
                results[comparison] = known
            elif stored := comparison.checkpoints.load(chunk.name()):
                results[comparison] = result = unpacked(stored)
                comparison.resumed_frames += result.frames
                self.progress.advance(result.frames)
        missing = {each: chunks[each] for each in chunks if each not in results and not each.error}
        for comparison, result in reader.score(missing, threads).items():
            results[comparison], chunk = result, chunks[comparison]
            is_long = result.followed_by and result.frames >= _SHORTEST and chunk.stage != "sample"
            if result.table.columns and (is_long or save_all):
                comparison.save(chunk.name(), packed(result))
        return [(comparison, chunks[comparison], result) for comparison, result in results.items()]
