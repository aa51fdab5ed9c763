"""The facts that a manifest states of a package and its parts."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path

import attrs
import numpy as np
from av.stream import Disposition

from vmaf_host_media.api import Mp4Box, open_container

_RANGES = {16: "PQ", 18: "HLG"}


@attrs.frozen(kw_only=True)
class OutputRendition:
    """One file: a rung of video, an audio track or a subtitle track."""

    name: str
    codecs: str = ""
    peak_bps: int = 0
    average_bps: int = 0
    size: tuple[int, int] = (0, 0)
    pixel_aspect: Fraction = Fraction(1)
    language: str | None = None
    title: str | None = None
    flags: Disposition = Disposition(0)  # noqa: RUF009
    layout: str = ""
    channels: int = 0
    sample_rate: int = 0
    iframe_peak_bps: int = 0
    iframe_average_bps: int = 0
    """Only a rung that has been written as HLS has an I-frame playlist, with these rates."""
    header: Mp4Box | None = None
    index: Mp4Box | None = None


@attrs.frozen(kw_only=True)
class OutputPackage:
    """All of a package. A plan has only video."""

    video: Sequence[OutputRendition]
    audio: Sequence[OutputRendition] = ()
    subtitles: Sequence[OutputRendition] = ()
    seconds: float
    segment_seconds: float
    rate: Fraction
    colour: Mapping[str, int]
    title: str | None = None
    has_captions: bool = False

    @property
    def video_range(self) -> str:
        return _RANGES.get(self.colour["color_trc"], "SDR")


def peak_bits_per_second(sizes: Sequence[int], durations: Sequence[float]) -> int:
    """Return HLS's peak rate.

    A last segment under half the usual length counts with the one before.
    """
    if len(sizes) > 1 and durations[-1] < min(np.median(durations), round(max(durations))) / 2:
        sizes, durations = [*sizes[:-2], sum(sizes[-2:])], [*durations[:-2], sum(durations[-2:])]
    return max(int(8 * size / seconds) + 1 for size, seconds in zip(sizes, durations, strict=True))


def segment_lengths(path: Path, starts: Sequence[int]) -> list[float]:
    """Return the seconds of the segments that start at some byte offsets, by their timestamps."""
    with open_container([path]) as container:
        packets = (each for each in container.demux() if each.size)
        known = [
            (e.pos, *(float((n or 0) * e.time_base) for n in (e.pts, e.duration))) for e in packets
        ]
    places, times, durations = np.array(known).T
    end = times.max() + (durations[times.argmax()] or np.ptp(times) / len(times) or 1)
    return list(
        np.diff([*np.minimum.reduceat(times, np.searchsorted(places, starts)), end]).tolist()
    )
