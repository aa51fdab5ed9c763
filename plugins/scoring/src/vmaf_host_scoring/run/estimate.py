"""Scoring a sample of frames, each with its true neighbours."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import attrs
import numpy as np

from vmaf_host_media.api import (
    SIZE,
    UNRELATED,
    Conformed,
    SeekFailed,
    Times,
    Video,
    distances,
    normalised,
)
from vmaf_host_scoring.alignment.content import by_content
from vmaf_host_scoring.alignment.fit import NOISE_FLOOR
from vmaf_host_scoring.alignment.overlay import overlaid_cells
from vmaf_host_scoring.alignment.sequence import SignatureSequence
from vmaf_host_scoring.metrics.registry import no_such_column
from vmaf_host_scoring.run import evidence
from vmaf_host_scoring.run.batch import Batch
from vmaf_host_scoring.run.chunks import Chunk, ChunkResult
from vmaf_host_scoring.run.comparison import Comparison, Result, Round, Rows, Sampling
from vmaf_host_scoring.run.executors import on_threads
from vmaf_host_scoring.run.pixels import overlays
from vmaf_host_scoring.run.plan import scales_of
from vmaf_host_scoring.run.sampling import Sample

_MOST_UNEVEN = 0.005
_OPENING_FRAMES, _EDGE_FRAMES = 48, 4
_MISFIT_RATIO, _MISFIT_RUN, _CERTAIN_MISFIT = 3.0, 3, 8.0


class _CannotEstimate(Exception):
    """Every frame must be scored; the text says why."""


@attrs.frozen
class _Pick:
    """One sampled frame."""

    scores: dict[str, float]
    distance: float = 0.0
    misfit: float = 1.0
    """A neighbour of the pick's reference frame fits this many times better."""


def estimate(batch: Batch) -> list[Result]:
    """Return a batch's estimates. An encode with none has an `error`, or is `not_sampled`."""
    samplers: dict[Comparison, _Sampler] = {}
    openings: dict[Conformed, SignatureSequence] = {}
    for comparison in batch.comparisons:
        with _trying(comparison):
            samplers[comparison] = _Sampler(batch, comparison, openings)
    while wanted := {c: frames for c, each in samplers.items() if (frames := each.wanted())}:
        batch.progress.begin("sampling", sum(map(len, wanted.values())))
        every = np.unique(np.concatenate([*wanted.values()]))
        lanes = [set(each.tolist()) for each in np.array_split(every, batch.plan.threads)]
        rounds = [{c: it for c in wanted if (it := samplers[c].inner(wanted[c], n))} for n in lanes]
        edges: dict[int, Round] = {}
        for comparison, frames in wanted.items():
            for chunk in samplers[comparison].edges(frames):
                edges.setdefault(chunk.reference[0], {})[comparison] = chunk
        at_edges = (batch.score(edges[frame], batch.reader, 1) for frame in sorted(edges))
        try:
            inside = on_threads(batch, rounds, len(lanes), _frames_read)
            for comparison, chunk, result in chain(inside, *at_edges):
                samplers[comparison].add(chunk, result)
        except SeekFailed as error:  # in the reference
            for comparison in wanted:
                comparison.error = error
        for comparison in wanted:
            with _trying(comparison):
                samplers[comparison].judge()
            if comparison.error or comparison.not_sampled:
                del samplers[comparison]
    return [each.result() for each in samplers.values()]


@contextmanager
def _trying(comparison: Comparison) -> Iterator[None]:
    with comparison.failing():
        try:
            yield
        except _CannotEstimate as reason:
            comparison.not_sampled = str(reason)
    if isinstance(comparison.error, SeekFailed):
        comparison.error, comparison.not_sampled = None, "a seek did not land where it should"


def _uneven_share(steps: Times) -> float:
    """Return the share of the time that is in holds and bursts. A camera's jitter is neither."""
    usual = np.median(steps)
    gaps = abs(steps - usual)
    return float(gaps[gaps > usual / 3].sum() / max(steps.sum(), 1e-9))


def _frames_read(chunks: Round) -> dict[Video, list[int]]:
    numbers: dict[Video, set[int]] = {}
    for each, chunk in chunks.items():
        numbers.setdefault(each.pair.reference.video, set()).update(chunk.reference)
        numbers.setdefault(each.pair.distorted.video, set()).update(chunk.partners)
    return {video: sorted(frames) for video, frames in numbers.items()}


