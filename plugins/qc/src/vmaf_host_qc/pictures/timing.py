"""Checking that an encode shows its master's pictures when the master does."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from vmaf_host_media.api import Presentation
from vmaf_host_qc.faults import Limits, Span, at_each, merged, overlap
from vmaf_host_qc.pictures.faults import FLICKER
from vmaf_host_scoring.api import Column, Failure, Report

EDITS = {
    "dropped_frames": "Pictures of the master are missing",
    "duplicated_frames": "Pictures are repeated or inserted",
    "frame_offset": "The encode lacks the master's pictures",
    "length_mismatch": "The encode lacks the master's pictures",
}
_AT_AN_END = {"frame_offset": 0, "length_mismatch": -1}
_SPARE_FRAMES = 2.5
"""A change of rate, or a muxer that waits for the sound, can add or lose two at an end."""
_UNEVEN_SECONDS = 0.25
_SEEN_DIP = 0.1
_MANY_PLACES = 5


class TimingCheck:
    """The pairing of one encode, judged by the two timelines."""

    def __init__(
        self, report: Report, master: Presentation, copy: Presentation, limits: Limits
    ) -> None:
        self._report, self._master, self._copy, self._limits = report, master, copy, limits
        self._times = report.rows.time[~report.rows.held]
        self._delays = report.columns["picture_delay"]
        self._step = report.frame_seconds
        self._spare = _SPARE_FRAMES * max(self._step, 1 / copy.rate)
        is_steady = bool((abs(np.diff(report.rows.time) / self._step - 1) < 0.3).all())
        is_converted = any(each.code == "frame_rate_mismatch" for each in report.warnings)
        self._is_frame_for_frame = is_steady and not is_converted

    def faults(self, gaps: Sequence[Span]) -> Iterator[Failure]:
        """Yield the faults of an encode's timing.

        `gaps` are where a playlist says that pictures are missing, which is reported already.
        """
        for code, what in EDITS.items():
            places = [each for each in self._report.places.get(code, ()) if self._fails(code, each)]
            places = [each for each in places if not any(overlap(each, gap) for gap in gaps)]
            yield from self._edits(code, what, places)
        had, has = self._master.seconds, self._copy.seconds
        least = self._limits.edit_seconds or self._spare
        lengths = f"It lasts {has:.2f} s, and the master {had:.2f} s."
        if np.ptp(self._delays) > max(least, self._spare):
            message = f"Its pictures drift by {np.ptp(self._delays):.2f} s from the master's."
            yield Failure("timing_differs", f"{message} {lengths}", 0.0, had)
        elif abs(has - had) > least and not self._report.places.get("length_mismatch"):
            yield Failure("length_mismatch", lengths, min(had, has), max(had, has))

    def _edits(self, code: str, what: str, places: list[Span]) -> list[Failure]:
        if code in _AT_AN_END and not self._report.rows.held[_AT_AN_END[code]]:
            what = "The encode has pictures that the master lacks"
        # Several places a second are one habit, even if it shows only where things move.
        if len(places) >= _MANY_PLACES and len(places) > places[-1][1] - places[0][0]:
            return at_each(code, f"{what} in {len(places)} places", [(places[0][0], places[-1][1])])
        return at_each(code, what, merged(places, FLICKER))

    def _fails(self, code: str, span: Span) -> bool:
        seconds, least = span[1] - span[0], self._limits.edit_seconds
        if code in ("frame_offset", "length_mismatch"):
            return seconds >= (min(self._spare, 1) if least is None else least)
        moved = self._moved(span, on_own_clock=code == "duplicated_frames")
        # A steady rate repeats what its master holds, and a variable one holds what does not move.
        is_seen = moved > self._step / 2 or self._is_seen(code, span)
        if least is not None or not self._is_frame_for_frame:
            least = max(_UNEVEN_SECONDS, self._spare) if least is None else least
            return seconds >= least and (moved > least / 2 or self._is_seen(code, span))
        # Where frames are missing all along, no one pairing is sure, and the fault is.
        is_habit = len(self._report.places.get("dropped_frames", ())) >= _MANY_PLACES
        is_sure = self._report.alignment.confident or self._counts_differ() or is_habit
        return is_seen and (is_sure or seconds >= _UNEVEN_SECONDS)

    def _moved(self, span: Span, *, on_own_clock: bool) -> float:
        """Return by how much the pictures after a place are out of step with those before it."""
        times = self._times + self._delays if on_own_clock else self._times
        before, after = np.searchsorted(times, np.subtract(span, self._step / 2)) - (1, 0)
        return float(abs(self._delays[min(after, len(times) - 1)] - self._delays[max(0, before)]))

    def _is_seen(self, code: str, span: Span) -> bool:
        """Tell whether a viewer would see that frames were dropped.

        A frame may be left out where nothing moves, if the one before is held in its place.
        """
        report = self._report
        if code != "dropped_frames" or not report.key:
            return code == "dropped_frames"
        first, stop = np.searchsorted(report.rows.time, np.subtract(span, self._step / 2))
        usual, gap = self._scores[max(0, first - 1)], self._scores[first:stop]
        return bool((report.scale.sign * (usual - gap) > _SEEN_DIP * abs(usual)).any())

    @cached_property
    def _scores(self) -> Column:
        return self._report.on_screen()

    def _counts_differ(self) -> bool:
        return self._report.alignment.reference_frames != self._report.alignment.distorted_frames
