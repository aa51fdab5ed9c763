"""The cheapest way through the reference that explains the distorted frames.

Each distorted frame gets a shift from the reference frame that a prior (position or time) gives
it. Keeping the shift is free; changing it has a price. A frame's cost for a shift is the log of
how much worse that match is than its best one, less a dead zone. So evidence counts in units of
the encode's own noise, and a static, periodic or badly encoded clip never pays for a change.
"""

import math

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_scoring.alignment.track import Track
from vmaf_host_scoring.media.signatures import Vectors, distances

Positions = NDArray[np.intp]

NOISE_FLOOR = 2e-6
CHANGE_PRICE = 4.0
STRICT, KEEN = math.log(2.2), math.log(1.15)
"""Dead zones. A starved encoder trails its source, and can fit an earlier frame twice as well."""
FAITHFUL = 0.02
"""The distance within which a repeat is a freeze, and not an encoder that has run out of bits."""
_RECOGNISABLE = 0.15
_MOST_EVIDENCE = 6.0
_REPEAT_PRICE, _INSERT_PRICE, _ROUNDING_PRICE = 0.25, 3.0, 0.7
_OUTSIDE_PRICE, _FOREIGN_PRICE = 0.3, 1.0
_BLOCK, _LOOKAHEAD, _ROWS_AT_ONCE = 768, 256, 128


@attrs.frozen
class Path:
    """One way through the reference, and how well it fits."""

    positions: Positions
    """The reference frame of each distorted one; outside the reference where it has none."""
    cost: float
    margin: float
    """How much worse the prior would fit if it were moved by any constant shift."""
    better_shift: int
    """A constant shift that fits a little better than the prior, or 0."""


def cheapest_path(
    reference: Track,
    distorted: Track,
    prior: Positions,
    reach: int,
    *,
    rounded: bool,
    dead_zone: float,
) -> Path:
    """`rounded` says that the prior comes from unlike rates, and so is often one frame off."""
    count = len(distorted)
    shifts = np.arange(-reach, reach + 1)
    steps = np.diff(prior, prepend=prior[0] - 1)
    positions = np.empty(count, np.intp)
    entry = np.where(shifts, CHANGE_PRICE + np.abs(shifts) * 1e-3, 0.0)
    centre, start, cost = 0, 0, 0.0
    totals, leanings = np.zeros(len(shifts)), np.zeros(len(shifts))
    while start < count:
        stop = min(count, start + _BLOCK + _LOOKAHEAD + (reach if start == 0 else 0))
        kept = stop - start if stop == count else stop - start - _LOOKAHEAD
        ratios, outside, stall_prices = _evidence(
            reference, distorted, start, prior[start:stop] + centre, reach
        )
        costs = np.where(outside, ratios, np.maximum(ratios - dead_zone, 0))
        if centre == 0:
            totals += np.maximum(ratios[:kept] - KEEN, 0).sum(axis=0)
            leanings += ratios[:kept].sum(axis=0)
        if rounded:
            stall_prices = np.where(stall_prices == _INSERT_PRICE, _ROUNDING_PRICE, stall_prices)
        states, spent = _viterbi(
            costs, entry, steps[start:stop], stall_prices, (start == 0, stop == count), rounded
        )
        positions[start : start + kept] = (
            prior[start : start + kept] + centre + shifts[states[:kept]]
        )
        cost += float(spent[kept - 1])
        centre += int(shifts[states[kept - 1]])
        entry = np.where(shifts, np.inf, 0.0)
        start += kept
    others = np.delete(totals, reach)
    best = int(np.argmin(leanings + np.abs(shifts) * 1e-3))
    leans = leanings[reach] - leanings[best] > max(CHANGE_PRICE / 2, 0.1 * count)
    return Path(
        positions, cost, float(others.min() - totals[reach]), int(shifts[best]) * bool(leans)
    )


