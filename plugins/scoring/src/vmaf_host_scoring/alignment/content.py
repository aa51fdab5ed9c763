"""Letting the pictures correct a pairing, but only where they are sure."""

import math

import attrs
import numpy as np

from vmaf_host_media.api import UNRELATED, Signatures, distances, normalised
from vmaf_host_scoring.alignment.fit import (
    DEAD_ZONE,
    FOLLOWS,
    MOTION_WEIGHT,
    NOISE_FLOOR,
    paired_motion,
)
from vmaf_host_scoring.alignment.freezes import with_freezes
from vmaf_host_scoring.alignment.pairing import (
    Pairing,
    by_index,
    by_time,
    make_pairing,
    pair_distances,
)
from vmaf_host_scoring.alignment.path import CHANGE_PRICE, Path, SearchCosts, cheapest_path
from vmaf_host_scoring.alignment.placing import Look, placed
from vmaf_host_scoring.alignment.sequence import Positions, SignatureSequence, paired_distances

_TimedSignature = tuple[Signatures, float]
_MAX_REACH = 3000
_SHORT_REACH, _STRETCH = 12, 25
_HUNCH_FRAMES = 12
_AS_WELL = math.log(1.15)
_MOST_LAG = 2
_LIKENESS_ONLY = SearchCosts(motion=0, start=CHANGE_PRICE, end=0)
"""At unlike rates, one frame of the encode does not move as one frame of the reference does."""
_PHASES, _PHASE_FRAMES = 49, 500


def by_content(
    reference: SignatureSequence,
    distorted: SignatureSequence,
    frame_offset: int,
    time_offset: float,
    seconds: float,
    closer: tuple[Look, Look] | None = None,
) -> Pairing:
    """Start from pairing by position or by time, and search `seconds` either way."""
    reach = math.ceil(seconds / reference.frame_seconds) + 1
    reach = min(reach, max(len(reference), len(distorted)), _MAX_REACH)
    method, prior = "index", by_index(reference, distorted, frame_offset)
    path = _plain_path(reference, distorted, prior, reach) or cheapest_path(
        reference, distorted, prior, reach, SearchCosts()
    )
    shift = 0
    rounded = abs(reference.frame_seconds / distorted.frame_seconds - 1) > 0.01
    if not np.array_equal(by_time(reference, distorted, time_offset), prior):
        time_prior, timed, time_shift = _timed_path(
            reference, distorted, time_offset, reach, rounded
        )
        indexed = (
            cheapest_path(reference, distorted, prior, reach, _LIKENESS_ONLY) if rounded else path
        )
        # Equal lengths at unlike rates are a change of speed, unless the pictures say otherwise.
        equal_lengths = len(reference) == len(distorted)
        handicap = CHANGE_PRICE / 2 if equal_lengths else -1
        if equal_lengths and rounded:
            handicap += 0.1 * len(distorted)
        is_retimed = rounded and _fits_as_well(
            reference, distorted, indexed.positions, timed.positions
        )
        shift_price = CHANGE_PRICE if time_shift else 0
        if timed.cost + handicap + shift_price < indexed.cost and not is_retimed:
            method, prior, path, shift = "time", time_prior, timed, time_shift
    positions, is_placed = path.positions, True
    by_rounding = rounded and method == "time"
    if is_declined := not _is_decisive(reference, distorted, prior, positions, by_rounding):
        positions, is_placed = prior, False
    elif method == "index":
        positions, is_placed = placed(reference, distorted, positions, closer)
    elif distorted.frame_seconds > reference.frame_seconds:
        positions = _with_true_start(reference, distorted, positions)
    positions = with_freezes(reference, distorted, positions)
    # A freeze alone is never decisive, as it has no motion to show; two searches agree on it.
    is_placed |= is_declined and np.array_equal(positions, path.positions)
    if shift or not np.array_equal(positions, prior):
        pairing = make_pairing(
            reference, distorted, positions, "time+content" if method == "time" else "content"
        )
        if pairing.body:
            first = pairing.partners[pairing.body.start]
            offset = shift + int(positions[first] - prior[first])
            is_sharp = path.support > CHANGE_PRICE
            return attrs.evolve(pairing, offset=offset, is_certain=is_placed and is_sharp)
    return attrs.evolve(
        make_pairing(reference, distorted, prior, method),
        is_certain=is_placed and path.margin > CHANGE_PRICE,
        better_shift=path.better_shift,
    )


def _with_true_start(
    reference: SignatureSequence, distorted: SignatureSequence, positions: Positions
) -> Positions:
    """Pair the first frames one for one, if the very first is taken for a lead-in and is none.

    FFmpeg's `-r` keeps every frame at first, until it lags enough to start dropping them.
    """
    inside = int(np.argmax(positions >= 0))
    if not 0 < inside <= _MOST_LAG or len(reference) <= inside:
        return positions
    own, other = paired_distances(reference, np.zeros(2, np.intp), distorted, np.array([0, inside]))
    if other <= 2 * own + NOISE_FLOOR:
        return positions
    count = min(2 * _MOST_LAG, len(positions))
    start = np.maximum(positions[:count], np.arange(count))
    return np.maximum.accumulate(np.concatenate([start, positions[count:]]))


