"""Measuring where a frame is damaged, and in what way."""

from collections.abc import Iterator, Sequence
from functools import reduce

import attrs
import numpy as np
from PIL import Image

from vmaf_host_media.api import UNRELATED, Box, Samples, normalised, signature

_PLACES = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)
_VISIBLE_ERROR = 0.6
_MOST_PIXELS = 1920 * 1088


@attrs.frozen
class Symptom:
    """One kind of damage."""

    kind: str
    strength: float
    """A strength of 1 is the least that is worth naming."""
    evidence: str


@attrs.frozen
class Damage:
    """Where a frame is worst, and in what ways."""

    place: str
    region: Box
    symptoms: list[Symptom]
    description: str


def error_map(reference: Sequence[Samples], distorted: Sequence[Samples]) -> Samples:
    """Return the squared error of each pixel, colour included."""
    height, width = reference[0].shape
    colour = np.square(reference[1] - distorted[1]) + np.square(reference[2] - distorted[2])
    enlarged = Image.fromarray(colour).resize((width, height), Image.Resampling.NEAREST)
    return np.asarray(np.square(reference[0] - distorted[0]) + np.asarray(enlarged) / 2)


def worst_region(errors: Samples, width: int, height: int) -> Box:
    """Return the area of that size which holds the most error."""
    width, height = min(width, errors.shape[1]), min(height, errors.shape[0])
    sums = np.pad(errors.cumsum(0, np.float64).cumsum(1), ((1, 0), (1, 0)))
    windows = (
        sums[height:, width:]
        - sums[:-height, width:]
        - sums[height:, :-width]
        + sums[:-height, :-width]
    )
    # Of the windows that hold about as much, the one that has the damage in its middle.
    rows, columns = np.nonzero(windows >= windows.max() * 0.995)
    middle = np.argmin(np.abs(rows - rows.mean()) + np.abs(columns - columns.mean()))
    return Box(width, height, int(columns[middle]), int(rows[middle]))


