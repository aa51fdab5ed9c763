"""One audio track against its source: its length, its loudness, its sync and its content."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vmaf_host_media.api import Times
from vmaf_host_qc.faults import Limits, Span, at_each, during, merged, overlap, runs_of, whole_of
from vmaf_host_qc.sound.content import Content
from vmaf_host_qc.sound.residual import SoundResidual, downmix_of
from vmaf_host_qc.sound.residues import INVERTED, failures_of
from vmaf_host_qc.sound.sync import Match, matches
from vmaf_host_qc.sound.tracks import STEP, MeasuredTrack
from vmaf_host_scoring.api import Failure, Report

Figures = dict[str, float | str | None]
_SURE, _SAME_OFFSET = 0.7, 0.05
_LEAST_DRIFT = 0.02
_HEARD, _LEAST_DROPOUT = 0.06, 0.15
_GRID_SECONDS = 0.25
_ROUNDED_FRAMES = 1.6


def silences_of(track: MeasuredTrack) -> list[Span]:
    spans = [*((track.clock(a), track.clock(b - 1e-6)) for a, b in track.silences), *track.gaps()]
    return _placed(sorted(spans))


def _placed(spans: list[Span]) -> list[Span]:
    return [(max(0.0, start), end) for start, end in spans]


class TrackPair:
    """A track and its source. Times are in seconds from the master's first picture."""

    def __init__(
        self, source: MeasuredTrack, track: MeasuredTrack, report: Report, name: str
    ) -> None:
        self._source, self._track, self._name, self._whole = source, track, name, whole_of(report)
        self._times = report.rows.time[~report.rows.held]
        self._delays = report.columns["picture_delay"]
        is_converted = any(each.code == "frame_rate_mismatch" for each in report.warnings)
        steps = np.diff(self._times)
        self._rounding = _ROUNDED_FRAMES * float(steps.mean()) if is_converted and len(steps) else 0

    def faults(self, figures: Figures, limits: Limits, *, is_regrouped: bool) -> Iterator[Failure]:
        source, track, name, whole = self._source, self._track, self._name, self._whole
        lengths = [end - start for start, end in (source.span, track.span)]
        # A package has no place for sound before the first picture.
        if min(np.ptp(lengths), abs(source.span[1] - track.span[1])) > limits.audio_length_seconds:
            message = f"{name} lasts {lengths[1]:.2f} s, and the master's {lengths[0]:.2f} s."
            yield Failure("audio_length", message, min(lengths), max(lengths))
        found, missed = matches(source, track, self._expected)
        times, offsets = self._offsets(found)
        is_comparable = source.layout == track.layout or downmix_of(source, track) is not None
        residual = self._residual(times, offsets) if is_comparable else None
        figures["master_loudness"] = source.loudness and round(source.loudness, 2)
        if not is_regrouped:
            yield from self._loudness(residual.gain if residual else None, limits.audio_loudness_lu)
        figures["audio_offset_ms"] = None
        residues = list(residual.residues()) if residual else []
        is_other = len(missed) > 2 * len(times) and len(missed) >= 2 and bool(track.loudness)
        # Channels that are alike cancel each other if one is inverted, and leave nothing to match.
        upside_down = [each.span for each in residues if each.what.startswith(INVERTED)]
        is_other &= sum(end - start for start, end in upside_down) < track.seconds / 2
        missed = [each for each in missed if not any(overlap(each, e) for e in upside_down)]
        yield from self._content(times, offsets, missed, is_like=not (is_other or is_regrouped))
        yield from failures_of(residues, name)
        if is_other:
            message = f"{name} is not the master's, or is over 15 s out."
            yield Failure("audio_mismatch", message, *whole)
        elif not len(times):
            if source.loudness and track.loudness:
                message = f"{name} is too even or too short to measure its sync by."
                yield Failure("audio_sync_unknown", message, *whole)
        else:
            if all(each.repeats for each in found):
                message = f"{name} repeats itself, so its offset could be larger by whole repeats."
                yield Failure("audio_sync_unknown", message, *whole)
            yield from self._sync(
                times, self._without_rounding(times, offsets), figures, limits, whole
            )

    def _without_rounding(self, times: Times, offsets: Times) -> Times:
        """Return the offsets without the part that a change of frame rate explains.

        A change of rate shows frames a little early or late, and rightly leaves the sound be.
        """
        delays = np.array([self._expected(each) for each in times]) - times
        others = offsets + delays.clip(-self._rounding, self._rounding)
        return np.zeros(len(times)).clip(np.minimum(offsets, others), np.maximum(offsets, others))

    def _loudness(self, gain: float | None, limit: float) -> Iterator[Failure]:
        had, has = self._source.loudness, self._track.loudness
        # A downmix may be turned down until no sum of channels can clip.
        mix = downmix_of(self._source, self._track)
        room = 0.0 if mix is None else 20 * np.log10(mix.sum(axis=1).max()) + 3
        # A low bitrate cuts the highest notes off, and so is quieter though its level is right.
        is_level = mix is None and gain and abs(10 * np.log10(gain)) < limit / 2
        if had and has and not (is_level or -limit - room <= has - had <= limit + room / 3):
            message = f"{self._name} is at {has:.1f} LUFS, and the master's at {had:.1f}."
            yield Failure("audio_loudness", message, *self._whole)

    def _when(self, time: float, times: Times, offsets: Times) -> float:
        """Return when the track plays a time of its source."""
        return self._expected(time) + (float(np.interp(time, times, offsets)) if len(times) else 0)

    def _content(
        self, times: Times, offsets: Times, missed: list[Span], *, is_like: bool
    ) -> Iterator[Failure]:
        name, whole = self._name, self._whole
        silent = list(self._dropouts(times, offsets))

        def when(time: float) -> float:
            return self._when(time, times, offsets)

        if is_like and (content := Content.of(self._source, self._track, when)):
            is_same_layout = self._source.layout == self._track.layout
            moved = content.misplaced() if is_same_layout else {}
            if moved:
                how = ", ".join(f"{own} holds {other}" for own, other in moved.items())
                yield Failure("audio_layout", f"{name} has its channels mixed up: {how}.", *whole)
            for channel, spans in content.silences():
                if channel is None:
                    silent += _placed(spans)
                elif is_same_layout and not moved:
                    what = f"{name} has nothing in channel {channel}, and the master's has,"
                    yield from at_each("silent", what, _placed(spans))
            foreign = _placed(content.foreign(missed))
            yield from at_each("audio_mismatch", f"{name} is not the master's", foreign)
        what = f"{name} is silent, and the master's is not,"
        own_gaps = [(a - _GRID_SECONDS, b + _GRID_SECONDS) for a, b in self._source.gaps()]
        added = [
            (start, end)
            for start, end in merged(silent, 0.1)
            if not any(first <= start and end <= last for first, last in own_gaps)
        ]
        yield from at_each("silent", what, added)

    def _residual(self, times: Times, offsets: Times) -> SoundResidual:
        if not len(times):
            times = np.arange(0, self._whole[1] + _GRID_SECONDS, _GRID_SECONDS)
            offsets = np.zeros(len(times))
        delays = np.array([self._expected(each) for each in times]) - times + offsets
        # A fault can mislead the match that it lies in, and not those on both sides too.
        delays = np.median(sliding_window_view(np.pad(delays, 1, "reflect"), 3), axis=1)
        played = np.maximum.accumulate(times + delays)

        def source_time(own: Times) -> Times:
            return np.asarray(own - np.interp(own, played, delays))

        return SoundResidual(self._source, self._track, source_time)

    def _expected(self, time: float) -> float:
        """Return when the encode shows the picture that the master shows at a time."""
        first, stop = np.searchsorted(self._times, [time - 0.3, time + 0.3])
        first = min(first, len(self._times) - 1)
        return time + float(np.median(self._delays[first : max(stop, first + 1)]))

    def _offsets(self, found: list[Match]) -> tuple[np.ndarray, np.ndarray]:
        """Return the times of the sure matches, and their offsets in seconds.

        A doubtful match counts only where a neighbour bears it out.
        """
        found = [each for each in found if not each.repeats] or found
        offsets = [each.encode - self._expected(each.master) for each in found]
        kept = [
            (match.master, offset)
            for match, offset, *neighbours in zip(
                found, offsets, [np.inf, *offsets], [*offsets[1:], np.inf], strict=False
            )
            if min(abs(offset - each) for each in neighbours) < _SAME_OFFSET
            or (len(found) < 3 and match.likeness > _SURE)
        ]
        times, sure = np.array(kept).reshape(-1, 2).T
        return times, sure

    def _sync(
        self,
        times: np.ndarray,
        offsets: np.ndarray,
        figures: Figures,
        limits: Limits,
        whole: Span,
    ) -> Iterator[Failure]:
        ends = np.array([0, min(whole[1], self._source.span[1])])
        line = np.polynomial.Polynomial.fit(times, offsets, 1) if len(times) > 2 else None
        is_steady = line is not None and np.percentile(abs(line(times) - offsets), 90) < 0.01
        if (
            line is not None
            and is_steady
            and abs(drift := float(np.diff(line(ends))[0])) >= _LEAST_DRIFT
        ):
            times = np.linspace(ends[0], ends[1], 500)
            offsets = line(times)
        elif np.ptp(offsets) < _LEAST_DRIFT:
            times, offsets, drift = ends, np.full(2, np.median(offsets)), 0.0
        else:
            drift = float(offsets[-1] - offsets[0])
        worst = float(offsets[abs(offsets).argmax()])
        figures |= {"audio_offset_ms": round(worst * 1000), "audio_drift_ms": round(drift * 1000)}
        late = (offsets * 1000).round()
        is_out = (late < -limits.audio_early_ms) | (late > limits.audio_late_ms)
        if limits.audio_offset_ms is not None:
            is_out = abs(late) >= limits.audio_offset_ms
        if is_out.any():
            run = max(runs_of(is_out), key=lambda each: abs(offsets[each]).max())
            span = (
                float(times[run.start]) if run.start else 0.0,
                float(times[run.stop - 1]) if run.stop < len(times) else whole[1],
            )
            how = f"{abs(worst) * 1000:.0f} ms {'behind' if worst > 0 else 'ahead of'} the picture"
            if np.ptp(offsets[run]) >= _LEAST_DRIFT or abs(drift) >= _LEAST_DRIFT:
                first, last = (f"{each * 1000:+.0f} ms" for each in offsets[[0, -1]])
                how = f"up to {how}"
                more = f" It drifts: {first} at the start, and {last} at the end."
            else:
                more = ""
            yield Failure("audio_offset", f"{self._name} is {how} {during(span)}.{more}", *span)

    def _dropouts(self, times: np.ndarray, offsets: np.ndarray) -> Iterator[Span]:
        for start, end in silences_of(self._track):
            guess = start - (self._expected(start) - start)
            offset = float(np.interp(guess, times, offsets)) if len(times) else 0
            first = round(self._source.content(guess - offset) / STEP)
            last = round(self._source.content(guess - offset + end - start) / STEP)
            rows = range(max(0, first), min(self._source.rows, last))
            chunks = (
                self._source.spectrogram.read(n, min(n + 25_000, rows.stop)) for n in rows[::25_000]
            )
            heard = np.flatnonzero(
                np.concatenate([[], *(each.max(axis=1) for each in chunks)]) > _HEARD
            )
            if len(heard) * STEP >= _LEAST_DROPOUT:
                begin = guess - offset + (rows.start - first) * STEP
                yield max(0.0, begin + heard[0] * STEP), begin + (heard[-1] + 1) * STEP
