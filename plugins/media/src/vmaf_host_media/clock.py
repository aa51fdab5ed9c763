"""One clock for a source's pictures and sound, whatever its timestamps do."""

import math
from collections.abc import Sequence
from typing import Any

from vmaf_host_media.parts import LONGEST_STEP, ClockPart

_LEAST_JUMP_BACK = 0.5
_SLACK = 2.0
"""A track may begin this many seconds before the pictures of its part, or end as many after."""


class PictureClock:
    """A clock that gives frames rising times, in seconds from zero."""

    def __init__(self, step: float) -> None:
        self._step = step
        self._last = -step
        self._origin: float | None = None
        self._by_decoding_time = False
        self._later_parts: list[ClockPart] = []
        self._part_end = math.inf

    @property
    def end(self) -> float:
        return self._last + self._step

    def restart(self, parts: Sequence[ClockPart], *, by_decoding_time: bool) -> None:
        """Begin a container, whose first frame follows the previous container's last frame."""
        self._origin, self._by_decoding_time = None, by_decoding_time
        self._later_parts = list(parts[1:])
        self._part_end = parts[0].end if self._later_parts else math.inf

    def time_of(self, picture: Any) -> float:
        ticks = picture.dts if self._by_decoding_time else picture.pts
        if ticks is None or not picture.time_base:
            self._last = self.end
            return self._last
        stamp: float = ticks * picture.time_base.numerator / picture.time_base.denominator
        if self._origin is None or not self._last + self._origin < stamp < self._part_end + _SLACK:
            self._origin, self._last = stamp - self.end, self.end
            if self._later_parts and abs(stamp - self._later_parts[0].first) < _SLACK:
                part = self._later_parts.pop(0)
                self._part_end = part.end if self._later_parts else math.inf
        self._last = stamp - self._origin
        return self._last


class TrackClock:
    """Brings the timestamps of a track to the clock of its pictures.

    Where they jump with the pictures', the track keeps its place against those. Where they jump
    alone, it plays straight on.
    """

    def __init__(self, *, is_continuous: bool, trims: bool) -> None:
        """A continuous track is sound, in which a packet follows on from the one before."""
        self._is_continuous = is_continuous
        self._trims = trims and is_continuous
        self._next: float | None = None
        self._resumes_at = -math.inf

    def restart(self, shift: float, parts: Sequence[ClockPart], *, may_jump: bool) -> None:
        """Begin a container, whose first part's timestamps are moved by `shift` seconds."""
        self._shift, self._may_jump, self._is_new = shift, may_jump, True
        self._parts = [(each, shift + each.shift - parts[0].shift) for each in parts]
        self._resumes_at = -math.inf if self._next is None else self._next

    def time_of(self, stamp: float | None, seconds: float) -> float | None:
        """Return when a packet plays, or None if it is trimmed for overlapping a jump."""
        if stamp is None:
            stamp = (self._next or 0.0) - self._shift
        if self._is_new:
            self._shift = next(iter(self._shifts_for(stamp)), self._shift)
        elif self._next is not None and self._jumps(stamp + self._shift - self._next):
            fitting = (each for each in self._shifts_for(stamp) if each != self._shift)
            is_gap = stamp + self._shift > self._next and self._shift in self._shifts_for(stamp)
            if not is_gap:
                self._shift = next(fitting, self._next - stamp)
            self._resumes_at = self._next
        self._is_new = False
        time = stamp + self._shift
        self._next = time + seconds if self._is_continuous else time
        return None if self._trims and time + seconds / 2 < self._resumes_at else time

    def _jumps(self, step: float) -> bool:
        is_back = step < -_LEAST_JUMP_BACK and (self._is_continuous or self._may_jump)
        has_choice = self._is_continuous or len(self._parts) > 1
        return is_back or (self._may_jump and has_choice and step > LONGEST_STEP)

    def _shifts_for(self, stamp: float) -> list[float]:
        """Return the shifts of the parts that a timestamp could lie in, the least gap first."""
        least = -math.inf if self._next is None else self._next - _SLACK
        shifts = [
            shift
            for part, shift in self._parts
            if part.first - _SLACK <= stamp <= part.end + _SLACK and stamp + shift >= least
        ]
        if self._next is None:
            return shifts
        return sorted(shifts, key=lambda each: abs(stamp + each - (self._next or 0)))
