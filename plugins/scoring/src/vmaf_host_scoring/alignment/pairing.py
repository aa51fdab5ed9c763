"""Which distorted frame each reference frame is scored against."""

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.api import Vectors
from vmaf_host_scoring.alignment.fit import NOISE_FLOOR
from vmaf_host_scoring.alignment.sequence import Positions, SignatureSequence, paired_distances


@attrs.frozen(kw_only=True)
class Pairing:
    """A match of distorted frames to reference frames, counted from the start of each track."""

    method: str
    """The method is index, time, content, or time+content."""
    positions: Positions
    """Each distorted frame shows this reference frame, which may lie outside the reference."""
    partners: Positions
    """This distorted frame is on screen during each reference frame."""
    matched: NDArray[np.bool_]
    """A reference frame is unmatched if the encode lacks it, and its partner is only held."""
    offset: int = 0
    """The pictures moved the start this many frames from where the prior had it."""
    is_certain: bool = True
    better_shift: int = 0
    continues: tuple[bool, bool] = (False, False)
    """Two flags say whether the encode has frames before and after the part that was cut out."""

    def cut(self, part: range) -> "Pairing":
        return attrs.evolve(
            self,
            positions=self.positions - part.start,
            partners=self.partners[part.start : part.stop],
            matched=self.matched[part.start : part.stop],
            continues=(any(self.matched[: part.start]), any(self.matched[part.stop :])),
        )

    @property
    def body(self) -> range:
        """Return the reference frames from the first that the encode has to the last."""
        present = np.flatnonzero(self.matched)
        return range(int(present[0]), int(present[-1]) + 1) if present.size else range(0)

    @property
    def dropped(self) -> Positions:
        start = 0 if self.continues[0] else self.body.start
        stop = None if self.continues[1] else self.body.stop
        return np.flatnonzero(~self.matched[start:stop]) + start

    @property
    def duplicated(self) -> Positions:
        inside = (self.positions >= 0) & (self.positions < len(self.matched))
        inside[self.partners[self.matched]] = False
        return np.flatnonzero(inside)


def by_index(reference: SignatureSequence, distorted: SignatureSequence, offset: int) -> Positions:
    return np.arange(len(distorted)) + distorted.first + offset - reference.first


def by_time(
    reference: SignatureSequence, distorted: SignatureSequence, seconds: float
) -> Positions:
    """Return the reference frame that is on screen when each distorted frame appears."""
    times, step = reference.times, reference.frame_seconds
    wanted = distorted.times + seconds + 0.49 * min(step, distorted.frame_seconds)
    inside = np.searchsorted(times, wanted, "right") - 1
    before = np.floor((wanted - times[0]) / step)
    after = len(times) - 1 + np.floor((wanted - times[-1]) / step)
    return np.asarray(
        np.select([wanted < times[0], wanted > times[-1]], [before, after], inside), np.intp
    )


def make_pairing(
    reference: SignatureSequence, distorted: SignatureSequence, positions: Positions, method: str
) -> Pairing:
    count = len(reference)
    inside = np.flatnonzero((positions >= 0) & (positions < count))
    shown, first = np.unique(positions[inside], return_index=True)
    chosen = inside[first]
    if method == "time+content":
        chosen = _truest(reference, distorted, positions, shown, chosen)
    matched = np.zeros(count, bool)
    matched[shown] = True
    if not shown.size:
        return Pairing(
            method=method, positions=positions, partners=np.zeros(count, np.intp), matched=matched
        )
    # A missing frame meets the repeat that took its place, or else the last frame before it.
    last = (np.searchsorted(shown, np.arange(count), "right") - 1).clip(0)
    limits = np.append(chosen[1:] - 1, inside[-1])
    partners = np.minimum(chosen[last] + (np.arange(count) - shown[last]).clip(0), limits[last])
    if method.startswith("time"):
        # A variable-rate encode loses nothing by holding a frame that the reference repeats.
        held = np.flatnonzero(~matched[shown[0] :]) + shown[0]
        change = paired_distances(reference, held, reference, shown[last[held]])
        matched[held[change < NOISE_FLOOR]] = True
    return Pairing(method=method, positions=positions, partners=partners, matched=matched)


def pair_distances(
    reference: SignatureSequence, distorted: SignatureSequence, pairing: Pairing
) -> Vectors:
    matched = np.flatnonzero(pairing.matched)
    return paired_distances(reference, matched, distorted, pairing.partners[matched])


def _truest(
    reference: SignatureSequence,
    distorted: SignatureSequence,
    positions: Positions,
    shown: Positions,
    chosen: Positions,
) -> Positions:
    """Move each chosen frame on by one where the next fits far better.

    Where a higher rate was made by blending, the first frame of a run may be the blend.
    """
    following = (chosen + 1).clip(max=len(positions) - 1)
    runs = np.flatnonzero((positions[following] == shown) & (following != chosen))
    first = paired_distances(reference, shown[runs], distorted, chosen[runs])
    second = paired_distances(reference, shown[runs], distorted, following[runs])
    result = chosen.copy()
    result[runs] += first > 4 * second + NOISE_FLOOR
    return result


def consecutive_runs(numbers: Positions) -> list[Positions]:
    return np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1) if numbers.size else []