class _Sampler:
    """The estimate of one encode."""

    def __init__(
        self, batch: Batch, comparison: Comparison, openings: dict[Conformed, SignatureSequence]
    ):
        self._batch, self._comparison = batch, comparison
        pair, window = self._comparison.pair, self._comparison.window
        self._check()
        self._times, other_times = pair.reference.times(), pair.distorted.times()
        span = range(window.reference.start, min(window.reference.stop, len(self._times)))
        self._overlaid = np.zeros(SIZE, bool)
        self._found = self._opening_offset(openings) if window.mode == "auto" else 0
        self._offset = offset = window.frame_offset + self._found
        self._available = had = range(window.skipped[1], len(other_times))
        body = range(max(span.start, had.start + offset), min(span.stop, had.stop + offset))
        if not body:
            raise _CannotEstimate("the videos seem not to overlap")
        shown = other_times[body.start - offset : body.stop - offset]
        drift = np.ptp(self._times[body.start : body.stop] - shown)
        if window.mode != "index" and drift > pair.reference.frame_seconds / 2:
            raise _CannotEstimate("the timestamps of the two videos drift apart")
        steps = np.diff(self._times[span.start : span.stop + 1])
        if steps.size and _uneven_share(steps) > _MOST_UNEVEN:
            raise _CannotEstimate("the frame rate varies, so frames weigh differently")
        self._span, self._body = span, body
        self._inside = range(body.start + max(_EDGE_FRAMES, batch.before), body.stop - batch.after)
        self._picks: dict[int, _Pick] = {}
        self._evidence = evidence.no_evidence()
        options, self._column = batch.plan.request.estimate, str(batch.plan.column)
        self._scale = (scales_of(batch.plan.metrics) | scales_of(comparison.metrics))[self._column]
        self._sample = Sample(len(body), options.tolerance or 0, options.seed, self._scale)
        self._check_saves_work()
        opening = np.array(body[:_OPENING_FRAMES])
        self._overlays = overlays(batch.reader, pair, self._overlaid, opening, opening - offset)

    def wanted(self) -> list[int]:
        """Return the frames to score next: the sample's, and then some that the encode lacks."""
        frames = [self._body[place] for place in self._sample.wanted]
        return frames or [n for _, some in self._missing() for n in some if n not in self._picks]

    def inner(self, frames: list[int], lane: set[int]) -> Chunk | None:
        """Return a chunk of a lane's frames, each between neighbours that the step then skips."""
        around = range(-self._batch.before, self._batch.after + 1)
        own = [n for n in frames if n in lane and n in self._inside]
        moves = any(each.heavy for each in self._batch.specs)
        pairs = [
            (n + shift, self._partner(n + shift if moves else n)) for n in own for shift in around
        ]
        if not pairs:
            return None
        reference, partners = zip(*pairs[:1] * around.stop, *pairs, strict=True)
        return Chunk("sample", reference, partners, step=len(around))

    def edges(self, frames: list[int]) -> Iterator[Chunk]:
        for frame in (n for n in frames if n not in self._inside):
            bounds = self._body if frame in self._body else range(frame + self._batch.after + 1)
            own = range(frame, frame + 1)
            chunk = self._batch.chunk(
                "aligned", own, own, bounds, lambda n: [*map(self._partner, n)]
            )
            if chunk:
                yield chunk

    def add(self, chunk: Chunk, result: ChunkResult) -> None:
        is_inner = chunk.stage == "sample"
        if is_inner:
            self._evidence += result.evidence
        for row in range(chunk.step if is_inner else 0, result.frames, chunk.step):
            pick = _Pick({name: float(each[row]) for name, each in result.table.columns.items()})
            if is_inner:
                shown = normalised(result.distorted["signature"][row : row + 1, ~self._overlaid])
                around = normalised(
                    result.reference["signature"][row - 1 : row + 2, ~self._overlaid]
                )
                found = distances(shown, around)[0] + NOISE_FLOOR
                pick = _Pick(pick.scores, float(found[1]), float(found[1] / found.min()))
            self._picks[chunk.reference[row]] = pick

    def judge(self) -> None:
        if self._sample.wanted and not self._comparison.error:
            if self._comparison.window.mode == "auto" and self._looks_misaligned():
                raise _CannotEstimate("the sampled frames do not all line up")
            self._sample.add(self._scores([self._body[place] for place in self._sample.wanted]))
            self._check_saves_work()

    def result(self) -> Result:
        frames, sample, span, body = sorted(self._picks), self._sample, self._span, self._body
        parts = [(len(body), sample.mean)]
        parts += [(n, self._scale.mean(np.array(self._scores(f)))) for n, f in self._missing()]
        lengths, means = np.array(parts).T
        counts = len(span), len(self._available if self._comparison.window.is_whole else body)
        numbers, partners = np.array(frames), np.array([*map(self._partner, frames)])
        return Result(
            comparison=self._comparison,
            rows=Rows(
                numbers,
                partners,
                self._times[frames],
                numbers.clip(body.start, body[-1]) != numbers,
            ),
            columns={
                name: np.array([self._picks[n].scores[name] for n in frames])
                for name in self._picks[frames[0]].scores
            },
            evidence=self._evidence,
            distances=(numbers, np.array([self._picks[n].distance for n in frames])),
            overlays=self._overlays,
            coverage=len(body) / len(span),
            is_aligned=not self._looks_misaligned(),
            method=Sampling(
                sample=sample,
                as_played=self._scale.mean(means, lengths),
                offset=self._found,
                counts=counts,
            ),
        )

    def _check(self) -> None:
        pair = self._comparison.pair
        for spec in self._batch.specs:
            can_skip = spec.heavy or spec.reference_neighbours_only or not any(spec.neighbours)
            if not (spec.splittable and can_skip):
                raise _CannotEstimate("one of the features needs every frame")
        if not pair.has_one_rate and self._comparison.window.mode != "index":
            raise _CannotEstimate("the frame rates differ")
        for name, side in pair.sides.items():
            if not side.can_seek():
                raise _CannotEstimate(f"the {name} video does not allow exact seeking")

    def _check_saves_work(self) -> None:
        if not (self._sample.wanted or self._sample.is_tight):
            raise _CannotEstimate("that tolerance needs most of this video's frames")

    def _opening_offset(self, openings: dict[Conformed, SignatureSequence]) -> int:
        """Align the first frames; look as far as the search reaches only if they are not clean."""
        batch, pair, window = self._batch, self._comparison.pair, self._comparison.window
        first = max(window.skipped[1], window.reference.start - window.frame_offset)
        if pair.reference not in openings:
            openings[pair.reference] = batch.track(pair.reference, window.reference.start)
        whole, distorted = openings[pair.reference], batch.track(pair.distorted, first)
        reach = math.ceil(window.reach / pair.reference.frame_seconds)
        for length in (_OPENING_FRAMES, 2 * _OPENING_FRAMES + reach):
            for side, track in ((pair.reference, whole), (pair.distorted, distorted)):
                batch.take_signatures(self._comparison, side, track, track.first + length)
            if not (len(whole) and len(distorted)):
                return 0
            self._overlaid = overlaid_cells(whole.head(length), distorted, window.frame_offset)
            tracks = whole.head(length).without(self._overlaid), distorted.without(self._overlaid)
            pairing = by_content(*tracks, window.frame_offset, window.time_offset, window.reach)
            if pairing.method == "index" and pairing.is_certain:
                break
        return pairing.offset

    def _partner(self, frame: int) -> int:
        return min(max(frame - self._offset, self._available.start), self._available.stop - 1)

    def _scores(self, frames: list[int]) -> list[float]:
        if self._column not in (known := self._picks[frames[0]].scores):
            raise no_such_column(self._column, known)
        scores = [self._picks[frame].scores[self._column] for frame in frames]
        return list(self._scale.finite(np.array(scores)))

    def _missing(self) -> Iterator[tuple[int, list[int]]]:
        """Yield the length of a start or end that the encode lacks, and frames to stand for it."""
        span, body = self._span, self._body
        for part in filter(None, (range(span.start, body.start), range(body.stop, span.stop))):
            count = min(len(part), max(8, len(part) * len(self._sample.frames) // len(body)))
            yield len(part), [part[(2 * n + 1) * len(part) // (2 * count)] for n in range(count)]

    def _looks_misaligned(self) -> bool:
        picks = [self._picks[frame] for frame in sorted(self._picks)]
        is_off = np.array([p.misfit > _MISFIT_RATIO or p.distance > UNRELATED for p in picks])
        # One mild misfit is a frame that the encoder skipped; an edit shifts all that follows.
        crowded = np.convolve(is_off, np.ones(2 * _MISFIT_RUN))
        is_certain = any(each.misfit > _CERTAIN_MISFIT for each in picks)
        return is_certain or bool(crowded.max() >= _MISFIT_RUN or is_off[-2:].all())
