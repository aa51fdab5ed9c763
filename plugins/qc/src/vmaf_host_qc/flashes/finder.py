"""Finding the parts of a picture that flash together, more than three times in a second."""

from collections import deque
from collections.abc import Iterator

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.api import Samples
from vmaf_host_qc.flashes.light import SampleGrid
from vmaf_host_qc.flashes.transitions import LuminanceTransitions, RedTransitions, Transitions

Mask = NDArray[np.bool_]

STANDARDS = {"bt1702": "ITU-R BT.1702", "wcag": "WCAG 2.3.1"}
LIMIT = 0.25
"""Flashes may cover this share: of the screen in BT.1702, and of the field of sight in WCAG."""
_SECOND = 0.998
"""Frames that are a second apart are not within one, even on a clock of whole milliseconds."""


@attrs.frozen(kw_only=True)
class Sensitivity:
    """What a search counts as flashing. The defaults are those of the standards."""

    transitions: int = 7
    least_share: float = LIMIT
    ease: float = 1.0


@attrs.frozen
class Flash:
    """A second in which one area made too many transitions together."""

    standard: str
    kind: str
    """The kind is "luminance" or "red"."""
    start: float
    end: float
    share: float


class FlashFinder:
    """A search of frames that are given in order."""

    def __init__(
        self, grid: SampleGrid, sensitivity: Sensitivity, standards: tuple[str, ...], is_hdr: bool
    ) -> None:
        self._grid, self._sensitivity, self._standards = grid, sensitivity, standards
        ease = sensitivity.ease
        self._kinds: dict[str, tuple[LuminanceTransitions | RedTransitions, _LastSecond]] = {
            "luminance": (LuminanceTransitions(is_hdr=is_hdr, ease=ease), _LastSecond(grid)),
            "red": (RedTransitions(ease=ease), _LastSecond(grid)),
        }

    def see(self, light: Samples, time: float) -> Iterator[Flash]:
        """Yield the flashes that the next frame completes."""
        for kind, (transitions, recent) in self._kinds.items():
            if not recent.add(now := transitions.of(light), time):
                continue
            is_frequent = recent.counts >= self._sensitivity.transitions
            for direction in (1, -1):
                area = is_frequent & (direction * now > 0)
                for standard in self._standards:
                    if found := self._together(area, direction, recent, standard):
                        yield Flash(standard, kind, found[0], time, found[1])

    def _together(
        self, area: Mask, direction: int, recent: "_LastSecond", standard: str
    ) -> tuple[float, float] | None:
        """Return since when enough of an area has made its transitions together, and its share.

        The pixels of a moving texture change as often as those of a strobe, but not together.
        """
        left = self._sensitivity.transitions
        if not self._share(area, standard):
            return None
        for time, transitions in reversed(recent.frames):
            both = area & (direction * transitions > 0)
            if share := self._share(both, standard):
                area, direction, left = both, -direction, left - 1
                if not left:
                    return time, share
        return None

    def _share(self, area: Mask, standard: str) -> float:
        """Return the share that an area has by a standard's measure, or 0 if it is too small."""
        rows, columns = self._grid.field if standard == "wcag" else area.shape
        least, count = self._sensitivity.least_share * rows * columns, np.count_nonzero(area)
        if count > least and standard == "wcag":
            sums = np.zeros(np.add(area.shape, 1), np.int32)
            area.cumsum(1, np.int32).cumsum(0, out=sums[1:, 1:])
            bands = sums[rows:] - sums[:-rows]
            count = (bands[:, columns:] - bands[:, :-columns]).max()
        return float(count / (rows * columns)) if count > least else 0.0


class _LastSecond:
    """The transitions of the last second, and how many each pixel has made."""

    def __init__(self, grid: SampleGrid) -> None:
        self.frames: deque[tuple[float, Transitions]] = deque()
        self.counts = np.zeros(grid.shape, np.int16)

    def add(self, transitions: Transitions, time: float) -> bool:
        """Add a frame's transitions, and tell whether it has any."""
        while self.frames and time - self.frames[0][0] >= _SECOND:
            self.counts -= np.abs(self.frames.popleft()[1]) >> 1
        if has_any := bool(transitions.any()):
            self.frames.append((time, transitions))
            self.counts += np.abs(transitions) >> 1
        return has_any
