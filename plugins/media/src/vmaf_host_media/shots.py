"""Finding the cuts in a video."""

from collections import deque
from collections.abc import Callable
from contextlib import closing
from itertools import pairwise

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.pictures.conversion import Conformed, Conversion
from vmaf_host_media.pictures.signatures import distances, normalised, signature
from vmaf_host_media.pictures.video import Plane, Video

Column = NDArray[np.float64]

_LONGEST_FLASH = 5
_NEIGHBOURS = 4
_LEAST_CHANGE, _LEAST_CONTRAST = 0.3, 2.2
_SHORTEST_SHOT = 4
_FLASH_LEVELS = 12
_EARLY, _LONG_GOP_SECONDS = 0.9, 3
"""Cameras' keyframes come every second or two, and jitter; they mark no cuts."""
_PATCH = 0.2
"""A patch covers at most this share of the picture."""


@attrs.frozen
class Scan:
    """The measurements from which cuts are found, with one value for each frame."""

    variance: Column
    motion: Column
    """Motion is the mean absolute change from the frame before, on a scale of 0 to 1."""
    brightness: Column
    change_around_patch: Column
    """This change from the frame before leaves out the patch that changed most."""
    changes: Plane
    """Each row says how unlike a frame is to those 1, 2, 3... before it, brightness aside."""

    def shots(self, threshold: float | None = None) -> list[range]:
        """Return the frames of each shot.

        With a threshold, VMAFx's rule applies: any mean luma change that large is a cut.
        """
        candidates = (
            _cuts(self)
            if threshold is None
            else np.flatnonzero(255 * self.motion >= threshold).tolist()
        )
        starts = [0]
        for frame in candidates:
            if frame - starts[-1] >= _SHORTEST_SHOT:
                starts.append(frame)
        return [range(*ends) for ends in pairwise([*starts, len(self.motion)])]


def find_shots(video: Video, tick: Callable[[], None] = lambda: None) -> list[range]:
    """Return each shot's frames, as `vmaf_per_shot` finds them. `tick` is called for each frame."""
    return scan(video, tick).shots()


def shots_by_keyframes(video: Video) -> list[range] | None:
    """Return the shots that a video's encoder has marked, or None. Nothing is decoded.

    An encoder that finds cuts puts a keyframe at each, sooner than its longest interval.
    """
    if not (timeline := getattr(video, "timeline", None)):
        return None
    keys = np.searchsorted(timeline.stamps, timeline.key_stamps)
    intervals = np.diff(keys)
    longest = intervals.max(initial=0)
    cuts = keys[1:][(intervals < _EARLY * longest) & (intervals >= _SHORTEST_SHOT)].tolist()
    if longest * video.info.frame_seconds < _LONG_GOP_SECONDS or len(cuts) < len(keys) / 3:
        return None
    return [range(*ends) for ends in pairwise([0, *cuts, len(timeline.stamps)])]


def scan(video: Video, tick: Callable[[], None], stride: int = 1) -> Scan:
    """Measure every frame. Only every `stride`th row counts towards its variance and motion."""
    info = video.info
    peak, depth = 2**info.geometry.depth - 1, info.geometry.depth
    conversion = Conversion.of(info, info.geometry, info.colour())
    planar = Conformed(video, attrs.evolve(conversion, orientation=()))
    recent: deque[Plane] = deque(maxlen=_LONGEST_FLASH + 1)
    rows, previous, last_mark = [], None, None
    with closing(planar.frames()) as frames:
        for frame in frames:
            luma, mark = frame.plane(0)[::stride], signature(frame.plane(0), depth)
            moved = (
                0.0
                if previous is None
                else float((np.maximum(luma, previous) - np.minimum(luma, previous)).mean())
            )
            mean = float(luma.mean())
            variance = float(np.einsum("ij,ij->", luma, luma, dtype=np.int64)) / luma.size - mean**2
            vector = normalised(mark[None])
            changes = np.zeros(_LONGEST_FLASH + 1)
            if recent:
                changes[: len(recent)] = distances(vector, np.concatenate(recent))[0]
            around = 0.0 if last_mark is None else _change_around_patch(last_mark, mark)
            rows.append([variance / peak**2, moved / peak, 255 * mean / peak, around, *changes])
            recent.appendleft(vector)
            previous, last_mark = luma, mark
            tick()
    table = np.array(rows)
    return Scan(table[:, 0], table[:, 1], table[:, 2], table[:, 3], table[:, 4:])


def _change_around_patch(before: Plane, after: Plane) -> float:
    gaps = abs(after.astype(np.int32) - before)
    rest = gaps.argsort()[: round((1 - _PATCH) * len(gaps))]
    pattern = distances(normalised(after[None, rest]), normalised(before[None, rest]))[0, 0]
    return float(pattern + np.square(4 * gaps[rest].mean() / np.iinfo(after.dtype).max))


def _cuts(found: Scan) -> list[int]:
    """Return the frames whose change stands out from their neighbours', unlike fast motion's."""
    # The change of pattern misses a cut between flat pictures, which the plain change sees.
    change = found.changes[:, 0] + np.square(4 * found.motion)
    cuts, flashes = [], _flashes(found, change)
    for frame in np.flatnonzero(change > _LEAST_CHANGE).tolist():
        around = [
            change[n]
            for n in range(max(1, frame - _NEIGHBOURS), min(len(change), frame + _NEIGHBOURS + 1))
            if n != frame and n not in flashes
        ]
        # The largest neighbour may be the other end of a very short shot.
        usual = sorted(around)[-2] if len(around) > 1 else 0.0
        if frame not in flashes and change[frame] > _LEAST_CONTRAST * usual:
            cuts.append(frame)
    return cuts


def _flashes(found: Scan, change: Column) -> set[int]:
    """Return the frames of each brief leap in brightness, or brief other picture, in a shot."""
    flashes: set[int] = set()
    for first in np.flatnonzero(change > _LEAST_CHANGE).tolist():
        for after in range(first + 1, min(len(change), first + _LONGEST_FLASH + 1)):
            levels = found.brightness[first - 1 : after + 1]
            leap = max(
                levels[1:-1].min() - levels[[0, -1]].max(),
                levels[[0, -1]].min() - levels[1:-1].max(),
            )
            across = found.changes[after, after - first]
            # In a moving shot, the two sides differ about as frames that far apart do before it.
            usual = max(
                found.changes[first - 1, after - first],
                found.changes[min(len(change) - 1, 2 * after - first + 1), after - first],
            )
            comes_back = across < min(change[first], change[after]) / 4
            if comes_back or (leap > _FLASH_LEVELS and across < 2 * usual + _LEAST_CHANGE):
                flashes.update(range(first, after + 1))
        # A patch that changes, and soon changes again. One that stays is a new slide, say.
        start, stop = max(1, first - _LONGEST_FLASH), first + _LONGEST_FLASH + 1
        others = np.delete(change[start:stop], first - start)
        is_brief = stop > len(change) or others.max(initial=0) > change[first] / 2
        stands_out = not others.size or change[first] > _LEAST_CONTRAST * np.median(others)
        if is_brief and stands_out and found.change_around_patch[first] < change[first] / 3:
            flashes.add(first)
    return flashes
