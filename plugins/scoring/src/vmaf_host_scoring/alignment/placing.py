"""Finding the very frame at which each edit happens, with more pixels where thumbnails cannot."""

from collections.abc import Callable, Iterator

import attrs
import numpy as np

from vmaf_host_media.api import Vectors, distances
from vmaf_host_scoring.alignment.fit import MOTION_WEIGHT, NOISE_FLOOR, agreement
from vmaf_host_scoring.alignment.pairing import consecutive_runs
from vmaf_host_scoring.alignment.sequence import Positions, SignatureSequence, paired_distances

Look = Callable[[Positions], Vectors]
"""A look returns a track's frames as vectors, given their positions in rising order."""

_FEW, _NEAR, _FAR = 4, 16, 48
_FOREIGN_RATIO = 8
_PLAIN, _CLEAR = 6.0, 1.0
"""A plain lead over all other places needs no closer look; a clear one makes a place certain."""
_TIE = 0.4
_SURPRISE_WEIGHT = 3.0
"""The part of each change that the reference's change does not explain has this weight."""
_EDGE_BONUS = 2.0
"""An encode is more often cut at an end than edited just before it."""


@attrs.frozen
class _ShiftChange:
    """A change of shift. One at either end stands for a start or an end of the encode's own."""

    row: int
    change: int

    @property
    def stop(self) -> int:
        """Return the first frame after those that the change repeats or inserts."""
        return self.row + max(0, -self.change)


def placed(
    reference: SignatureSequence,
    distorted: SignatureSequence,
    positions: Positions,
    closer: tuple[Look, Look] | None,
) -> tuple[Positions, bool]:
    """Return the positions with every edit at its best place, and whether all are certain."""
    result, is_certain, free = positions.copy(), True, 0
    edits = list(_edits(positions, len(reference)))
    for edit, following in zip(edits, [*edits[1:], _ShiftChange(len(result) + 1, 0)], strict=False):
        length = edit.stop - edit.row
        is_crowded = edit.row < free or following.row <= edit.stop
        is_cut = edit.row == 0 or edit.stop == len(result)
        is_long = abs(edit.change) > _FEW if is_cut else length > _FAR
        if is_crowded or is_long or _is_insert(reference, distorted, result, edit):
            free = edit.stop + 1
            continue
        # What looks like a cut end may be an edit that thumbnails missed, some way from it.
        near = _FAR if is_cut else _NEAR
        first = max(free, edit.row - near)
        places = np.arange(first, min(following.row - length, edit.row + near + 1))
        rows = np.arange(max(0, first - 1), min(len(result), places[-1] + length + 1))
        # The shift before the edit; at the start, that of an encode that lacks nothing.
        shift = int(result[edit.row - 1]) - edit.row + 1 if edit.row else 0
        after = np.maximum(rows + edit.change, places[:, None] - 1)
        options = np.where(rows < places[:, None], rows, after) + shift
        options[places == 0] = rows + edit.change + shift
        options[places + length == len(result)] = rows + shift
        is_edge = (places == 0) | (places + length == len(result))
        bonus = is_edge * (_EDGE_BONUS + min(abs(edit.change), _FEW))
        losses = _losses(reference, places + shift - 1, edit.change) * ~is_edge
        for looks in filter(None, [(reference.pick, distorted.pick), closer]):
            scores, apart = _weigh(looks, len(reference), rows, options)
            best, lead = _choose(scores + bonus, apart, losses)
            if scores[best] - np.delete(scores, best).max(initial=-np.inf) >= _PLAIN:
                break
        result[rows], free = options[best], int(places[best]) + length + 1
        is_certain &= lead >= _CLEAR
    return result, is_certain


def _edits(positions: Positions, count: int) -> Iterator[_ShiftChange]:
    steps = np.diff(positions, prepend=positions[0] - 1)
    edits = [_ShiftChange(int(row), int(steps[row]) - 1) for row in np.flatnonzero(steps > 1)]
    edits += [
        _ShiftChange(int(run[0]), -len(run)) for run in consecutive_runs(np.flatnonzero(steps == 0))
    ]
    if positions[0]:
        yield _ShiftChange(0, int(positions[0]))
    yield from sorted(edits, key=lambda each: each.row)
    if missing := count - 1 - int(positions[-1]):
        yield _ShiftChange(len(positions) + min(0, missing), missing)


def _is_insert(
    reference: SignatureSequence,
    distorted: SignatureSequence,
    positions: Positions,
    edit: _ShiftChange,
) -> bool:
    """Return whether an edit's frames show something else, which marks their place plainly."""
    if edit.change > 0:
        return False
    rows = np.arange(edit.row, edit.stop)
    rows = np.append(rows, edit.row - 1 if edit.row else min(edit.stop, len(positions) - 1))
    found = paired_distances(
        reference, positions[rows].clip(0, len(reference) - 1), distorted, rows
    )
    return bool(found[:-1].min() > _FOREIGN_RATIO * found[-1] + NOISE_FLOOR)


def _losses(reference: SignatureSequence, held: Positions, change: int) -> Vectors:
    """Return, for a drop after each held frame, how far that frame is from the missing ones."""
    held, losses = held.clip(0, len(reference) - 1), np.zeros(len(held))
    for step in range(1, min(change, _NEAR) + 1):
        missing = (held + step).clip(max=len(reference) - 1)
        losses += paired_distances(reference, held, reference, missing)
    return losses


def _choose(scores: Vectors, apart: Vectors, losses: Vectors) -> tuple[int, float]:
    """Return the best option, and its lead over the next one that would score otherwise."""
    # Of places that the pictures cannot tell apart, the one that does not flatter.
    best = int(np.lexsort((scores, losses.round(6), scores > scores.max() - _TIE))[-1])
    differs = np.maximum(apart[best], np.abs(losses - losses[best])) > NOISE_FLOOR
    return best, float(scores[best] - scores[differs].max(initial=-np.inf))


def _weigh(
    looks: tuple[Look, Look], count: int, rows: Positions, options: Positions
) -> tuple[Vectors, Vectors]:
    """Return how well each row of `options` fits, and how far apart the rows' pictures are."""
    numbers, at = np.unique(options.clip(0, count - 1), return_inverse=True)
    at = at.reshape(options.shape)
    originals, frames = looks[0](numbers), looks[1](rows)
    between, own = distances(originals, originals), np.arange(len(rows))
    table = distances(frames, originals)
    # All that is needed of the changes from frame to frame follows from the distances.
    moved = np.square(np.diff(frames, axis=0)).sum(axis=1)
    expected = between[at[:, 1:], at[:, :-1]]
    crossed = table[own[1:], at[:, :-1]] + table[own[:-1], at[:, 1:]]
    likeness = table[own, at]
    products = (crossed - likeness[:, 1:] - likeness[:, :-1]) / 2
    surprise = (moved + expected - 2 * products).clip(0)
    scores = MOTION_WEIGHT * agreement(products, moved, expected)
    scores -= _SURPRISE_WEIGHT * np.log(surprise + NOISE_FLOOR)
    return scores.sum(axis=1), between[at[:, None], at].max(axis=2)
