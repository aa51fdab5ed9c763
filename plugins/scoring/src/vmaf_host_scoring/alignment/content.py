"""Letting the pictures correct a pairing, but only where they are sure."""

import math

import attrs
import numpy as np

from vmaf_host_scoring.alignment.pairing import (
    Pairing,
    by_index,
    by_time,
    consecutive_runs,
    make_pairing,
    pair_distances,
)
from vmaf_host_scoring.alignment.path import (
    CHANGE_PRICE,
    FAITHFUL,
    KEEN,
    NOISE_FLOOR,
    STRICT,
    Path,
    Positions,
    cheapest_path,
)
from vmaf_host_scoring.alignment.track import Track, paired_distances
from vmaf_host_scoring.media.signatures import UNRELATED, Signatures, distances, normalised

_Signed = tuple[Signatures, float]
_MAX_REACH = 3000
_HUNCH_FRAMES = 12
_FREEZE_RATIO = 25
_PHASES, _PHASE_FRAMES = 49, 500


def by_content(
    reference: Track, distorted: Track, frame_offset: int, time_offset: float, seconds: float
) -> Pairing:
    """Start from pairing by position or by time, and search `seconds` either way."""
    reach = math.ceil(seconds / reference.frame_seconds) + 1
    reach = min(reach, max(len(reference), len(distorted)), _MAX_REACH)
    equal_lengths = len(reference) == len(distorted)
    method, prior = "index", by_index(reference, distorted, frame_offset)
    path = cheapest_path(reference, distorted, prior, reach, rounded=False, dead_zone=STRICT)
    shift = 0
    if not np.array_equal(by_time(reference, distorted, time_offset), prior):
        rounded = abs(reference.frame_seconds / distorted.frame_seconds - 1) > 0.01
        time_prior, timed, time_shift = _timed_path(
            reference, distorted, time_offset, reach, rounded
        )
        # Equal lengths at unlike rates are a change of speed, unless the pictures say otherwise.
        handicap = CHANGE_PRICE / 2 + 0.1 * len(distorted) * rounded if equal_lengths else -1
        is_retimed = rounded and _fits_as_well(
            reference, distorted, path.positions, timed.positions
        )
        if timed.cost + handicap + CHANGE_PRICE * bool(time_shift) < path.cost and not is_retimed:
            method, prior, path, shift = "time", time_prior, timed, time_shift
    positions = path.positions
    if not _is_decisive(reference, distorted, prior, positions):
        positions = prior
    if method == "index" and positions[-1] != len(reference) - 1 and not equal_lengths:
        # Fainter evidence will do if one edit explains the difference in length exactly.
        keen = cheapest_path(reference, distorted, prior, reach, rounded=False, dead_zone=KEEN)
        edits = np.count_nonzero(np.diff(keen.positions - prior, prepend=0))
        if keen.positions[-1] == len(reference) - 1 and edits == 1:
            positions = keen.positions
    positions = _with_freezes(reference, distorted, positions)
    if shift or not np.array_equal(positions, prior):
        pairing = make_pairing(
            reference, distorted, positions, "time+content" if method == "time" else "content"
        )
        if pairing.body:
            first = pairing.partners[pairing.body.start]
            offset = shift + int(positions[first] - prior[first])
            return attrs.evolve(
                pairing, offset=offset, is_certain=_is_sharp(reference, distorted, pairing)
            )
    return attrs.evolve(
        make_pairing(reference, distorted, prior, method),
        is_certain=path.margin > CHANGE_PRICE,
        better_shift=path.better_shift,
    )


def _timed_path(
    reference: Track, distorted: Track, time_offset: float, reach: int, rounded: bool
) -> tuple[Positions, Path, int]:
    """The prior from the timestamps, the path from it, and the offset that the prior includes."""
    prior = by_time(reference, distorted, time_offset)
    path = cheapest_path(reference, distorted, prior, reach, rounded=rounded, dead_zone=STRICT)
    if not rounded:
        return prior, path, 0
    # Rate converters round in different ways, so fit the one phase that explains all the picks.
    frames = np.arange(min(len(distorted), _PHASE_FRAMES))
    moved = float(np.median((path.positions - prior)[frames])) * reference.frame_seconds
    step = max(reference.frame_seconds, distorted.frame_seconds)
    trials = sorted(moved + np.linspace(-step, step, _PHASES), key=abs)

    def misfit(extra: float) -> float:
        positions = by_time(reference, distorted, time_offset + extra)[frames]
        found = paired_distances(
            reference, positions.clip(0, len(reference) - 1), distorted, frames
        )
        return float(np.log(found + NOISE_FLOOR).sum())

    misfits = [misfit(extra) for extra in trials]
    best = next(
        extra for extra, each in zip(trials, misfits, strict=True) if each <= min(misfits) + 0.5
    )
    prior = by_time(reference, distorted, time_offset + best)
    path = cheapest_path(reference, distorted, prior, reach, rounded=True, dead_zone=STRICT)
    return prior, path, 0 if abs(best) < step else round(best / reference.frame_seconds)


