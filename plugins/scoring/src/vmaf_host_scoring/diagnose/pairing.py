"""How the frames were paired, and what is amiss in their timing."""

import re
from collections.abc import Iterator

import attrs
import numpy as np

from vmaf_host_media import plural
from vmaf_host_scoring.alignment.pairing import Pairing, consecutive_runs
from vmaf_host_scoring.alignment.sequence import Positions
from vmaf_host_scoring.notices import Notice
from vmaf_host_scoring.run.comparison import Result, Sampling
from vmaf_host_scoring.run.window import FrameWindow

_LISTED_RUNS = 8
_METHODS = {
    "index": "Frames are paired by position",
    "time": "Frames are paired by their timestamps",
    "content": "Frames are paired by their pictures",
    "time+content": "Frames are paired by their timestamps, corrected by their pictures",
}


@attrs.frozen(kw_only=True)
class Alignment:
    """How the frames were paired. docs/reference/alignment.md explains each field."""

    method: str = "none"
    offset: int = 0
    reference_frames: int | None = None
    distorted_frames: int | None = None
    frames_scored: int
    dropped: int | None = None
    duplicated: int | None = None
    confident: bool = False
    note: str


def describe_alignment(result: Result) -> Alignment:
    window, scored = result.comparison.window, int(np.count_nonzero(~result.rows.held))
    if not result.comparison.pair.has_reference:
        return Alignment(frames_scored=scored, note="There is no reference.")
    if isinstance(method := result.method, Sampling):
        return Alignment(
            method="content" if method.offset else "index",
            offset=window.offset + method.offset,
            reference_frames=method.counts[0],
            distorted_frames=method.counts[1],
            frames_scored=scored,
            note="Alignment was checked only at the start and at the sampled frames; a freeze "
            "or other short fault between them is not seen, nor is it in the interval.",
        )
    pairing, advice = method
    if window.mode != "auto":
        verdict = ", as asked."
    elif "content" in pairing.method:
        verdict = "." if pairing.is_certain else ", which could be a frame or two out."
    elif pairing.is_certain:
        verdict = ", which the pictures confirm."
    else:
        verdict = "; the pictures are too alike or too degraded to confirm it."
    return Alignment(
        method=pairing.method,
        offset=window.offset + pairing.offset,
        reference_frames=len(pairing.matched),
        distorted_frames=_distorted_count(pairing, window),
        frames_scored=scored,
        dropped=len(pairing.dropped),
        duplicated=len(pairing.duplicated),
        confident=advice.is_certain and result.is_aligned,
        note=_METHODS[pairing.method] + verdict,
    )


def _distorted_count(pairing: Pairing, window: FrameWindow) -> int:
    inside = (pairing.positions >= 0) & (pairing.positions < len(pairing.matched))
    return len(pairing.positions) if window.is_whole else int(inside.sum())


def pairing_notices(result: Result) -> Iterator[Notice]:
    window, pair = result.comparison.window, result.comparison.pair
    if isinstance(result.method, Sampling):
        yield from _of_sample(result.method, window, result.is_aligned)
        return
    pairing, advice = result.method
    if not pair.has_one_rate and len(pairing.matched) + len(pairing.positions) > 2:
        rates = [
            f"{1 / side.frame_seconds:.3f}".rstrip("0").rstrip(".") for side in pair.sides.values()
        ]
        yield Notice(
            "frame_rate_mismatch",
            f"The reference runs at {rates[0]} fps and the distorted video at {rates[1]}. "
            f"{_METHODS[pairing.method]}.",
        )
    columns = (each.spec.columns.values() for each in result.comparison.metrics)
    lags = any(scale.lag for scales in columns for scale in scales)
    yield from _edits(pairing, window, "", lags)
    if not result.is_aligned:
        cure = (
            " This was NOT corrected, so the score is too low. vmaf_score_encoded corrects it, "
            "unless `align`, `offset` or frame_skip_ref fixes the pairing."
        )
        yield from _edits(advice, window, cure, lags)
    elif window.mode == "auto" and (pairing.better_shift or not pairing.is_certain):
        yield from _doubts(pairing, window)
    counts = len(pairing.matched), _distorted_count(pairing, window)
    missing = 0 if pairing.continues[1] else counts[0] - pairing.body.stop
    extra = int(np.count_nonzero(pairing.positions >= counts[0])) if window.is_whole else 0
    # At unlike rates the last frames never coincide.
    slack = 0 if pair.has_one_rate else round(max(counts) / min(counts))
    # With equal counts, an extra end is only the other side of a late start or a drop.
    if max(missing, extra if counts[0] != counts[1] else 0) > slack:
        what = (
            f"The missing end ({plural(missing)}) counts only in as_played"
            if missing
            else f"The extra end ({plural(extra)}) was left out"
        )
        said = f"The reference has {counts[0]} frames and the distorted video {counts[1]}"
        if counts[0] == counts[1]:
            said = f"Both videos have {counts[0]} frames, but the distorted one stops short"
        yield Notice("length_mismatch", f"{said}. {what}.")


