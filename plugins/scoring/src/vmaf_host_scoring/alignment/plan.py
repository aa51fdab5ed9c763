"""Which distorted frame each reference frame is scored against."""

import math

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_scoring.alignment.path import (
    CHANGE_PRICE,
    FAITHFUL,
    KEEN,
    NOISE_FLOOR,
    STRICT,
    Positions,
    cheapest_path,
)
from vmaf_host_scoring.alignment.signatures import (
    UNRELATED,
    Signatures,
    Track,
    Vectors,
    distances,
    normalised,
    paired_distances,
)

_MAX_REACH = 3000
_HUNCH_FRAMES = 12
_FREEZE_RATIO = 25


@attrs.frozen(kw_only=True)
class Plan:
    """Frames are counted from the start of each track."""

    method: str
    """index, time, content, or time+content."""
    positions: Positions
    """For each distorted frame, its reference frame; may lie outside the reference."""
    partners: Positions
    """For each reference frame, the distorted frame that is on screen."""
    matched: NDArray[np.bool_]
    """False where the encode lacks the frame, and its partner is only being held."""
    offset: int = 0
    """How far the pictures moved the start from where the prior had it."""
    is_certain: bool = True
    better_shift: int = 0

    @property
    def body(self) -> range:
        """From the first reference frame that the encode has to the last."""
        present = np.flatnonzero(self.matched)
        return range(int(present[0]), int(present[-1]) + 1) if present.size else range(0)

    @property
    def dropped(self) -> Positions:
        body = self.body
        return np.flatnonzero(~self.matched[body.start : body.stop]) + body.start

    @property
    def duplicated(self) -> Positions:
        inside = (self.positions >= 0) & (self.positions < len(self.matched))
        inside[self.partners[self.matched]] = False
        return np.flatnonzero(inside)


def by_index(reference: Track, distorted: Track, offset: int) -> Positions:
    return np.arange(len(distorted)) + distorted.first + offset - reference.first


def by_time(reference: Track, distorted: Track, seconds: float) -> Positions:
    """The reference frame that is on screen when each distorted frame appears."""
    times, step = reference.times, reference.frame_seconds
    wanted = distorted.times + seconds + 0.49 * min(step, distorted.frame_seconds)
    inside = np.searchsorted(times, wanted, "right") - 1
    before = np.floor((wanted - times[0]) / step)
    after = len(times) - 1 + np.floor((wanted - times[-1]) / step)
    return np.asarray(
        np.select([wanted < times[0], wanted > times[-1]], [before, after], inside), np.intp
    )


def by_content(
    reference: Track,
    distorted: Track,
    index_prior: Positions,
    time_prior: Positions | None,
    seconds: float,
    *,
    equal_lengths: bool,
) -> Plan:
    reach = math.ceil(seconds / reference.frame_seconds) + 1
    reach = min(reach, max(len(reference), len(distorted)), _MAX_REACH)
    method, prior, rounded = "index", index_prior, False
    path = cheapest_path(reference, distorted, prior, reach, rounded=False, dead_zone=STRICT)
    if time_prior is not None and not np.array_equal(time_prior, index_prior):
        rounded = abs(reference.frame_seconds / distorted.frame_seconds - 1) > 0.01
        timed = cheapest_path(
            reference, distorted, time_prior, reach, rounded=rounded, dead_zone=STRICT
        )
        # Equal lengths at unlike rates are a change of speed, unless the pictures say otherwise.
        handicap = CHANGE_PRICE / 2 + 0.1 * len(distorted) * rounded if equal_lengths else -1
        is_retimed = rounded and _fits_as_well(
            reference, distorted, path.positions, timed.positions
        )
        if timed.cost + handicap < path.cost and not is_retimed:
            method, prior, path = "time", time_prior, timed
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
    if not np.array_equal(positions, prior):
        plan = make_plan(
            reference, distorted, positions, "time+content" if method == "time" else "content"
        )
        if not plan.body:
            return attrs.evolve(make_plan(reference, distorted, prior, method), is_certain=False)
        first = plan.partners[plan.body.start]
        offset = int(positions[first] - prior[first])
        is_rounding = method == "time" and rounded and abs(offset) == 1
        return attrs.evolve(
            plan,
            offset=0 if is_rounding else offset,
            is_certain=_is_sharp(reference, distorted, plan),
        )
    return attrs.evolve(
        make_plan(reference, distorted, positions, method),
        is_certain=path.margin > CHANGE_PRICE,
        better_shift=path.better_shift,
    )


