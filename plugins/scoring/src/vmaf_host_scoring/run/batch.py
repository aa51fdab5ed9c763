"""Encodes that are open at once, and never score a chunk twice."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

import attrs

from vmaf_host_scoring.alignment.track import Track
from vmaf_host_scoring.conform.conformed import Conformed
from vmaf_host_scoring.run.chunks import Chunk, ChunkResult, Round, packed, unpacked
from vmaf_host_scoring.run.comparison import Comparison
from vmaf_host_scoring.run.plan import Plan
from vmaf_host_scoring.run.reader import Reader
from vmaf_host_scoring.run.window import END

Reporter = Callable[[float, float | None, str], None]

_PIXELS_IN_A_CHUNK = 600 * 1920 * 1080
_SHORTEST, _LONGEST = 150, 1500
_MOST_PADDING = 256


class Progress:
    """Frames done, of those that the stages so far are known to need."""

    def __init__(self, report: Reporter) -> None:
        self._report = report
        self._done = self._total = 0
        self._stage = ""
        self.later = 0
        """The frames of batches that are still to come."""

    def begin(self, stage: str, frames: int) -> None:
        self._stage, self._total = stage, (self._done + frames + self.later if frames > 0 else 0)

    def advance(self, frames: int = 1) -> None:
        self._done += frames
        self._report(self._done, max(self._total, self._done) if self._total else None, self._stage)


class Batch(ExitStack):
    """The comparisons that share each pass over the reference."""

    def __init__(self, plan: Plan, comparisons: list[Comparison], progress: Progress) -> None:
        super().__init__()
        self.plan, self.comparisons, self.progress = plan, comparisons, progress
        self.specs = [metric.spec for each in comparisons for metric in each.metrics]
        self.step = min(plan.request.metrics.subsample, END)
        # One on each side at least: to see that a video goes on, and to check a sampled frame.
        self.before, self.after = (max(1, *(s.neighbours[n] for s in self.specs)) for n in (0, 1))
        self.remembered = self.before + self.after + 1
        self.reader = self.enter_context(Reader(comparisons, self.remembered, progress.advance))

    @property
    def chunk_length(self) -> int:
        if self.step > _MOST_PADDING or not all(spec.splittable for spec in self.specs):
            return END
        pixels = max(
            each.pair.geometry.width * each.pair.geometry.height for each in self.comparisons
        )
        frames = min(_LONGEST, max(_SHORTEST, _PIXELS_IN_A_CHUNK // pixels))
        frames *= 10 if any(spec.exclusive for spec in self.specs) else 1
        return frames + -frames % self.step

    def track(self, side: Conformed, first: int) -> Track:
        return self.enter_context(closing(Track(first, side.frame_seconds)))

    def sign(self, comparison: Comparison, side: Conformed, track: Track, stop: int) -> None:
        """Bring a track up to frame `stop`, or to its video's end."""
        for start in range(track.stop, stop, _LONGEST):
            part = range(start, min(start + _LONGEST, stop))
            name = f"signed{int(side is comparison.pair.reference)}-{start}-{part.stop}"
            stored = comparison.checkpoints.load(name)
            frames = stored["frames"] if stored else self.reader.signed(side, part)
            if len(frames) == _LONGEST and not stored:
                comparison.save(name, {"frames": frames})
            track.extend(start, frames)
            if len(frames) < len(part):
                return

    def is_done(self, chunk: Chunk) -> bool:
        comparison = self.comparisons[chunk.encode]
        return chunk.key() in comparison.scored or comparison.checkpoints.holds(_name(chunk))

    def score(
        self, chunks: Round, reader: Reader, threads: int, *, save_all: bool = False
    ) -> Iterator[tuple[Chunk, ChunkResult | Exception]]:
        missing = []
        for chunk in chunks:
            comparison = self.comparisons[chunk.encode]
            if known := comparison.scored.get(chunk.key()):
                yield chunk, known
            elif stored := comparison.checkpoints.load(_name(chunk)):
                result = unpacked(stored)
                comparison.resumed_frames += result.frames
                self.progress.advance(result.frames)
                yield chunk, self._remembered(chunk, result)
            else:
                missing.append(chunk)
        for chunk, outcome in zip(missing, reader.score(missing, threads), strict=True):
            if isinstance(outcome, ChunkResult) and outcome.table.columns:
                is_worth_saving = outcome.followed_by and outcome.frames >= _SHORTEST
                if save_all or (is_worth_saving and chunk.stage != "sample"):
                    self.comparisons[chunk.encode].save(_name(chunk), packed(outcome))
                self._remembered(chunk, outcome)
            yield chunk, outcome

    def _remembered(self, chunk: Chunk, result: ChunkResult) -> ChunkResult:
        """The first pass's scores stand wherever the pictures confirm its pairs."""
        if chunk.stage == "first":
            done = attrs.evolve(
                chunk,
                reference=chunk.reference[: result.frames],
                partners=chunk.partners[: result.frames],
                after=chunk.after[: result.followed_by],
            )
            none = result.reference[:0].copy()
            light = attrs.evolve(result, reference=none, distorted=none)
            self.comparisons[chunk.encode].scored[done.key()] = light
        return result


def _name(chunk: Chunk) -> str:
    return f"{chunk.stage}-{chunk.key()}"
