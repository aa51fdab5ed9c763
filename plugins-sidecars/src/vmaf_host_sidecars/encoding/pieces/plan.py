"""Cutting a video into pieces, and choosing their order."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from vmaf_host_media.api import least_hold
from vmaf_host_sidecars.encoding.tuning.encode import EncodeRecipe
from vmaf_host_sidecars.encoding.tuning.master import Master

_SHORTEST_VIDEO = 8
"""A video of fewer seconds is one piece, unless a rule may need more bits for a part of it."""
_USUAL_COUNT, _LEAST_SECONDS, _AMPLE_SECONDS, _FOR_RULES_SECONDS = 60, 2, 10, 0.75
_SHORT_AT_THE_END = 3


def why_whole(recipe: EncodeRecipe) -> str | None:
    """Return why a video cannot be encoded in pieces, or None if it can."""
    master, settings = recipe.master, recipe.settings
    if not settings.encoder.in_pieces:
        return f"separate encodes by {settings.encoder.name} may not join"
    if settings.maxrate:
        return "`maxrate` would not hold across a join"
    if not master.video.can_seek():
        return "the source cannot be read from the middle"
    for spec in master.scorer.specs:
        if not spec.splittable or (any(spec.neighbours) and not spec.reference_neighbours_only):
            return f"{spec.name} reads the encode across a join"
    return None


def is_short(master: Master) -> bool:
    return master.seconds(master.frames) < _SHORTEST_VIDEO and not master.rules


def pieces_of(recipe: EncodeRecipe, shots: Sequence[range]) -> list[range]:
    """Return pieces that end at a cut or, in a long shot, where a keyframe is due anyway."""
    master, settings = recipe.master, recipe.settings
    seconds = np.clip(master.seconds(master.frames) / _USUAL_COUNT, _LEAST_SECONDS, _AMPLE_SECONDS)
    least = math.ceil(float(master.rate) * (_FOR_RULES_SECONDS if master.rules else seconds))
    keyint, count = settings.keyint or settings.encoder.usual_keyint, len(master.frames)
    starts = [0]
    for start in (each for shot in shots for each in shot[::keyint]):
        if start - starts[-1] >= least and count - start >= least:
            starts.append(start)
    pieces = [range(*ends) for ends in pairwise([*starts, count])]
    return pieces if _hold_alike(master, pieces) else [master.frames]


def _hold_alike(master: Master, pieces: list[range]) -> bool:
    """Tell whether each piece's score would take the same pictures for held as the whole's."""
    whole = least_hold(master.durations(master.frames))
    return all(((d > whole) == (d > least_hold(d))).all() for d in map(master.durations, pieces))


def in_order(pieces: Sequence[range]) -> list[range]:
    """Return the pieces in the order in which to encode them.

    A short one comes first, as it may be wasted, and the shortest last, as they land softly.
    """
    by_length = sorted(pieces, key=len)
    last = by_length[: min(_SHORT_AT_THE_END, len(pieces) - 1)]
    first, *others = by_length[len(last) :]
    return [first, *_spread_out(sorted(others, key=lambda each: each.start)), *reversed(last)]


def _spread_out(pieces: Sequence[range]) -> list[range]:
    """Return the pieces in an order of which every start stands for the whole video."""
    golden_ratio = (math.sqrt(5) - 1) / 2
    places = np.argsort(np.argsort((np.arange(len(pieces)) * golden_ratio + 0.5) % 1))
    return [pieces[place] for place in places]
