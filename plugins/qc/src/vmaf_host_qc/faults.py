"""The faults that an encode can have, and how they are put in words."""

from collections.abc import Iterable, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_media import moment
from vmaf_host_qc.traces import SoundTrace
from vmaf_host_scoring.api import Failure, Report

Span = tuple[float, float]

FAULTS = (
    "audio_missing", "audio_added", "audio_layout", "audio_length", "audio_offset",
    "audio_mismatch", "audio_loudness", "silent", "sound_differs", "black", "frozen",
    "decode_errors", "wrong_pictures", "picture_differs", "ruined",
    "timing_differs", "shape_differs", "upscaled", "scan_differs", "colour_differs", "hdr_lost",
    "subtitles_missing", "subtitles_differ", "chapters_differ", "labels_differ",
    "presentation_differs", "manifest_bandwidth", "manifest_resolution", "manifest_codecs",
    "manifest_duration", "manifest_frame_rate", "keyframes_misaligned", "flashing", "spec_must",
    "score_fell", "size_grew", "gone",
)  # fmt: skip
"""These codes, and those of the picture checks, fail a row unless they are allowed."""
REMARKS = (
    "audio_sync_unknown", "audio_not_measurable", "bandwidth_overstated", "downmixed",
    "empty_track", "metadata_lost", "only_master", "spec_should", "not_in_baseline",
)  # fmt: skip
"""These codes only warn unless they are forbidden."""
_LISTED = 5
_DENSE = 0.5


@attrs.frozen(kw_only=True)
class Limits:
    """The thresholds at which faults begin. The rules file's `[limits]` sets them."""

    black_seconds: float = 0.5
    frozen_seconds: float = 1.0
    silent_seconds: float = 1.0
    of_checks: dict[str, float] = attrs.Factory(dict)
    """These replace the picture checks' own limits, by a check's code with or without `added_`."""
    picture_difference: float = 1.0
    """This factor multiplies every limit on what compression explains."""
    ruined_score: float = 40.0
    flashing: str = "both"
    """Flashes are held to "bt1702", to "wcag" or to "both"."""
    peak_seconds: float = 1.0
    """The fact peak_kbps is the highest rate over a window of this length."""
    audio_early_ms: float = 40
    audio_late_ms: float = 60
    """The defaults for early and late sound are those of EBU R 37."""
    audio_offset_ms: float | None = None
    """This limit, if it is set, replaces those for both early and late sound."""
    audio_length_seconds: float = 0.15
    audio_loudness_lu: float = 1.0
    edit_seconds: float | None = None
    """This limits the pictures that are missing or added in one place.

    With None, the frame rates decide.
    """


@attrs.frozen
class Finding:
    """A failure or a warning, before the rules have had their say."""

    failure: Failure
    is_fault: bool
    subject: str | None = None
    """The subject is the audio track or the aspect of the picture that the finding is about."""
    trace: SoundTrace | None = attrs.field(default=None, eq=False)

    @classmethod
    def of(cls, failure: Failure, subject: str | None = None) -> "Finding":
        return cls(failure, failure.code not in REMARKS, subject)

    @property
    def code(self) -> str:
        return self.failure.code


def whole_of(report: Report) -> Span:
    return 0.0, float(report.rows.time[-1] + report.durations()[-1])


def runs_of(flags: NDArray[np.bool_]) -> list[slice]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [slice(*each) for each in edges.reshape(-1, 2).tolist()]


def merged(spans: Iterable[Span], gap: float) -> list[Span]:
    """Merge the spans that lie less than `gap` seconds apart."""
    found: list[Span] = []
    for start, end in sorted(spans):
        if found and start < found[-1][1] + gap - 1e-3:
            found[-1] = found[-1][0], max(end, found[-1][1])
        else:
            found.append((start, end))
    return found


def joined_if_dense(spans: Sequence[Span]) -> list[Span]:
    """Take places that fill much of their stretch for one fault, which shows more at some times."""
    if not spans:
        return []
    whole = spans[0][0], spans[-1][1]
    filled = sum(end - start for start, end in spans)
    return [whole] if filled >= _DENSE * (whole[1] - whole[0]) else list(spans)


def span_of(failure: Failure) -> Span:
    return failure.start or 0.0, failure.end or 0.0


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def during(span: Span) -> str:
    return f"from {moment(span[0])} to {moment(span[1])}"


def at_each(code: str, what: str, spans: Iterable[Span]) -> list[Failure]:
    """Return a failure for each of the longest spans, and one for all the rest.

    `what` is a sentence without its full stop.
    """
    every: Sequence[Span] = [(float(start), float(end)) for start, end in spans]
    listed = sorted(sorted(every, key=lambda each: each[0] - each[1])[:_LISTED])
    found = [Failure(code, f"{what} {during(span)}.", *span) for span in listed]
    if rest := sorted(set(every) - set(listed)):
        span = rest[0][0], rest[-1][1]
        found.append(Failure(code, f"{what} in {len(rest)} more places {during(span)}.", *span))
    return found
