"""What the pictures say against a score."""

from collections.abc import Iterator

import numpy as np

from vmaf_host_media import plural
from vmaf_host_media.api import UNRELATED
from vmaf_host_scoring.alignment.sequence import Positions
from vmaf_host_scoring.conform.framing import shape_mismatch
from vmaf_host_scoring.conform.pair import Pair
from vmaf_host_scoring.diagnose.pairing import listed_runs
from vmaf_host_scoring.metrics.presets import NEG
from vmaf_host_scoring.notices import Notice
from vmaf_host_scoring.run import evidence
from vmaf_host_scoring.run.comparison import Result
from vmaf_host_scoring.run.enhancement import is_enhanced
from vmaf_host_scoring.run.plan import scales_of

_SAME_PICTURE, _MOSTLY = 0.08, 0.9
_MORE_COARSE_DETAIL, _DETAIL_KEPT = 1.045, 0.97
"""Encoding again adds fine noise and loses some detail. An original has all of its encode's."""


def content_notices(result: Result) -> Iterator[Notice]:
    pair = result.comparison.pair
    _, distances = result.distances
    if pair.framing.stretched and np.median(distances) > _SAME_PICTURE:
        framing = pair.framing
        raise shape_mismatch(
            f"The reference is {framing.reference} and the distorted video {framing.distorted}, "
            "and one is not the other stretched"
        )
    if result.overlays:
        yield Notice(
            "overlay",
            f"The videos differ all along at {' and '.join(map(str, result.overlays))} (W:H:X:Y), "
            "as with a logo or a caption. Frames were matched without that, but it counts in the "
            "score; `crop` and reference_crop can cut it off.",
        )
    share = float(np.mean(distances > UNRELATED))
    blank = len(result.blank) / len(distances)
    # Blank frames do not put in doubt what the others are of, so long as there are others.
    if share - blank >= 0.1 * (1 - blank) or blank > _MOSTLY:
        yield Notice(
            "content_mismatch",
            f"{share:.0%} of the pairs do not show the same picture. The videos are unrelated, "
            "turned or cropped differently, ruined, or further apart than max_offset. Do not "
            "read this score as compression quality.",
        )
    elif (inserted := wrong_pictures(result) - result.comparison.window.skipped[0]).size:
        yield Notice(
            "wrong_pictures",
            f"The encode is blank, ruined or shows something else in {plural(inserted.size)}: "
            f"{listed_runs(inserted)}. They count in as_played.",
        )


def wrong_pictures(result: Result) -> Positions:
    """Return the reference frames in whose time the encode shows something else."""
    frames, distances = result.distances
    between = result.inserted.reference if result.inserted else frames[:0]
    found = [frames[distances > 2 * UNRELATED], result.blank, np.intersect1d(between, frames)]
    return np.unique(np.concatenate(found))


def picture_notices(result: Result, is_aligned: bool) -> Iterator[Notice]:
    pair, found, column = result.comparison.pair, result.evidence, result.comparison.plan.column
    scale = scales_of(result.comparison.metrics).get(str(column))
    is_vmaf = bool(scale and scale.is_vmaf)
    if not found[evidence.DIFFERING]:
        why = (
            " VMAF is a fitted model that also weighs motion, so it need not give 100: a still "
            "picture gets 97.43 from vmaf_v0.6.1."
        )
        first, second = result.comparison.format.lights()
        is_tagged = first.has_alpha or second.has_alpha or first != second
        but = ", but for any transparency and colour profile" if is_tagged and first.rgb else ""
        yield Notice(
            "identical", f"The paired frames are identical{but}." + (why if is_vmaf else "")
        )
        return
    mean = found / max(1.0, found[evidence.SAMPLED])
    contrast = (mean[evidence.OTHER_CONTRAST] + 1) / (mean[evidence.CONTRAST] + 1)
    detail = (mean[evidence.OTHER_DETAIL] + 0.5) / (mean[evidence.DETAIL] + 0.5)
    coarse = (mean[evidence.OTHER_COARSE] + 0.5) / (mean[evidence.COARSE] + 0.5)
    own, _, common = evidence.slope_products(found)
    if coarse / contrast**2 > _MORE_COARSE_DETAIL and common > _DETAIL_KEPT * own:
        yield from _swap_notice(pair, detail / contrast**2, contrast)
    if is_aligned and abs(contrast - 1) > 0.1 and mean[evidence.CONTRAST] > 8 and detail > 0.1:
        yield Notice(
            "levels_differ",
            f"The distorted video has {contrast:.2f} times the reference's contrast, which no "
            "other range explains. VMAF rewards added contrast; neg: true does not.",
        )
    colour = mean[evidence.COLOUR]
    if (
        is_aligned
        and colour > 2
        and (
            mean[evidence.OTHER_COLOUR] < colour / 3
            or mean[evidence.COLOUR_ERROR] > 0.7 * colour + 20
        )
    ):
        yield Notice(
            "chroma_loss",
            "Much of the colour is lost or wrong. The v0 models read only luma and do not see "
            'it; model: "auto" and feature: ["ciede"] do.',
        )
    if is_vmaf:
        yield from _gain_notice(result, is_aligned)


def _gain_notice(result: Result, is_aligned: bool) -> Iterator[Notice]:
    found, column = result.evidence, str(result.comparison.plan.column)
    own, framing = ~result.rows.held, result.comparison.pair.framing
    plain = float(result.columns[column][own].mean())
    if NEG in result.columns:
        limited, count = result.columns[NEG][own].mean(), int(own.sum())
        gain, told = plain - limited, f"NEG gives {limited:.1f} against {plain:.1f}"
        cure = f"Compare encoders by {NEG}"
    elif is_aligned and (count := round(found[evidence.GAIN_SAMPLES])):
        gain = found[evidence.GAIN] / count
        told = f"On a sample of {plural(count)}, NEG is {gain:.1f} points lower"
        cure = f"Score with neg: true, and compare encoders by {NEG}"
    else:
        return
    if is_enhanced(gain, plain, count, is_scaled=framing.distorted.size != framing.size):
        message = f"{told}: sharpening or contrast lifts the plain score. {cure}."
        yield Notice("enhancement_gain", message)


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