def _evidence(
    reference: Track, distorted: Track, start: int, centres: Positions, reach: int
) -> tuple[Vectors, NDArray[np.bool_], Vectors]:
    """For each frame and shift, how badly it fits and whether it leaves the reference; for each
    frame, the price of not advancing."""
    ratios = np.zeros((len(centres), 2 * reach + 1))
    outside = np.zeros(ratios.shape, bool)
    stall_prices = np.empty(len(centres))
    for row in range(0, len(centres), _ROWS_AT_ONCE):
        part = slice(row, row + _ROWS_AT_ONCE)
        wanted = centres[part, None] + np.arange(-reach, reach + 1)
        clipped = wanted.clip(0, len(reference) - 1)
        outside[part] = wanted != clipped
        low = int(clipped.min())
        frames = distorted.vectors(start + row, start + row + len(wanted))
        table = distances(frames, reference.vectors(low, int(clipped.max()) + 1))
        found = np.take_along_axis(table, clipped - low, axis=1) + NOISE_FLOOR
        best = found.min(axis=1, keepdims=True)
        # A blank frame fits every other blank one, which says nothing.
        is_foreign = best[:, 0] >= _RECOGNISABLE * np.square(frames).sum(axis=1)
        logs = np.log(found / best).clip(max=_MOST_EVIDENCE) * ~is_foreign[:, None]
        # A frame with a sharp best match belongs to the reference; one without may lie outside it.
        at = (table.argmin(axis=1)[:, None] + (-2, 2)).clip(-1, table.shape[1])
        padded = np.pad(table, ((0, 0), (1, 1)), constant_values=np.inf)
        beside = np.take_along_axis(padded, at + 1, axis=1).min(axis=1, keepdims=True) + NOISE_FLOOR
        sharpness = np.log(beside / best).clip(0, _MOST_EVIDENCE / 2) * ~is_foreign[:, None]
        ratios[part] = np.where(outside[part], _OUTSIDE_PRICE + sharpness, logs)
        before = distorted.vectors(max(0, start + row - 1), max(1, start + row))
        moved = np.square(np.diff(frames, axis=0, prepend=before)).sum(axis=1)
        is_repeat = (moved < best[:, 0] / 2) & (best[:, 0] < FAITHFUL)
        stall_prices[part] = np.select(
            [is_foreign, is_repeat], [_FOREIGN_PRICE, _REPEAT_PRICE], _INSERT_PRICE
        )
    return ratios, outside, stall_prices


def _viterbi(
    costs: Vectors,
    entry: Vectors,
    steps: Positions,
    stall_prices: Vectors,
    edges: tuple[bool, bool],
    rounded: bool,
) -> tuple[Positions, Vectors]:
    """Two layers, advancing and standing still, so that a run of repeats is one change."""
    is_start, is_end = edges
    totals = np.full((len(costs), 2, costs.shape[1]), np.inf, np.float32)
    previous = np.stack([entry, np.full(len(entry), np.inf)])
    opening = 0.0 if rounded else CHANGE_PRICE / 2
    for row, cost in enumerate(costs):
        either = np.minimum(previous[0], previous[1])
        advancing, still = totals[row]
        advancing[:] = either
        if row or not is_start:
            jumped = np.minimum.accumulate(either)[:-1] + CHANGE_PRICE
            if rounded:
                jumped = np.minimum(jumped, either[:-1] + _ROUNDING_PRICE)
            np.minimum(advancing[1:], jumped, out=advancing[1:])
            if steps[row] > 0:
                still[:-1] = (
                    np.minimum(previous[0, 1:] + opening, previous[1, 1:]) + stall_prices[row]
                )
        totals[row] += cost
        previous = totals[row]
    # Repeats at the very end have no later frames to vouch for them.
    if is_end and not rounded:
        totals[-1, 1] += CHANGE_PRICE
    return _trace_back(totals, opening, rounded)


def _trace_back(
    totals: NDArray[np.float32], opening: float, rounded: bool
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
            layer = int(before[1, state] <= before[0, state] + opening)
            continue
        prices = np.minimum(before[0, : state + 1], before[1, : state + 1])
        prices[:-1] += CHANGE_PRICE
        if rounded and state:
            prices[-2] -= CHANGE_PRICE - _ROUNDING_PRICE
        state -= int(prices[::-1].argmin())
        layer = int(before[1, state] < before[0, state])
    return states, spent