def _fits_as_well(
    reference: Track, distorted: Track, straight: Positions, timed: Positions
) -> bool:
    """Whether frame-for-frame pairing, with no edit, shows the same pictures as timed pairing."""
    if (np.diff(straight) != 1).any():
        return False
    pairings = [make_pairing(reference, distorted, each, "index") for each in (straight, timed)]
    if not all(pairing.body for pairing in pairings):
        return False
    own, other = (
        np.mean(np.log(pair_distances(reference, distorted, p) + NOISE_FLOOR)) for p in pairings
    )
    return bool(own <= other + KEEN) and _is_sharp(reference, distorted, pairings[0])


def _is_decisive(reference: Track, distorted: Track, prior: Positions, found: Positions) -> bool:
    """Whether the moved frames fit far better as a whole, and not only here and there."""
    inside = (np.minimum(prior, found) >= 0) & (np.maximum(prior, found) < len(reference))
    moved = np.flatnonzero(inside & (prior != found))
    if not moved.size:
        return True
    before, after = (
        paired_distances(reference, positions[moved], distorted, moved) + NOISE_FLOOR
        for positions in (prior, found)
    )
    return bool(max(np.log(before.sum() / after.sum()), np.log(before / after).mean()) > STRICT)


def _is_sharp(reference: Track, distorted: Track, pairing: Pairing) -> bool:
    """Whether the pairs fit better than they would one frame to either side."""
    frames = np.flatnonzero(pairing.matched)
    frames = frames[:: 1 + len(frames) // 2000]
    earlier, own, later = (
        paired_distances(
            reference,
            (frames + shift).clip(0, len(reference) - 1),
            distorted,
            pairing.partners[frames],
        )
        + NOISE_FLOOR
        for shift in (-1, 0, 1)
    )
    return bool(min(np.log(earlier / own).sum(), np.log(later / own).sum()) > CHANGE_PRICE)


def looks_misaligned(reference: list[_Signed], distorted: list[_Signed]) -> bool:
    """A hunch about the latest frames, which saves scoring a pairing that will be replaced."""
    if len(reference) != _HUNCH_FRAMES and len(reference) % (4 * _HUNCH_FRAMES):
        return False
    first, second = (
        normalised(np.array([row[0] for row in side[-_HUNCH_FRAMES:]]))
        for side in (reference, distorted)
    )
    table = distances(second, first) + NOISE_FLOOR
    own = table.diagonal()
    return bool(np.median(own) > UNRELATED or np.median(own / table.min(axis=1)) > 4)


def _with_freezes(reference: Track, distorted: Track, positions: Positions) -> Positions:
    """Find short freezes, which shift nothing after them and so are too cheap for the path."""
    frames = np.flatnonzero((positions[:-1] >= 0) & (positions[1:] < len(reference))) + 1
    own_motion = paired_distances(distorted, frames, distorted, frames - 1)
    true_motion = paired_distances(reference, positions[frames], reference, positions[frames - 1])
    repeats = frames[own_motion * 20 + NOISE_FLOOR < true_motion]
    result = positions.copy()
    for run in consecutive_runs(repeats):
        frozen = np.full(len(run), positions[run[0] - 1])
        held = paired_distances(reference, frozen, distorted, run) + NOISE_FLOOR
        advanced = paired_distances(reference, positions[run], distorted, run)
        contrast = np.square(distorted.vectors(run[0], run[0] + 1)).sum()
        # An encoder also skips a frame, when the motion is not far above its own noise.
        if (advanced / held).max() > _FREEZE_RATIO and held.max() < FAITHFUL * contrast:
            result[run] = frozen
    return result
