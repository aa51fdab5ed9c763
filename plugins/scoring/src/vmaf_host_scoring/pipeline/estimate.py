"""Scoring a sample of frames, each with its true neighbours."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import attrs
import numpy as np

from vmaf_host_scoring.alignment.content import by_content
from vmaf_host_scoring.alignment.path import NOISE_FLOOR
from vmaf_host_scoring.alignment.signatures import (
    UNRELATED,
    Track,
    distances,
    normalised,
    signature,
)
from vmaf_host_scoring.media.seeking import SeekFailed
from vmaf_host_scoring.media.video import Frame
from vmaf_host_scoring.notices import Notice, plural
from vmaf_host_scoring.pipeline import clues, findings
from vmaf_host_scoring.pipeline.outcome import Outcome, Table
from vmaf_host_scoring.pipeline.runner import Runner
from vmaf_host_scoring.pipeline.sampling import sample_mean
from vmaf_host_scoring.pipeline.stretch import LEAD_IN, Reader, Setup, Stretch
from vmaf_host_scoring.pipeline.window import Window, have_one_rate

_OPENING_FRAMES = 48
_CLUES_EVERY = 8
_MISFIT_RATIO, _MISFIT_RUN, _CERTAIN_MISFIT = 3.0, 3, 8.0


class CannotEstimate(Exception):
    """Every frame must be scored; the text says why."""


@attrs.frozen
class _Pick:
    metrics: dict[str, float]
    distance: float = 0.0
    misfit: float = 1.0
    """How many times better a neighbour of its reference frame fits."""


def estimate(runner: Runner, window: Window, tolerance: float, seed: int, threads: int) -> Outcome:
    setup, pair = runner.setup, runner.setup.pair
    _check_can_sample(setup, window)
    times, other_times = pair.reference.times(), pair.distorted.times()
    span = range(window.reference.start, min(window.reference.stop, len(times)))
    found = _opening_offset(runner, window) if window.mode == "auto" else 0
    apart = window.frames_apart + found
    available = range(window.skipped[1], len(other_times))
    body = range(max(span.start, available.start + apart), min(span.stop, available.stop + apart))
    if not body:
        raise CannotEstimate("the videos seem not to overlap")
    drift = times[body.start : body.stop] - other_times[body.start - apart : body.stop - apart]
    if window.mode != "index" and np.ptp(drift) > pair.reference.frame_seconds / 2:
        raise CannotEstimate("the timestamps of the two videos drift apart")
    sampler = _Sampler(runner, body, apart, available, threads)
    key = str(setup.recipe.key)

    def scores_of(positions: list[int]) -> list[float]:
        picks = sampler.score([body[position] for position in positions])
        if window.mode == "auto" and sampler.looks_misaligned():
            raise CannotEstimate("the sampled frames do not all line up")
        return [pick.metrics[key] for pick in picks]

    sample = sample_mean(len(body), tolerance, seed, scores_of)
    if sample is None:
        raise CannotEstimate("that tolerance needs most of this video's frames")
    played = sample.mean * len(body)
    for missing in (range(span.start, body.start), range(body.stop, span.stop)):
        if missing:
            count = min(len(missing), max(8, len(missing) * len(sample.frames) // len(body)))
            frames = [missing[(2 * n + 1) * len(missing) // (2 * count)] for n in range(count)]
            played += len(missing) * float(np.mean([p.metrics[key] for p in sampler.score(frames)]))
    table = sampler.table(times)
    counts = len(span), len(available) if window.is_whole else len(body)
    notices = list(_notices(sampler, window, found, counts, table))
    return Outcome(
        table=table,
        coverage=len(body) / len(span),
        alignment={
            "method": "content" if found else "index",
            "offset": window.offset + found,
            "reference_frames": counts[0],
            "distorted_frames": counts[1],
            "frames_scored": len(sample.frames),
            "dropped": None,
            "duplicated": None,
            "confident": False,
            "note": "Alignment was checked only at the start and at the sampled frames; a freeze "
            "or other short fault between them is not seen, nor is it in the interval.",
        },
        notices=notices,
        sample=sample,
        as_played=played / len(span),
    )


def _check_can_sample(setup: Setup, window: Window) -> None:
    temporal = setup.recipe.xpsnr or any(
        each.name == "speed_temporal" or each.options.get("enable_apsnr") == "true"
        for each in setup.recipe.all_features()
    )
    if temporal or setup.recipe.heatmaps:
        raise CannotEstimate("one of the features needs every frame")
    if not have_one_rate(setup.pair) and window.mode != "index":
        raise CannotEstimate("the frame rates differ")
    for name, side in setup.pair.sides.items():
        if not side.can_seek():
            raise CannotEstimate(f"the {name} video does not allow exact seeking")


def _opening_offset(runner: Runner, window: Window) -> int:
    """Align the first frames; look as far as the search reaches only if they are not clean."""
    sides = list(runner.setup.pair.sides.values())
    starts = (
        window.reference.start,
        max(window.skipped[1], window.reference.start - window.frames_apart),
    )
    reach = math.ceil(window.reach / sides[0].frame_seconds)
    with (
        closing(Track(starts[0], sides[0].frame_seconds)) as reference,
        closing(Track(starts[1], sides[1].frame_seconds)) as distorted,
    ):
        for length in (_OPENING_FRAMES, 2 * _OPENING_FRAMES + reach):
            for side, track in enumerate((reference, distorted)):
                for seen in runner.watch(
                    side, range(track.first + len(track), track.first + length)
                ):
                    track.extend(seen.signatures, seen.times.tolist())
            if not (len(reference) and len(distorted)):
                return 0
            plan = by_content(
                reference, distorted, window.frames_apart, window.seconds_apart, window.reach
            )
            if plan.method == "index" and plan.is_certain:
                break
    return plan.offset


class _Sampler:
    def __init__(
        self, runner: Runner, body: range, apart: int, available: range, threads: int
    ) -> None:
        self.setup = runner.setup
        self.body = body
        self.picks: dict[int, _Pick] = {}
        self.clues = [clues.no_clues()]
        self._progress = runner.progress
        self._apart, self._available, self._threads = apart, available, threads
        motion = {key for each in self.setup.recipe.all_features() for key in each.options}
        self._lead = (
            LEAD_IN if motion & {"motion_five_frame_window", "motion_moving_average"} else 1
        )

    def partner(self, frame: int) -> int:
        return min(max(frame - self._apart, self._available.start), self._available.stop - 1)

    def score(self, frames: list[int]) -> list[_Pick]:
        self._progress.begin("sampling", len(frames))
        inner = [n for n in frames if self.body.start + LEAD_IN <= n < self.body.stop - 1]
        lanes = [lane.tolist() for lane in np.array_split(inner, self._threads) if len(lane)]
        try:
            with ThreadPoolExecutor(self._threads) as pool:
                for picks in pool.map(self._score_inner, lanes):
                    self.picks |= picks
        except SeekFailed:
            raise CannotEstimate("a seek did not land where it should") from None
        with closing(Reader(self.setup, self._progress.advance)) as reader:
            for frame in frames:
                if frame not in self.picks:
                    self.picks[frame] = self._score_at_edge(reader, frame)
        return [self.picks[frame] for frame in frames]

    def looks_misaligned(self) -> bool:
        picks = [self.picks[frame] for frame in sorted(self.picks)]
        is_off = np.array(
            [each.misfit > _MISFIT_RATIO or each.distance > UNRELATED for each in picks]
        )
        # One mild misfit is a frame that the encoder skipped; an edit shifts all that follows.
        crowded = np.convolve(is_off, np.ones(2 * _MISFIT_RUN))
        is_certain = any(each.misfit > _CERTAIN_MISFIT for each in picks)
        return is_certain or bool(crowded.max() >= _MISFIT_RUN or is_off[-2:].all())

    def table(self, times: np.typing.NDArray[np.float64]) -> Table:
        frames = sorted(self.picks)
        names = self.picks[frames[0]].metrics
        return Table(
            reference=np.array(frames),
            distorted=np.array([self.partner(frame) for frame in frames]),
            times=times[frames],
            held=np.array([frame not in self.body for frame in frames]),
            columns={
                name: np.array([self.picks[n].metrics[name] for n in frames]) for name in names
            },
        )

    def _score_inner(self, frames: list[int]) -> dict[int, _Pick]:
        """Feed each frame between its neighbours, and let libvmaf's subsampling skip those."""
        pair, step = self.setup.pair, self._lead + 2
        depth = pair.geometry.depth
        needed = sorted({n + shift for n in frames for shift in range(-self._lead, 2)})
        fits = []
        with (
            closing(pair.reference.pick(needed)) as references,
            closing(pair.distorted.pick([self.partner(n) for n in frames])) as encodes,
            closing(self.setup.start(1, step)) as run,
        ):
            numbered = zip(needed, references, strict=True)
            around: dict[int, Frame] = {}
            for position, (number, distorted) in enumerate(zip(frames, encodes, strict=True)):
                around = {n: frame for n, frame in around.items() if n >= number - self._lead}
                while number + 1 not in around:
                    around.update([next(numbered)])
                neighbours = list(around.values())
                for reference in neighbours[:1] * (0 if position else 2) + neighbours:
                    run.feed(reference, distorted)
                marks = normalised(
                    np.array([signature(f.plane(0), depth) for f in (distorted, *neighbours[-3:])])
                )
                found = distances(marks[:1], marks[1:])[0] + NOISE_FLOOR
                fits.append((float(found[1]), float(found[1] / found.min())))
                if position % _CLUES_EVERY == 0:
                    sampled = clues.sample_clues(around[number], distorted, depth)
                    sampled[clues.DIFFERING] = not clues.are_equal(around[number], distorted)
                    self.clues.append(sampled)
                self._progress.advance()
            columns = run.finish().columns
        return {
            number: _Pick(
                {name: column[(n + 1) * step] for name, column in columns.items()}, *fits[n]
            )
            for n, number in enumerate(frames)
        }

    def _score_at_edge(self, reader: Reader, frame: int) -> _Pick:
        bounds = self.body if frame in self.body else range(frame + 3)
        before, after = (
            [(n, self.partner(n)) for n in numbers if n in bounds]
            for numbers in (range(frame - LEAD_IN, frame), range(frame + 1, frame + 3))
        )
        scored = reader.score(
            Stretch(range(frame, frame + 1), [self.partner(frame)], before, after), 1
        )
        return _Pick({name: float(column[0]) for name, column in scored.columns.items()})


def _notices(
    sampler: _Sampler, window: Window, found: int, counts: tuple[int, int], table: Table
) -> Iterator[Notice]:
    is_aligned = not sampler.looks_misaligned()
    fits = np.array([sampler.picks[frame].distance for frame in table.reference.tolist()])
    yield from findings.content_notices(
        fits, table.reference - window.skipped[0], sampler.setup.pair
    )
    if found:
        yield Notice(
            "frame_offset",
            f"The distorted video is {plural(abs(found))} out (offset {found}); corrected.",
        )
    if not is_aligned:
        yield Notice(
            "alignment_uncertain",
            "Some sampled frames fit a neighbour better, and the pairing was fixed by the call.",
        )
    if counts[0] != counts[1] + window.offset + found:
        yield Notice(
            "length_mismatch",
            f"The reference has {counts[0]} frames and the distorted video {counts[1]}.",
        )
    yield from findings.picture_notices(
        np.sum(sampler.clues, axis=0), table, sampler.setup, is_aligned
    )