def diagnose(
    reference: Sequence[Samples], distorted: Sequence[Samples], block_size: float = 8
) -> Damage:
    errors = error_map(reference, distorted)
    height, width = errors.shape
    region = worst_region(errors, max(8, width // 3), max(8, height // 3))
    inside = errors[_slices(region)]
    row = (2 * region.y + region.height) * 3 // (2 * height)
    column = (2 * region.x + region.width) * 3 // (2 * width)
    place = _PLACES[row][column]
    if inside.mean() < _VISIBLE_ERROR**2:
        text = f"No visible damage: the error is under {_VISIBLE_ERROR} of 255 levels everywhere."
        return Damage(place, region, [], text)
    marks = normalised(
        np.array([signature(each[0].astype(np.uint8), 8) for each in (reference, distorted)])
    )
    if np.square(marks[0] - marks[1]).sum() > UNRELATED:
        return Damage(
            place, region, [], "Another picture altogether: blank, ruined, or a wrong moment."
        )
    share = float(inside.sum() / errors.sum())
    area = region if share > 0.5 or errors.size > _MOST_PIXELS else Box(width, height)
    symptoms = sorted(
        (each for each in _symptoms(reference, distorted, area, block_size) if each.strength >= 1),
        key=lambda each: -each.strength,
    )
    where = f"Mostly at the {place}" if share > 0.3 else f"Across the frame, worst at the {place}"
    what = "; ".join(f"{each.kind} ({each.evidence})" for each in symptoms[:3])
    return Damage(
        place,
        region,
        symptoms,
        f"{where} ({share:.0%} of the error in a ninth of the area, "
        f"RMS {np.sqrt(inside.mean()):.1f} levels): "
        f"{what or 'general loss of fidelity, of no one kind'}.",
    )


def _symptoms(
    reference: Sequence[Samples], distorted: Sequence[Samples], area: Box, block_size: float
) -> Iterator[Symptom]:
    original, damaged = reference[0][_slices(area)], distorted[0][_slices(area)]
    luma_error = float(np.square(damaged - original).mean())
    colour_error = float(np.mean([np.square(reference[n] - distorted[n]).mean() for n in (1, 2)]))
    yield Symptom(
        "colour",
        min(
            colour_error / 2,
            1.5 * colour_error / (np.square(distorted[0] - reference[0]).mean() + 0.3),
        ),
        f"chroma is off by {np.sqrt(colour_error):.1f} levels",
    )
    if luma_error < _VISIBLE_ERROR**2 or min(original.shape) < 16:
        return
    blocking = _blocking(original, damaged, area, block_size)
    banding = _banding(original, damaged)
    yield blocking
    yield banding
    # Block edges and bands add fine detail of their own, which is neither noise nor ringing.
    yield from _detail_symptoms(original, damaged, max(blocking.strength, banding.strength) > 1.5)


def _blocking(original: Samples, damaged: Samples, area: Box, block_size: float) -> Symptom:
    gains = []
    for axis, origin in ((0, area.y), (1, area.x)):
        steps = [
            np.abs(np.diff(each, axis=axis)).clip(max=12).mean(axis=1 - axis)
            for each in (original, damaged)
        ]
        phases = ((np.arange(len(steps[0])) + origin + 1.5) % block_size).astype(int)
        gains.append(
            max(
                (steps[1][on].mean() + 0.2)
                / (steps[1][~on].mean() + 0.2)
                / ((steps[0][on].mean() + 0.2) / (steps[0][~on].mean() + 0.2))
                for on in (phases == phase for phase in np.unique(phases))
                if not on.all()
            )
        )
    gain = float(np.mean(gains))
    return Symptom(
        "blocking", (gain - 1) / 0.25, f"steps on the block grid are {gain:.1f}x too strong"
    )


def _banding(original: Samples, damaged: Samples) -> Symptom:
    levels = [_level_count(each) for each in (original, damaged)]
    contrast = (damaged.std() + 1) / (original.std() + 1)
    lost_levels = levels[0] * min(1.0, contrast) / levels[1]
    # An encoder bands by wiping out the grain of a smooth slope, and keeps all the levels.
    slope = np.hypot(*np.gradient(_box(original, 15)))
    smooth = (slope > 0.01) & (slope < 0.25) & (_box(np.abs(original - _box(original, 5)), 15) < 2)
    flat = [
        float((_box(np.abs(each - _box(each, 3)), 5)[smooth] < 0.02).mean())
        if smooth.any()
        else 0.0
        for each in (original, damaged)
    ]
    plateaus = (flat[1] - flat[0]) * float(smooth.mean()) / 0.2
    if (lost_levels - 1) / 0.5 > plateaus:
        return Symptom(
            "banding",
            2 * (lost_levels - 1),
            f"{levels[1]:.0f} luma levels are left of {levels[0]:.0f}",
        )
    return Symptom("banding", plateaus, f"{flat[1]:.0%} of the smooth slopes became flat steps")


def _detail_symptoms(original: Samples, damaged: Samples, has_steps: bool) -> Iterator[Symptom]:
    fine = [each - _box(each, 3) for each in (original, damaged)]
    kept = float((fine[0] * fine[1]).sum() / (np.square(fine[0]).sum() + 1))
    energy = float(np.square(fine[1]).sum() / (np.square(fine[0]).sum() + 1))
    edges = np.hypot(*np.gradient(_box(original, 3)))
    strong = edges > max(4.0, float(np.percentile(edges, 97)))
    near = _box(strong.astype(np.float32), 11) > 0.001
    # Blur stays within the range of the pixels around; ringing overshoots it, beside edges.
    overshoot = np.maximum(damaged - _widest(original), -_widest(-original) - damaged).clip(0)
    beside, elsewhere = (
        float(np.square(overshoot[zone]).mean()) if zone.any() else 0.0 for zone in (near, ~near)
    )
    ringing = 0.0 if has_steps else beside / (2 * elsewhere + 0.05)
    yield Symptom(
        "ringing",
        ringing,
        f"overshoots of up to {np.percentile(overshoot, 99.9):.0f} levels beside edges",
    )
    if energy < 1:
        yield Symptom(
            "blur", (1 - max(kept, energy)) / 0.3, f"{1 - kept:.0%} of the fine detail is gone"
        )
    elif not has_steps and ringing < 1:
        added = float(np.square(fine[1]).mean() - max(1.0, kept**2) * np.square(fine[0]).mean())
        yield Symptom("noise", added, f"{np.sqrt(max(added, 0)):.1f} levels of it were added")


def _widest(samples: Samples, reach: int = 7) -> Samples:
    """Return the maximum of the square around each sample."""
    for _ in range(2):
        padded = np.pad(samples, ((reach, reach), (0, 0)), "edge")
        samples = reduce(np.maximum, (padded[n : n + len(samples)] for n in range(2 * reach + 1))).T
    return samples


def _level_count(samples: Samples) -> float:
    counts = np.bincount(samples.astype(np.intp).ravel())
    shares = counts[counts > 0] / samples.size
    return float(np.exp(-(shares * np.log(shares)).sum()))


def _box(samples: Samples, size: int) -> Samples:
    """Return the mean of the square around each sample."""
    for _ in range(2):
        sums = np.pad(samples, ((size // 2 + 1, size // 2), (0, 0)), "edge").cumsum(0, np.float64)
        samples = ((sums[size:] - sums[:-size]) / size).astype(np.float32).T
    return samples


def _slices(box: Box) -> tuple[slice, slice]:
    return slice(box.y, box.y + box.height), slice(box.x, box.x + box.width)