def _of_sample(sampling: Sampling, window: FrameWindow, is_aligned: bool) -> Iterator[Notice]:
    found, counts = sampling.offset, sampling.counts
    if found:
        message = f"The distorted video is {plural(abs(found))} out (offset {found}); corrected."
        yield Notice("frame_offset", message)
    if not is_aligned:
        message = "Some sampled frames fit a neighbour better, and the call fixed the pairing."
        yield Notice("alignment_uncertain", message)
    if counts[0] != counts[1] + window.offset + found:
        message = f"The reference has {counts[0]} frames and the distorted video {counts[1]}."
        yield Notice("length_mismatch", message)


def _edits(pairing: Pairing, window: FrameWindow, cure: str, lags: bool) -> Iterator[Notice]:
    is_left_out = pairing.offset > 0 and window.reference.start > window.skipped[0]
    if pairing.offset and (cure or not (is_left_out and pairing.body.start == 0)):
        offset, late = window.offset + pairing.offset, pairing.offset > 0
        effect = (
            " The missing start counts only in as_played; `start` leaves it out."
            if pairing.body.start and not pairing.continues[0]
            else " That was corrected."
        )
        yield Notice(
            "frame_offset",
            f"The distorted video {'starts late by' if late else 'has a lead-in of'} "
            f"{plural(abs(pairing.offset))} (offset {offset}).{cure or effect}",
        )
    if pairing.dropped.size:
        counted = " They count only in as_played."
        if lags:
            counted = " They count in as_played, and in the next frames of a metric that lags."
        where = listed_runs(pairing.dropped + window.reference.start - window.skipped[0])
        yield Notice(
            "dropped_frames",
            f"The distorted video lacks {plural(pairing.dropped.size)} of the reference: {where}."
            + (cure or counted),
        )
    if pairing.duplicated.size:
        where = listed_runs(pairing.duplicated + window.distorted.start - window.skipped[1])
        yield Notice(
            "duplicated_frames",
            f"The distorted video repeats or inserts {plural(pairing.duplicated.size)}: {where}."
            + (cure or " They are not in the mean."),
        )


def _doubts(pairing: Pairing, window: FrameWindow) -> Iterator[Notice]:
    if pairing.better_shift:
        yield Notice(
            "alignment_uncertain",
            f"offset: {pairing.better_shift} fits the pictures a little better, but heavy "
            f"compression can do that too. {_METHODS[pairing.method]}; pass `offset` if you know "
            "better.",
        )
    elif "content" in pairing.method or _distorted_count(pairing, window) != len(pairing.matched):
        yield Notice(
            "alignment_uncertain",
            f"The pictures are too alike or too degraded to show the exact pairing. "
            f"{_METHODS[pairing.method]}; pass `offset` if you know better.",
        )


def listed_runs(numbers: Positions) -> str:
    runs = consecutive_runs(numbers)
    listed = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:_LISTED_RUNS]]
    return ", ".join(listed) + (
        f" and {len(runs) - len(listed)} more places" if len(runs) > len(listed) else ""
    )


def without_runs(message: str) -> str:
    """Take the frames of `listed_runs` out of a message, where all of them are shown beside it."""
    return re.sub(r": \d[\d, -]*( and \d+ more places)?\.", ".", message)
