"""What the caller must know to trust a score."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vmaf_host_scoring.alignment.path import Positions
from vmaf_host_scoring.alignment.plan import Plan, consecutive_runs
from vmaf_host_scoring.alignment.signatures import UNRELATED, Vectors
from vmaf_host_scoring.media.conformed import Conformed
from vmaf_host_scoring.media.guess import doubt_about, geometry_hint
from vmaf_host_scoring.media.raw import RawVideo
from vmaf_host_scoring.metrics.presets import NEG
from vmaf_host_scoring.notices import Notice, plural
from vmaf_host_scoring.pipeline import clues
from vmaf_host_scoring.pipeline.framing import shape_mismatch
from vmaf_host_scoring.pipeline.measure import Measurement
from vmaf_host_scoring.pipeline.outcome import Table
from vmaf_host_scoring.pipeline.pair import Pair
from vmaf_host_scoring.pipeline.stretch import Setup
from vmaf_host_scoring.pipeline.window import Window, have_one_rate

_LISTED_RUNS = 8
_LARGE_GAIN = 5.0
_SAME_PICTURE = 0.08
_METHODS = {
    "index": "Frames are paired by position",
    "time": "Frames are paired by their timestamps",
    "content": "Frames are paired by their pictures",
    "time+content": "Frames are paired by their timestamps, corrected by their pictures",
}


def describe_alignment(result: Measurement, window: Window) -> dict[str, Any]:
    plan = result.plan
    if window.mode != "auto":
        verdict = ", as asked."
    elif "content" in plan.method:
        verdict = "." if plan.is_certain else ", which could be a frame or two out."
    elif plan.is_certain:
        verdict = ", which the pictures confirm."
    else:
        verdict = "; the pictures are too alike or too degraded to confirm it."
    return {
        "method": plan.method,
        "offset": window.offset + plan.offset,
        "reference_frames": len(plan.matched),
        "distorted_frames": _distorted_count(plan, window),
        "frames_scored": int(np.count_nonzero(~result.table.held)),
        "dropped": len(plan.dropped),
        "duplicated": len(plan.duplicated),
        "confident": result.advice.is_certain and result.is_aligned,
        "note": _METHODS[plan.method] + verdict,
    }


def _distorted_count(plan: Plan, window: Window) -> int:
    inside = (plan.positions >= 0) & (plan.positions < len(plan.matched))
    return len(plan.positions) if window.is_whole else int(inside.sum())


def pairing_notices(result: Measurement, window: Window, pair: Pair) -> Iterator[Notice]:
    plan, advice = result.plan, result.advice
    if not have_one_rate(pair):
        rates = [
            f"{1 / side.frame_seconds:.3f}".rstrip("0").rstrip(".") for side in pair.sides.values()
        ]
        yield Notice(
            "frame_rate_mismatch",
            f"The reference runs at {rates[0]} fps and the distorted video at {rates[1]}. "
            f"{_METHODS[plan.method]}.",
        )
    yield from _edits(plan, window, "")
    if not result.is_aligned:
        cure = (
            " This was NOT corrected, so the score is too low. vmaf_score_encoded corrects it, "
            "unless align, offset or a frame_skip argument fixes the pairing."
        )
        yield from _edits(advice, window, cure)
    elif window.mode == "auto" and (plan.better_shift or not plan.is_certain):
        yield from _doubts(plan, window)
    counts = len(plan.matched), _distorted_count(plan, window)
    missing = 0 if plan.continues[1] else counts[0] - plan.body.stop
    extra = int(np.count_nonzero(plan.positions >= counts[0])) * window.is_whole
    # At unlike rates the last frames never coincide.
    slack = 0 if have_one_rate(pair) else round(max(counts) / min(counts))
    if max(missing, extra) > slack:
        what = (
            f"The missing end ({plural(missing)}) counts only in as_played"
            if missing
            else f"The extra end ({plural(extra)}) was left out"
        )
        yield Notice(
            "length_mismatch",
            f"The reference has {counts[0]} frames and the distorted video {counts[1]}. {what}.",
        )


def content_notices(distances: Vectors, frames: Positions, pair: Pair) -> Iterator[Notice]:
    if pair.framing.stretched and np.median(distances) > _SAME_PICTURE:
        framing = pair.framing
        raise shape_mismatch(
            f"The reference is {framing.reference} and the distorted video {framing.distorted}, "
            "and one is not the other stretched"
        )
    share = float(np.mean(distances > UNRELATED))
    if share >= 0.1:
        yield Notice(
            "content_mismatch",
            f"{share:.0%} of the pairs do not show the same picture. The videos are unrelated, "
            "turned or cropped differently, ruined, or further apart than max_offset. Do not "
            "read this score as compression quality.",
        )
    elif (strangers := frames[distances > 2 * UNRELATED]).size:
        yield Notice(
            "wrong_pictures",
            f"The encode is blank, ruined or shows something else in {plural(strangers.size)}: "
            f"{_runs(strangers)}. They count in the score.",
        )


def picture_notices(
    found: clues.Clues, table: Table, setup: Setup, is_aligned: bool
) -> Iterator[Notice]:
    pair = setup.pair
    if not found[clues.DIFFERING]:
        yield Notice(
            "identical",
            "The paired frames are identical. VMAF is a fitted model that also weighs motion, so "
            "it need not give 100: a still picture gets 97.43 from vmaf_v0.6.1.",
        )
        return
    mean = found / max(1.0, found[clues.SAMPLED])
    contrast = (mean[clues.OTHER_CONTRAST] + 1) / (mean[clues.CONTRAST] + 1)
    detail = (mean[clues.OTHER_DETAIL] + 0.5) / (mean[clues.DETAIL] + 0.5)
    yield from _swap_notice(pair, detail / contrast**2, contrast)
    if is_aligned and abs(contrast - 1) > 0.1 and mean[clues.CONTRAST] > 8 and detail > 0.1:
        yield Notice(
            "levels_differ",
            f"The distorted video has {contrast:.2f} times the reference's contrast. One may be "
            "full range without saying so. VMAF rewards added contrast; neg: true does not.",
        )
    if is_aligned and found[clues.DISPLACED_PATCHES] > max(1, 0.4 * found[clues.PATCHES]):
        yield Notice(
            "misregistered",
            "The pictures do not line up: one is shifted, or cropped by a few pixels. The score "
            "measures that, not compression; crop and reference_crop can cut both to one area.",
        )
    colour = mean[clues.COLOUR]
    if (
        is_aligned
        and colour > 2
        and (mean[clues.OTHER_COLOUR] < colour / 3 or mean[clues.COLOUR_ERROR] > 0.7 * colour + 20)
    ):
        yield Notice(
            "chroma_loss",
            "Much of the colour is lost or wrong. The v0 models read only luma and do not see "
            'it; model: "auto" and feature: ["ciede"] do.',
        )
    if NEG in table.columns and setup.recipe.key != NEG:
        plain, limited = (
            table.columns[str(key)][~table.held].mean() for key in (setup.recipe.key, NEG)
        )
        if plain - limited > _LARGE_GAIN:
            yield Notice(
                "enhancement_gain",
                f"NEG gives {limited:.1f} against {plain:.1f}: sharpening or contrast lifts the "
                f"plain score. Compare encoders by {NEG}.",
            )


def source_notices(sides: dict[str, Conformed], subsample: int) -> Iterator[Notice]:
    if subsample > 1:
        yield Notice(
            "subsample_bias",
            f"Only one frame in {subsample} was scored. A fixed step can beat with the "
            "encoder's frame pattern and move the mean by several points; tolerance does not.",
        )
    checked = set()
    for name, side in sides.items():
        video = side.video
        if video.faults:
            yield Notice(
                "decode_errors",
                f"The {name} video decoded with errors: {'; '.join(video.faults[:3])}.",
            )
        if video.info.video_streams > 1:
            yield Notice(
                "several_videos",
                f"The {name} file has {video.info.video_streams} video streams; the first was "
                "scored. To score another, copy it to a file of its own.",
            )
        if side.changes_midway:
            yield Notice(
                "format_changes",
                f"The {name} video changes size or format midway; every frame was brought to "
                f"{side.conversion.target}, bicubic.",
            )
        if isinstance(video, RawVideo) and video.info.geometry not in checked:
            checked.add(video.info.geometry)
            if not (doubt := doubt_about(video.path, video.info.geometry)):
                continue
            hint = geometry_hint(video.path, video.info.geometry)
            yield Notice(
                "geometry_suspect",
                f"Read as {video.info.geometry}, the {name} video {doubt}. {hint}",
            )


def _swap_notice(pair: Pair, detail: float, contrast: float) -> Iterator[Notice]:
    sizes = [
        view.size[0] * view.size[1] for view in (pair.framing.reference, pair.framing.distorted)
    ]
    if detail <= 1.08 and sizes[1] <= sizes[0]:
        return
    reference, distorted = (side.video.bitrate_kbps() for side in pair.sides.values())
    if reference and distorted:
        looks_better = distorted > 1.5 * reference
    else:
        looks_better = not distorted and detail > 1.15
    if looks_better and contrast < 1.1:
        sizes_said = (
            f" ({distorted:.0f} against {reference:.0f} kb/s)" if reference and distorted else ""
        )
        yield Notice(
            "possibly_swapped",
            f"The distorted video holds more detail than the reference{sizes_said}. If the two "
            "are swapped, the score is too high.",
        )


def _edits(plan: Plan, window: Window, cure: str) -> Iterator[Notice]:
    if plan.offset:
        offset, late = window.offset + plan.offset, plan.offset > 0
        effect = (
            " The missing start counts only in as_played; the start argument leaves it out."
            if plan.body.start and not plan.continues[0]
            else " That was corrected."
        )
        yield Notice(
            "frame_offset",
            f"The distorted video {'starts late by' if late else 'has a lead-in of'} "
            f"{plural(abs(plan.offset))} (offset {offset}).{cure or effect}",
        )
    if plan.dropped.size:
        where = _runs(plan.dropped + window.reference.start - window.skipped[0])
        yield Notice(
            "dropped_frames",
            f"The distorted video lacks {plural(plan.dropped.size)} of the reference: {where}."
            + (cure or " They count only in as_played."),
        )
    if plan.duplicated.size:
        where = _runs(plan.duplicated + window.distorted.start - window.skipped[1])
        yield Notice(
            "duplicated_frames",
            f"The distorted video repeats or inserts {plural(plan.duplicated.size)}: {where}."
            + (cure or " They are not in the mean."),
        )


def _doubts(plan: Plan, window: Window) -> Iterator[Notice]:
    if plan.better_shift:
        yield Notice(
            "alignment_uncertain",
            f"offset: {plan.better_shift} fits the pictures a little better, but heavy compression "
            f"can do that too. {_METHODS[plan.method]}; pass offset if you know better.",
        )
    elif "content" in plan.method or _distorted_count(plan, window) != len(plan.matched):
        yield Notice(
            "alignment_uncertain",
            f"The pictures are too alike or too degraded to show the exact pairing. "
            f"{_METHODS[plan.method]}; pass offset if you know better.",
        )


def _runs(numbers: Positions) -> str:
    runs = consecutive_runs(numbers)
    listed = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:_LISTED_RUNS]]
    return ", ".join(listed) + (
        f" and {len(runs) - len(listed)} more places" if len(runs) > len(listed) else ""
    )
