"""Frames of the encode that have no partner, and show something that the reference does not."""

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.api import BLANK, Times
from vmaf_host_scoring.alignment.pairing import Pairing
from vmaf_host_scoring.alignment.sequence import Positions, SignatureSequence, paired_distances

_STRANGE = 0.5
"""A blend of the frames on each side of a cut is nearer than this to one of them."""


@attrs.frozen
class InsertedFrames:
    """Inserted frames: for each, the reference frame that is due, its number and its seconds."""

    reference: Positions
    distorted: Positions
    seconds: Times
    own_seconds: Times
    """The encode stays this many seconds in all on each inserted frame's reference frame."""


def find_inserted_frames(
    reference: SignatureSequence, distorted: SignatureSequence, pairing: Pairing
) -> InsertedFrames:
    frames = pairing.duplicated
    places = pairing.positions[frames]
    near = (
        paired_distances(reference, (places + step).clip(0, len(reference) - 1), distorted, frames)
        for step in (-1, 0, 1)
    )
    frames = frames[np.min(list(near), axis=0) > _STRANGE]
    places = pairing.positions[frames]
    durations = np.diff(distorted.times, append=distorted.times[-1] + distorted.frame_seconds)
    stays = np.bincount(pairing.positions.clip(-1, len(reference)) + 1, durations)[places + 1]
    return InsertedFrames(
        places + reference.first, frames + distorted.first, durations[frames], stays
    )


def are_blank(track: SignatureSequence, positions: Positions) -> NDArray[np.bool_]:
    parts = (positions[start : start + 256] for start in range(0, len(positions), 256))
    lengths = [np.square(track.pick(each)).sum(axis=1) for each in parts]
    return np.concatenate([[], *lengths]) < BLANK
