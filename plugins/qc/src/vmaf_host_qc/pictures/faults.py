"""Finding picture faults in the measured columns. What the master has too is no fault."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.api import Times
from vmaf_host_qc.faults import (
    Finding,
    Limits,
    Span,
    at_each,
    joined_if_dense,
    merged,
    overlap,
    runs_of,
    span_of,
)
from vmaf_host_qc.pictures.between import UnpairedFrame
from vmaf_host_qc.pictures.checks import CHECKS
from vmaf_host_qc.pictures.metric import BLACK, DARKER_BY, STILL
from vmaf_host_qc.pictures.unexplained import ASPECTS, region_in, unexplained
from vmaf_host_scoring.api import Failure, Report

FLICKER = 0.3
"""Faults with fewer than this many seconds between them are seen as one."""
_NEARLY_ALL, _SLIDE_SHOW_RATE = 0.8, 2
_LEAST_FREEZE, _MASTERS_MOTION = 0.25, 8 * STILL
_REST = 12
_BLOCKY = ("content", "noise", "blur")


def picture_faults(
    report: Report, between: Sequence[UnpairedFrame], rate: float, limits: Limits
) -> Iterator[Finding]:
    """Yield the faults of an encode's pictures.

    `between` has the odd unpaired frames, and `rate` is the encode's frames a second.
    """
    differences = list(_differences(report, between, limits)) if report.has_reference else []
    only_names = [
        each.code
        for each in CHECKS
        if each.only_names and report.has_reference and f"added_{each.code}" not in limits.of_checks
    ]
    for failure in _named_faults(report, between, rate, limits):
        is_borne_out = any(
            overlap(span_of(failure), span_of(e.failure))
            for e in differences
            if e.subject in _BLOCKY
        )
        yield Finding(failure, failure.code not in only_names or is_borne_out)
    yield from differences


def _differences(
    report: Report, between: Sequence[UnpairedFrame], limits: Limits
) -> Iterator[Finding]:
    columns, own = report.columns, ~report.rows.held
    starts = report.rows.time[own]
    ends = starts + report.durations()[own]
    vmaf = columns[report.key] if report.key and report.scale.is_vmaf else None
    found = dict(unexplained(columns, vmaf, starts, limits.picture_difference))
    spans = [
        (starts[r.start], ends[r.stop - 1]) for r in runs_of(np.any([*found.values()], axis=0))
    ]
    unpaired = [each for each in between if not each.is_black]
    places = merged([*spans, *(each.span for each in unpaired)], FLICKER)
    # Only places of one aspect can be one fault.
    if not unpaired and len({_main_aspect(found, starts, each) for each in places}) == 1:
        places = joined_if_dense(places)
    for failure in at_each("picture_differs", "", places):
        span = span_of(failure)
        is_inside = (starts >= span[0]) & (starts < span[1])
        aspects = Counter({name: int((flags & is_inside).sum()) for name, flags in found.items()})
        regions = columns["residual_region"][is_inside & np.any([*found.values()], axis=0)].tolist()
        for each in (each for each in unpaired if span[0] <= each.span[0] < span[1]):
            aspects[each.aspect] += 1
            regions.append(each.region)
        ((aspect, _),) = aspects.most_common(1)
        width, height, left, top = region_in(np.array(regions), report.size)
        region = f"{width}:{height}:{left}:{top}"
        is_whole = width * height > _NEARLY_ALL * report.size[0] * report.size[1]
        where = "all over" if is_whole else f"at {region} (W:H:X:Y)"
        message = f"The picture {ASPECTS[aspect]}, {where},{failure.message}"
        yield Finding.of(attrs.evolve(failure, message=message, region=region), aspect)


def _main_aspect(found: dict[str, NDArray[np.bool_]], starts: Times, span: Span) -> str:
    is_inside = (starts >= span[0]) & (starts < span[1])
    return max(found, key=lambda name: int((found[name] & is_inside).sum()))


def _named_faults(
    report: Report, between: Sequence[UnpairedFrame], rate: float, limits: Limits
) -> Iterator[Failure]:
    own = ~report.rows.held
    starts = report.rows.time[own]
    ends = starts + report.durations()[own]
    columns, has_master = report.columns, report.has_reference

    def spans(flags: NDArray[np.bool_], least: float = 0) -> list[Span]:
        found = ((starts[run.start], ends[run.stop - 1]) for run in runs_of(flags))
        return [each for each in found if each[1] - each[0] >= least - 1e-3]

    is_black = columns["brightness"] < BLACK
    if has_master:
        is_lost = is_black & (columns["master_brightness"] > columns["brightness"] + DARKER_BY)
        flashes = [each.span for each in between if each.is_black]
        lost = merged([*spans(is_lost), *flashes], FLICKER)
        yield from at_each("black", "The picture is black", lost)
    else:
        yield from at_each("black", "The picture is black", spans(is_black, limits.black_seconds))

    # A gap where the master has pictures is named for those, unless repeats fill it.
    gaps = () if "duplicated_frames" in report.places else report.places.get("dropped_frames", ())
    stalls = report.places.get("stall", ())
    frozen = [each for each in stalls if not any(overlap(each, gap) for gap in gaps)]
    for run in _stills(columns["change"], is_black):
        span = starts[run.start], ends[run.stop - 1]
        seconds, later = span[1] - span[0], slice(run.start + 1, run.stop)
        if has_master:
            moved = columns["master_change"][later]
            is_fault = (
                seconds >= _LEAST_FREEZE and (moved > _MASTERS_MOTION).sum() > 1 + len(moved) / 10
            )
        else:
            # In a slide show each frame is a picture of its own, however long it stays.
            is_fault = seconds >= limits.frozen_seconds - 1e-3 and rate > _SLIDE_SHOW_RATE
        if is_fault:
            frozen.append(span)
    yield from at_each("frozen", "The picture is frozen", merged(frozen, 0.1 if has_master else 0))
    yield from _flaws(report, is_black, spans, limits)


def _flaws(
    report: Report,
    is_black: NDArray[np.bool_],
    spans: Callable[[NDArray[np.bool_]], list[Span]],
    limits: Limits,
) -> Iterator[Failure]:
    """Yield what the picture checks find. `spans` turns flags of frames into spans of seconds."""
    for check in CHECKS:
        figure, values, limit = check.code, report.columns[check.code], check.limit
        is_known = ~is_black
        if report.has_reference:
            of_master = report.columns[f"master_{check.code}"]
            figure, values, limit = f"added_{check.code}", values - of_master, check.added_limit
            if check.is_ratio:
                values /= of_master.clip(1)
            if check.is_unknown_at_zero:
                is_known &= of_master > 0
        limit = limits.of_checks.get(figure, limit)
        if (is_over := is_known & (values > limit)).any():
            how = f"{figure} up to {values[is_over].max():.1f}, over {limit:g}"
            what = f"The picture is {check.adjective} ({how})"
            yield from at_each(check.code, what, spans(is_over))


def _stills(change: NDArray[np.float64], is_black: NDArray[np.bool_]) -> Iterator[slice]:
    """Yield the frames of each picture that is not black: the first, and those that repeat it."""
    is_same = change <= STILL
    # An encoder touches a frozen picture up, as at a keyframe. Slow motion goes on from there.
    rests = np.convolve(is_same, np.ones(_REST), "full")[_REST - 1 :] == _REST
    settles = is_same[2:] & ((change[2:] < STILL / 3) | rests[2:])
    is_same[1:-1] |= is_same[:-2] & (change[1:-1] < 3 * STILL) & settles
    firsts = np.flatnonzero(~is_same | (np.arange(len(change)) == 0)).tolist()
    for first, stop in zip(firsts, [*firsts[1:], len(change)], strict=True):
        if not is_black[first]:
            yield slice(first, stop)
