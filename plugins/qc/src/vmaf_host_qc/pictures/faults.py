"""From those columns to faults. What the master has too is none."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from vmaf_host_qc.faults import Limits, Span, at_each, merged, runs_of
from vmaf_host_qc.pictures.metric import STILL
from vmaf_host_scoring.api import Failure, Report

_BLACK, _DARKER_BY = 0.1, 0.06
"""Of the way from black to white; the first is that of FFmpeg's blackdetect."""
_LEAST_FREEZE, _MASTERS_MOTION = 0.25, 8 * STILL
_REST = 12
_WORDS = {"blocking": "blocky", "blur": "blurred", "banding": "banded"}


def picture_faults(report: Report, limits: Limits) -> Iterator[Failure]:
    own = ~report.rows.held
    starts = report.rows.time[own]
    ends = starts + report.durations()[own]
    columns, has_master = report.columns, report.has_reference

    def spans(flags: NDArray[np.bool_], least: float = 0) -> list[Span]:
        found = ((starts[run.start], ends[run.stop - 1]) for run in runs_of(flags))
        return [each for each in found if each[1] - each[0] >= least - 1e-3]

    is_black = columns["brightness"] < _BLACK
    if has_master:
        is_lost = is_black & (columns["master_brightness"] > columns["brightness"] + _DARKER_BY)
        yield from at_each("black", "The picture is black", spans(is_lost))
    else:
        yield from at_each("black", "The picture is black", spans(is_black, limits.black_seconds))

    frozen = list(report.places.get("stall", ()))
    for run in _stills(columns["change"], is_black):
        span = starts[run.start], ends[run.stop - 1]
        seconds, later = span[1] - span[0], slice(run.start + 1, run.stop)
        if has_master:
            moved = columns["master_change"][later]
            is_fault = (
                seconds >= _LEAST_FREEZE and (moved > _MASTERS_MOTION).sum() > 1 + len(moved) / 10
            )
        else:
            is_fault = seconds >= limits.frozen_seconds - 1e-3
        frozen += [span] * bool(is_fault)
    yield from at_each("frozen", "The picture is frozen", merged(frozen, 0.1 * has_master))

    for name, word in _WORDS.items():
        figure, values, is_known = name, columns[name], ~is_black
        if has_master:
            figure, values = f"added_{name}", values - columns[f"master_{name}"]
            if name == "blocking":  # a ratio, which swings widely where it is high
                values /= columns["master_blocking"].clip(1)
            # A master with no edge has no width of edges to go by.
            is_known &= (columns[f"master_{name}"] > 0) | (name != "blur")
        limit = getattr(limits, figure)
        if (is_over := is_known & (values > limit)).any():
            how = f"{figure} up to {values[is_over].max():.1f}, over {limit:g}"
            yield from at_each(name, f"The picture is {word} ({how})", spans(is_over))


def _stills(change: NDArray[np.float64], is_black: NDArray[np.bool_]) -> Iterator[slice]:
    """Each picture, with the frames that repeat it."""
    is_same = change <= STILL
    # An encoder touches a frozen picture up, as at a keyframe. Slow motion goes on from there.
    rests = np.convolve(is_same, np.ones(_REST), "full")[_REST - 1 :] == _REST
    settles = is_same[2:] & ((change[2:] < STILL / 3) | rests[2:])
    is_same[1:-1] |= is_same[:-2] & (change[1:-1] < 3 * STILL) & settles
    firsts = np.flatnonzero(~is_same | (np.arange(len(change)) == 0)).tolist()
    for first, stop in zip(firsts, [*firsts[1:], len(change)], strict=True):
        if not is_black[first]:
            yield slice(first, stop)