def _plain_path(
    reference: SignatureSequence, distorted: SignatureSequence, prior: Positions, reach: int
) -> Path | None:
    """Return the prior's path if it follows the reference throughout, to spare a wide search."""
    for start in range(0, len(prior), 10 * _STRETCH):
        frames = np.arange(start, min(len(prior), start + 10 * _STRETCH))
        motion = paired_motion(reference, prior[frames], distorted, frames)
        if any(
            each.mean() < FOLLOWS for each in np.array_split(motion, 1 + len(motion) // _STRETCH)
        ):
            return None
    path = cheapest_path(reference, distorted, prior, min(reach, _SHORT_REACH), SearchCosts())
    is_plain = np.array_equal(path.positions, prior) and prior[-1] == len(reference) - 1
    return path if is_plain and path.margin > len(prior) / 2 else None


def _timed_path(
    reference: SignatureSequence,
    distorted: SignatureSequence,
    time_offset: float,
    reach: int,
    rounded: bool,
) -> tuple[Positions, Path, int]:
    """Return the prior from the timestamps, the path from it, and the prior's offset in frames."""
    prior = by_time(reference, distorted, time_offset)
    costs = attrs.evolve(_LIKENESS_ONLY, rounded=True) if rounded else SearchCosts()
    path = cheapest_path(reference, distorted, prior, reach, costs)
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
    path = cheapest_path(reference, distorted, prior, reach, costs)
    return prior, path, 0 if abs(best) < step else round(best / reference.frame_seconds)


def _fits_as_well(
    reference: SignatureSequence,
    distorted: SignatureSequence,
    straight: Positions,
    timed: Positions,
) -> bool:
    """Return whether pairing frame for frame, with no edit, fits as well as timed pairing."""
    if (np.diff(straight) != 1).any():
        return False
    pairings = [make_pairing(reference, distorted, each, "index") for each in (straight, timed)]
    if not all(pairing.body for pairing in pairings):
        return False
    own, other = (
        np.mean(np.log(pair_distances(reference, distorted, p) + NOISE_FLOOR)) for p in pairings
    )
    return bool(own <= other + _AS_WELL) and _is_sharp(reference, distorted, pairings[0])


def _is_decisive(
    reference: SignatureSequence,
    distorted: SignatureSequence,
    prior: Positions,
    found: Positions,
    rounded: bool,
) -> bool:
    """Return whether moved frames fit better as a whole, and not as a trailing encoder's would."""
    inside = (np.minimum(prior, found) >= 0) & (np.maximum(prior, found) < len(reference))
    moved = np.flatnonzero(inside & (prior != found))
    if not moved.size:
        return True
    before, after = (
        paired_distances(reference, positions[moved], distorted, moved) + NOISE_FLOOR
        for positions in (prior, found)
    )
    likeness = max(np.log(before.sum() / after.sum()), np.log(before / after).mean())
    if rounded:
        return bool(likeness > DEAD_ZONE)
    moved = np.flatnonzero(prior != found)
    old, new = (paired_motion(reference, each[moved], distorted, moved) for each in (prior, found))
    advances = (np.diff(found, prepend=-1) > 0)[moved] & (found[moved] >= 0)
    advances &= found[moved] < len(reference)
    gain = new[advances].sum() - old.sum()
    if found[-1] == len(reference) - 1 != prior[-1]:  # it explains the difference in length
        return bool(gain > 0 or likeness > DEAD_ZONE)
    # Frames that the prior leaves outside agree a little with anything, by chance.
    gain -= new[advances & ~inside[moved] & (new < FOLLOWS)].sum()
    is_lively = advances.any() and new[advances].mean() > FOLLOWS
    is_better = gain > max(CHANGE_PRICE / MOTION_WEIGHT, 0.1 * old.sum())
    return bool(is_better or (is_lively and likeness > DEAD_ZONE))


def _is_sharp(reference: SignatureSequence, distorted: SignatureSequence, pairing: Pairing) -> bool:
    """Return whether the pairs fit better than they would one frame to either side."""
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


def looks_misaligned(reference: list[_TimedSignature], distorted: list[_TimedSignature]) -> bool:
    """Guess from the latest frames whether the pairing is wrong, to save scoring it in vain."""
    if len(reference) != _HUNCH_FRAMES and len(reference) % (4 * _HUNCH_FRAMES):
        return False
    first, second = (
        normalised(np.array([row[0] for row in side[-_HUNCH_FRAMES:]]))
        for side in (reference, distorted)
    )
    table = distances(second, first) + NOISE_FLOOR
    own = table.diagonal()
    return bool(np.median(own) > UNRELATED or np.median(own / table.min(axis=1)) > 4)