def make_plan(reference: Track, distorted: Track, positions: Positions, method: str) -> Plan:
    count = len(reference)
    inside = np.flatnonzero((positions >= 0) & (positions < count))
    shown, first = np.unique(positions[inside], return_index=True)
    chosen = inside[first]
    if method == "time+content":
        chosen = _truest(reference, distorted, positions, shown, chosen)
    matched = np.zeros(count, bool)
    matched[shown] = True
    if not shown.size:
        return Plan(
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
    return Plan(method=method, positions=positions, partners=partners, matched=matched)


def _fits_as_well(
    reference: Track, distorted: Track, straight: Positions, timed: Positions
) -> bool:
    """Whether frame-for-frame pairing, with no edit, shows the same pictures as timed pairing."""
    if (np.diff(straight) != 1).any():
        return False
    plans = [make_plan(reference, distorted, each, "index") for each in (straight, timed)]
    if not all(plan.body for plan in plans):
        return False
    own, other = (
        np.mean(np.log(pair_distances(reference, distorted, p) + NOISE_FLOOR)) for p in plans
    )
    return bool(own <= other + KEEN) and _is_sharp(reference, distorted, plans[0])


def pair_distances(reference: Track, distorted: Track, plan: Plan) -> Vectors:
    matched = np.flatnonzero(plan.matched)
    return paired_distances(reference, matched, distorted, plan.partners[matched])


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


def _is_sharp(reference: Track, distorted: Track, plan: Plan) -> bool:
    """Whether the pairs fit better than they would one frame to either side."""
    frames = np.flatnonzero(plan.matched)
    frames = frames[:: 1 + len(frames) // 2000]
    earlier, own, later = (
        paired_distances(
            reference,
            (frames + shift).clip(0, len(reference) - 1),
            distorted,
            plan.partners[frames],
        )
        + NOISE_FLOOR
        for shift in (-1, 0, 1)
    )
    return bool(min(np.log(earlier / own).sum(), np.log(later / own).sum()) > CHANGE_PRICE)


def looks_misaligned(reference: list[Signatures], distorted: list[Signatures]) -> bool:
    """A hunch about the latest frames, which saves scoring a pairing that will be replaced."""
    if len(reference) != _HUNCH_FRAMES and len(reference) % (4 * _HUNCH_FRAMES):
        return False
    first, second = (normalised(np.array(side[-_HUNCH_FRAMES:])) for side in (reference, distorted))
    table = distances(second, first) + NOISE_FLOOR
    own = table.diagonal()
    return bool(np.median(own) > UNRELATED or np.median(own / table.min(axis=1)) > 4)


def _truest(
    reference: Track, distorted: Track, positions: Positions, shown: Positions, chosen: Positions
) -> Positions:
    """Where a higher rate was made by blending, the first frame of a run may be the blend."""
    following = (chosen + 1).clip(max=len(positions) - 1)
    runs = np.flatnonzero((positions[following] == shown) & (following != chosen))
    first = paired_distances(reference, shown[runs], distorted, chosen[runs])
    second = paired_distances(reference, shown[runs], distorted, following[runs])
    result = chosen.copy()
    result[runs] += first > 4 * second + NOISE_FLOOR
    return result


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


def consecutive_runs(numbers: Positions) -> list[Positions]:
    return np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1) if numbers.size else []
