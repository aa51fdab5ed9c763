"""Scoring a whole pair.

Most pairs are clean, so the first pass scores by position while it takes every frame's
signature. Only if the signatures then call for other pairs is anything scored again.
"""

from collections.abc import Iterator
from contextlib import closing

import attrs
import numpy as np

from vmaf_host_scoring.alignment.content import by_content
from vmaf_host_scoring.alignment.path import Positions
from vmaf_host_scoring.alignment.plan import (
    Plan,
    by_index,
    by_time,
    make_plan,
)
from vmaf_host_scoring.alignment.signatures import Track, Vectors, paired_distances
from vmaf_host_scoring.engines.engine import Column
from vmaf_host_scoring.media.identity import changed_while_read
from vmaf_host_scoring.pipeline.clues import Clues
from vmaf_host_scoring.pipeline.outcome import Table
from vmaf_host_scoring.pipeline.runner import Runner
from vmaf_host_scoring.pipeline.stretch import LEAD_IN, LEAD_OUT, Scored, Seen, Stretch
from vmaf_host_scoring.pipeline.window import END, Window, have_one_rate, nothing_to_score


@attrs.frozen(kw_only=True)
class Measurement:
    table: Table
    aggregates: dict[str, float]
    clues: Clues
    distances: Vectors
    """Of each reference frame from its best partner; 0 if it has none."""
    plan: Plan
    advice: Plan
    """What the pictures say; `plan` differs from it if the caller chose the pairing."""

    @property
    def is_aligned(self) -> bool:
        return np.array_equal(self.plan.positions, self.advice.positions)


def measure(runner: Runner, window: Window) -> Measurement:
    pair = runner.setup.pair
    with (
        closing(Track(window.surveyed.start, pair.reference.frame_seconds)) as reference,
        closing(Track(window.distorted.start, pair.distorted.frame_seconds)) as distorted,
    ):
        _first_pass(runner, window, reference, distorted)
        margin = window.reference.start - window.surveyed.start
        part = range(margin, min(len(reference), margin + len(window.reference)))
        for name, frames in (("reference", part), ("distorted", distorted)):
            if not len(frames):
                raise nothing_to_score(f"The {name} video has no frames in that range")
        whole_plan, whole_advice = _plans(window, reference, distorted)
        plan, advice = whole_plan.cut(part), whole_advice.cut(part)
        if not plan.body:
            raise nothing_to_score("The distorted video has none of those frames of the reference")
        best = advice if advice.body else plan
        shown = np.flatnonzero(best.matched)
        distances = np.zeros(len(part))
        distances[shown] = paired_distances(
            reference, shown + margin, distorted, best.partners[shown]
        )
        times = reference.times[margin : part.stop]
    numbers = np.arange(len(times)) + window.reference.start
    partners = plan.partners + window.distorted.start
    body = plan.body
    runner.progress.begin("scoring the aligned frames", len(times))
    parts = {"body": list(runner.score(_stretches(runner, numbers, partners, body, body)))}
    spans = {"head": range(body.start), "body": body, "tail": range(body.stop, len(times))}
    for name in ("head", "tail") if runner.setup.recipe.key else ():
        stretches = _stretches(runner, numbers, partners, spans[name], range(len(times)))
        parts[name] = list(runner.score(attrs.evolve(s, models_only=True) for s in stretches))
    columns = {name: np.full(len(times), np.nan) for name in parts["body"][0].columns}
    is_scored = np.zeros(len(times), bool)
    for name, results in parts.items():
        _fill(columns, spans[name], results)
        is_scored[spans[name][:: runner.setup.subsample]] = True
    return Measurement(
        table=Table(
            reference=numbers[is_scored],
            distorted=partners[is_scored],
            times=times[is_scored],
            held=~plan.matched[is_scored],
            columns={name: column[is_scored] for name, column in columns.items()},
        ),
        aggregates=parts["body"][0].aggregates,
        clues=np.sum([each.clues for each in parts["body"]], axis=0),
        distances=distances,
        plan=plan,
        advice=advice,
    )


def _first_pass(runner: Runner, window: Window, reference: Track, distorted: Track) -> None:
    pair, apart = runner.setup.pair, window.frames_apart
    tracks, ranges = (reference, distorted), (window.surveyed, window.distorted)
    counts = [side.video.info.frame_count or 0 for side in pair.sides.values()]

    def watch_until(side: int, stop: int) -> None:
        for seen in runner.watch(side, range(ranges[side].start + len(tracks[side]), stop)):
            _extend(tracks[side], seen)

    start = max(window.reference.start, window.distorted.start + apart)
    stop = min(window.reference.stop, window.distorted.stop + apart)
    if start < stop and (window.mode == "index" or have_one_rate(pair)):
        runner.progress.begin(
            "scoring", min(stop, min(counts)) - start if min(counts) > start else None
        )
        watch_until(0, start)
        watch_until(1, start - apart)
        stretches = _straight_stretches(range(start, stop), apart, runner.stretch_length)
        with closing(runner.score(stretches, tentative=window.mode == "auto")) as results:
            for scored in results:
                _extend(reference, scored.reference)
                _extend(distorted, scored.distorted)
                if not scored.followed:
                    break
    left = sum(
        max(0, min(n, r.stop) - r.start - len(t))
        for n, r, t in zip(counts, ranges, tracks, strict=True)
    )
    runner.progress.begin("aligning", left)
    for side in (0, 1):
        watch_until(side, ranges[side].stop)


def _extend(track: Track, seen: Seen) -> None:
    track.extend(seen.signatures, seen.times.tolist())


def _straight_stretches(numbers: range, apart: int, length: int) -> Iterator[Stretch]:
    for start in numbers[::length]:
        stop = min(numbers.stop, start + length)
        yield Stretch(
            range(start, stop),
            range(start - apart, stop - apart),
            [(n, n - apart) for n in range(max(numbers.start, start - LEAD_IN), start)],
            [(n, n - apart) for n in range(stop, min(numbers.stop, stop + LEAD_OUT))],
        )


def _stretches(
    runner: Runner, numbers: Positions, partners: Positions, span: range, bounds: range
) -> Iterator[Stretch]:
    """Cut `span` up; neighbours come from within `bounds`."""

    def pairs(start: int, stop: int) -> list[tuple[int, int]]:
        part = slice(max(bounds.start, start), min(bounds.stop, stop))
        return list(zip(numbers[part].tolist(), partners[part].tolist(), strict=True))

    length = runner.stretch_length
    for start in span[::length]:
        stop = min(span.stop, start + length)
        yield Stretch(
            range(int(numbers[start]), int(numbers[stop - 1]) + 1),
            partners[start:stop].tolist(),
            pairs(start - LEAD_IN, start) if length < END else [],
            pairs(stop, stop + LEAD_OUT),
        )


def _plans(window: Window, reference: Track, distorted: Track) -> tuple[Plan, Plan]:
    advice = by_content(
        reference, distorted, window.frames_apart, window.seconds_apart, window.reach
    )
    if window.mode == "auto":
        return advice, advice
    if window.mode == "index":
        positions = by_index(reference, distorted, window.frames_apart)
    else:
        positions = by_time(reference, distorted, window.seconds_apart)
    return make_plan(reference, distorted, positions, window.mode), advice


def _fill(columns: dict[str, Column], span: range, results: list[Scored]) -> None:
    if sum(map(len, results)) != len(span):
        raise changed_while_read()
    for name in results[0].columns if results else ():
        if name in columns:
            columns[name][span.start : span.stop] = np.concatenate(
                [r.columns[name] for r in results]
            )
