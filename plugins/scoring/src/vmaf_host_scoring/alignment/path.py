"""The cheapest way through the reference that explains the distorted frames.

Each distorted frame gets a shift from the reference frame that a prior (position or time) gives
it. Keeping the shift is free and changing it has a price, as has a start or an end that is not
the reference's. So equal lengths speak against any edit, while with unequal lengths every path
pays for one, and the pictures need only say where it is.
"""

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.api import Vectors
from vmaf_host_scoring.alignment.fit import INSERT_PRICE, MOTION_WEIGHT, Fit, fit
from vmaf_host_scoring.alignment.sequence import Positions, SignatureSequence

CHANGE_PRICE = 4.0
_ROUNDING_PRICE = 0.7
_BLOCK, _LOOKAHEAD, _ROWS_AT_ONCE = 768, 256, 128


@attrs.frozen(kw_only=True)
class SearchCosts:
    """What a search counts, and what it charges for a start or an end of the encode's own."""

    motion: float = MOTION_WEIGHT
    start: float = 3.0
    end: float = 2.5
    rounded: bool = False
    """A rounded prior comes from unlike rates, and so is often one frame off."""


@attrs.frozen
class Path:
    """One way through the reference, and how well it fits."""

    positions: Positions
    """Each distorted frame shows this reference frame, or lies outside if it shows none."""
    cost: float
    support: float
    """The path would cost this much more if it were moved by one frame."""
    margin: float
    """The prior would cost at least this much more if it were moved by a constant shift."""
    better_shift: int
    """Motion fits better at this constant shift from the prior, which is 0 if none does."""


def cheapest_path(
    reference: SignatureSequence,
    distorted: SignatureSequence,
    prior: Positions,
    reach: int,
    costs: SearchCosts,
) -> Path:
    count = len(distorted)
    shifts = np.arange(-reach, reach + 1)
    steps = np.diff(prior, prepend=prior[0] - 1)
    positions, support = np.empty(count, np.intp), np.zeros(2)
    entry = np.where(shifts, costs.start + np.abs(shifts) * 1e-3, 0.0)
    centre, start, cost = 0, 0, 0.0
    totals, leanings = np.zeros(len(shifts)), np.zeros(len(shifts))
    while start < count:
        stop = min(count, start + _BLOCK + _LOOKAHEAD + (reach if start == 0 else 0))
        kept = stop - start if stop == count else stop - start - _LOOKAHEAD
        fits = _fit(reference, distorted, start, prior[start:stop] + centre, shifts, costs)
        if centre == 0:
            totals += fits.advancing[:kept].sum(axis=0)
            leanings += fits.motion[:kept].sum(axis=0)
        leaving = np.zeros((2, len(shifts)))
        if stop == count:
            leaving += np.where(prior[-1] + centre + shifts == len(reference) - 1, 0, costs.end)
            # Repeats at the very end have no later frames to vouch for them.
            if not costs.rounded:
                leaving[1] += CHANGE_PRICE
        states, spent = _viterbi(fits, entry, leaving, steps[start:stop], start == 0, costs.rounded)
        done = slice(start, start + kept)
        positions[done] = prior[done] + centre + shifts[states[:kept]]
        around = (states[:kept, None] + (-1, 0, 1)).clip(0, 2 * reach)
        near = np.take_along_axis(fits.advancing[:kept], around, axis=1)
        support += (near[:, ::2] - near[:, 1:2]).sum(axis=0)
        cost += float(spent[kept - 1])
        centre += int(shifts[states[kept - 1]])
        entry = np.where(shifts, np.inf, 0.0)
        start += kept
    margin = float(np.delete(totals, reach).min() - totals[reach])
    best = int(np.argmax(leanings - np.abs(shifts) * 1e-3))
    leans = leanings[best] > 1.1 * leanings[reach] + CHANGE_PRICE
    return Path(positions, cost, float(support.min()), margin, int(shifts[best]) if leans else 0)


def _fit(
    reference: SignatureSequence,
    distorted: SignatureSequence,
    start: int,
    centres: Positions,
    shifts: Positions,
    costs: SearchCosts,
) -> Fit:
    shape = len(centres), len(shifts)
    whole = Fit(np.empty(shape), np.empty(shape), np.empty(shape), np.empty(len(centres)))
    stall = _ROUNDING_PRICE if costs.rounded else INSERT_PRICE
    for row in range(0, len(centres), _ROWS_AT_ONCE):
        part = slice(row, row + _ROWS_AT_ONCE)
        wanted = centres[part, None] + shifts
        found = fit(reference, distorted, start + row, wanted, costs.motion, stall)
        for field in attrs.fields(Fit):
            getattr(whole, field.name)[part] = getattr(found, field.name)
    return whole


def _viterbi(
    fits: Fit, entry: Vectors, leaving: Vectors, steps: Positions, is_start: bool, rounded: bool
) -> tuple[Positions, Vectors]:
    """Return the state of each frame on the cheapest path, and the cost up to that frame.

    There are two layers, advancing and standing still, so that a run of repeats is one change.
    """
    totals = np.full((len(steps), 2, len(entry)), np.inf)
    previous = np.stack([entry, np.full(len(entry), np.inf)])
    # A frame that the reference does not show is itself a sign of an insert.
    openings = np.zeros_like(fits.is_foreign) if rounded else CHANGE_PRICE - 1 - fits.is_foreign / 4
    for row, (advancing, still) in enumerate(totals):
        either = np.minimum(previous[0], previous[1])
        advancing[:] = either
        if row or not is_start:
            jumped = np.minimum.accumulate(either)[:-1] + CHANGE_PRICE
            if rounded:
                jumped = np.minimum(jumped, either[:-1] + _ROUNDING_PRICE)
            np.minimum(advancing[1:], jumped, out=advancing[1:])
            if steps[row] > 0:
                still[:-1] = np.minimum(previous[0, 1:] + openings[row], previous[1, 1:])
        advancing += fits.advancing[row]
        still += fits.still[row]
        previous = totals[row]
    totals[-1] += leaving
    return _trace_back(totals, openings, rounded)


def _trace_back(
    totals: NDArray[np.float64], openings: Vectors, rounded: bool
) -> tuple[Positions, Vectors]:
    states, spent = np.empty(len(totals), np.intp), np.empty(len(totals))
    layer, state = divmod(int(totals[-1].argmin()), totals.shape[2])
    for row in range(len(totals) - 1, -1, -1):
        states[row], spent[row] = state, totals[row, layer, state]
        if row == 0:
            break
        before = totals[row - 1]
        if layer:
            state += 1
            layer = int(before[1, state] <= before[0, state] + openings[row])
            continue
        prices = np.minimum(before[0, : state + 1], before[1, : state + 1])
        prices[:-1] += CHANGE_PRICE
        if rounded and state:
            prices[-2] -= CHANGE_PRICE - _ROUNDING_PRICE
        state -= int(prices[::-1].argmin())
        layer = int(before[1, state] < before[0, state])
    return states, spent
