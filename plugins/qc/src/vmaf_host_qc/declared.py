"""Holding a manifest to what its renditions really are."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path

import numpy as np

from vmaf_host import ToolError
from vmaf_host_media import moment
from vmaf_host_media.api import (
    UNKNOWN_CODEC,
    Coding,
    EncodedVideo,
    Rendition,
    Stream,
    Survey,
    VideoInfo,
    level_of,
    renditions_of,
    rotated_size,
    survey,
)
from vmaf_host_qc.faults import Span, at_each, during
from vmaf_host_scoring.api import Failure

_SPARE = 1.1
"""Apple's authoring rules let a measured rate be 10% from the declared one."""
_AUDIO_SPARE = 1.25
"""Packagers declare an audio encoder's nominal rate, without its container."""
_OVERSTATED = 1.5
_SAME_TIME, _SAME_LENGTH, _SAME_END = 0.005, 0.1, 0.5
_FAMILIES = {
    "h264": "avc[13]|dva[1v]", "hevc": "hvc1|hev1|dvh[1e]", "av1": "av01|dav1", "vp9": "vp0?9",
    "vp8": "vp0?8", "vvc": "vv[ci]1", "mpeg4": "mp4v", "aac": r"mp4a(?!\.(40\.34|6[9b]|a[56]))",
    "mp3": r"mp4a\.(40\.34|6[9b])|mp3", "ac3": r"ac-3|mp4a\.a5", "eac3": r"ec-3|mp4a\.a6",
    "opus": "opus", "flac": "flac", "alac": "alac", "vorbis": "vorbis",
}  # fmt: skip
_H264_PROFILES = {
    "Baseline": 66, "Constrained Baseline": 66, "Main": 77, "High": 100, "High 10": 110,
    "High 4:2:2": 122, "High 4:4:4 Predictive": 244,
}  # fmt: skip
_HEVC_PROFILES = {"Main": 1, "Main 10": 2, "Rext": 4}
_AAC_TYPES = {"LC": 2, "HE-AAC": 5, "HE-AACv2": 29}


class ManifestCheck:
    """The checks of one manifest, whose renditions are each surveyed once."""

    def __init__(self, manifest: Path) -> None:
        self._path = manifest
        self.renditions = {each.name: each for each in renditions_of(manifest)}
        self._surveys: dict[str, Survey] = {}
        self._sounds: dict[Path | None, Survey] = {}

    def faults(self, name: str) -> list[Failure]:
        rendition, real = self.renditions[name], self.survey(name)
        video, whole = rendition.video(), (0.0, real.starts[-1])
        with closing(
            EncodedVideo([self._path], groups=video.groups()[:1], allow_errors=True)
        ) as opened:
            info = opened.info
        audio_streams = (read() for read in rendition.audio)
        sounds = [(stream, self.sound(stream)) for stream in audio_streams]
        found = [*_bandwidth(rendition, real, [each for _, each in sounds])]
        found += [Failure(*each, *whole) for each in _format(rendition, real, info, sounds)]
        found += _durations(video, real, "")
        found += at_each("dropped_frames", "The playlist marks pictures as missing", video.gaps())
        for stream, heard in sounds:
            found += _durations(stream, heard, "audio ")
            found += [Failure(*each, *whole) for each in _audio(stream, heard)]
        # The longest track sets the length, and the sound is held to the master's elsewhere.
        ends = [each.starts[-1] for each in (real, *(heard for _, heard in sounds))]
        if rendition.seconds and min(abs(rendition.seconds - end) for end in ends) > _SAME_END:
            message = (
                f"The manifest declares {rendition.seconds:.2f} s, and it has {ends[0]:.2f} s."
            )
            start, end = sorted((rendition.seconds, ends[0]))
            found.append(Failure("manifest_duration", message, start, end))
        unkeyed = [
            span
            for span in pairwise(real.starts)
            if span[1] > span[0] and not has_time(real.keyframes, span[0])
        ]
        what = "A segment does not begin with a keyframe,"
        return found + at_each("keyframes_misaligned", what, unkeyed) + self.misalignment(name)

    def gaps(self, name: str) -> list[Span]:
        """Return the stretches that a rendition's playlist marks as missing."""
        return self.renditions[name].video().gaps()

    def survey(self, name: str) -> Survey:
        if name not in self._surveys:
            self._surveys[name] = survey(self.renditions[name].video())
        return self._surveys[name]

    def sound(self, stream: Stream) -> Survey:
        key = stream.segments[0].member.path
        if key not in self._sounds:
            self._sounds[key] = survey(stream, of_sound=True)
        return self._sounds[key]

    def _model(self, switching_set: int) -> str:
        """Name the rendition whose segment starts most of a set have; in a tie, the best one."""
        starts = {}
        members = (e for e in self.renditions.values() if e.switching_set == switching_set)
        for each in sorted(members, key=lambda r: -(r.bandwidth or 0)):
            with suppress(ToolError, OSError):  # which fails its own row
                starts[each.name] = tuple(round(t, 2) for t in self.survey(each.name).starts[:-1])
        votes = Counter(starts.values())
        return max(starts, key=lambda name: votes[starts[name]])

    def misalignment(self, name: str) -> list[Failure]:
        """Return a failure if a rendition's segments begin at other times than most others'."""
        real = self.survey(name)
        model = self._model(self.renditions[name].switching_set)
        other = self.survey(model)
        end = min(real.starts[-1], other.starts[-1]) - _SAME_LENGTH
        # A gap hides the start of its segment.
        gaps = [gap for each in (name, model) for gap in self.gaps(each)]
        odd = sorted(
            time
            for one, two in ((real, other), (other, real))
            for time in one.starts[:-1]
            if time < end and not has_time(two.starts, time)
            if not any(a - _SAME_LENGTH < time < b - _SAME_LENGTH for a, b in gaps)
        )
        if not odd:
            return []
        message = (
            f"Its segments and those of {model} begin at different times, first at "
            f"{moment(odd[0])}, so a player cannot switch between them there."
        )
        return [Failure("keyframes_misaligned", message, odd[0], odd[-1])]


def has_time(times: list[float], time: float) -> bool:
    place = int(np.searchsorted(times, time - _SAME_TIME))
    return place < len(times) and times[place] <= time + _SAME_TIME


def _bandwidth(rendition: Rendition, real: Survey, sounds: list[Survey]) -> Iterator[Failure]:
    if not (declared := rendition.bandwidth) or not real.starts[-1]:
        return
    whole = 0.0, real.starts[-1]
    if rendition.buffer_seconds is None:
        needed, span = peak_rate(real)
        needed += max((peak_rate(each)[0] for each in sounds), default=0)
    else:
        needed, span = _least_to_play(real, rendition.buffer_seconds)
    said = f"The manifest declares {declared / 1000:.0f} kb/s, and it needs {needed / 1000:.0f}"
    if needed > declared * _SPARE:
        yield Failure("manifest_bandwidth", f"{said} {during(span)}.", *span)
    elif max(needed, peak_rate(real)[0]) * _OVERSTATED < declared:
        yield Failure(
            "bandwidth_overstated", f"{said}, so players will choose it too seldom.", *whole
        )
    mean = mean_rate(real) + max(map(mean_rate, sounds), default=0)
    if (average := rendition.average_bandwidth) and mean > average * _SPARE:
        said = f"The manifest declares {average / 1000:.0f} kb/s on average"
        yield Failure("manifest_bandwidth", f"{said}, and it has {mean / 1000:.0f}.", *whole)


def mean_rate(real: Survey) -> float:
    return 8 * sum(real.sizes) / (real.starts[-1] or np.inf)


def peak_rate(real: Survey) -> tuple[float, Span]:
    """Return HLS's peak rate in bits a second, and the span that has it.

    A segment under half the usual length counts together with its neighbour.
    """
    starts, bits = np.array(real.starts), 8 * np.cumsum([0, *real.sizes])
    least, count = np.median(real.lengths) / 2 + _SAME_TIME, len(real.sizes)
    lasts = np.searchsorted(starts, starts[:-1] + least).clip(max=count)
    firsts = np.minimum(
        np.arange(count), (np.searchsorted(starts, starts[lasts] - least, "right") - 1).clip(0)
    )
    rates = (bits[lasts] - bits[firsts]) / (starts[lasts] - starts[firsts]).clip(_SAME_TIME)
    worst = rates.argmax()
    return float(rates[worst]), (float(starts[firsts[worst]]), float(starts[lasts[worst]]))


def _least_to_play(real: Survey, buffer_seconds: float) -> tuple[float, Span]:
    """Return DASH's bandwidth in bits a second, and the span that needs it.

    At that rate, playing from any segment on after `buffer_seconds` of buffering, each segment has
    arrived by its own end.
    """
    starts, bits = np.array(real.starts), 8 * np.cumsum([0, *real.sizes])
    worst: tuple[float, Span] = 0.0, (0.0, 0.0)
    for first in range(len(real.sizes)):
        later = slice(first + 1, first + 2000)
        waits = (starts[later] - starts[first] + buffer_seconds).clip(_SAME_TIME)
        rates = (bits[later] - bits[first]) / waits
        worst = max(
            worst, (float(rates.max()), (real.starts[first], float(starts[later][rates.argmax()])))
        )
    # No buffer makes up for too low a rate, however short the video is.
    return max(worst, (mean_rate(real), (0.0, real.starts[-1])))


def _format(
    rendition: Rendition, real: Survey, info: VideoInfo, sounds: list[tuple[Stream, Survey]]
) -> Iterator[tuple[str, str]]:
    width, height = stored = info.geometry.width, info.geometry.height
    shown = rotated_size((round(width * (info.pixel_aspect or 1)), height), info.orientation)
    size = rendition.size if rendition.size and all(rendition.size) else stored
    # Pixels that are not square may be declared as stored, or as shown after some rounding.
    slack = 0 if stored == shown else 2
    if size != stored and np.abs(np.subtract(size, shown)).max() > slack:
        said = f"The manifest declares {size[0]}x{size[1]}, and the video is {info.geometry.size}."
        yield "manifest_resolution", said
    if rendition.rate and info.rate and abs(rendition.rate / info.rate - 1) > 0.01:
        said = f"The manifest declares {rendition.rate:.3f} fps, and it has {float(info.rate):.3f}."
        yield "manifest_frame_rate", said
    if rendition.dynamic_range not in (None, info.dynamic_range):
        declared, has = (str(each.dynamic_range).upper() for each in (rendition, info))
        yield "manifest_codecs", f"The manifest declares {declared}, and the video is {has}."
    if rendition.other_audio and not (rendition.audio or info.sound):
        yield "audio_missing", "It plays mute: it holds no sound, and names no audio group."
    is_dash = rendition.buffer_seconds is not None
    codings = real.codings + [heard.codings[0] for _, heard in sounds if not is_dash]
    claims = [(rendition.codecs, codings), *((s.codecs, heard.codings) for s, heard in sounds)]
    for codecs, tracks in claims:
        if not codecs:
            continue
        for misfit in _misfits(codecs, tracks):
            yield "manifest_codecs", f"The manifest declares {codecs}, and {misfit}."


def _audio(stream: Stream, real: Survey) -> Iterator[tuple[str, str]]:
    said = "The manifest declares"
    if stream.bandwidth and mean_rate(real) > stream.bandwidth * _AUDIO_SPARE:
        rates = stream.bandwidth / 1000, mean_rate(real) / 1000
        yield (
            "manifest_bandwidth",
            f"{said} audio of {rates[0]:.0f} kb/s, and it has {rates[1]:.0f}.",
        )
    # HE-AAC may be declared by its core, which has half the rate and may have one channel.
    for track in (each for each in real.codings if not str(each.profile).startswith("HE-")):
        claims = {
            "channels": (stream.channels, track.channels),
            "Hz": (stream.sample_rate if track.codec != "opus" else None, track.sample_rate),
        }
        for unit, (declared, has) in claims.items():
            if declared and has and declared != has:
                yield "manifest_codecs", f"{said} audio of {declared} {unit}, and it has {has}."


def _misfits(declared: str, tracks: list[Coding]) -> Iterator[str]:
    names = [each.strip().lower() for each in declared.split(",")]
    unused = {name for name in names if re.match("|".join(_FAMILIES.values()), name)}
    for track in dict.fromkeys(each for each in tracks if each.codec in _FAMILIES):
        own = [name for name in names if re.match(_FAMILIES[track.codec], name)]
        unused -= set(own)
        if not any(_covers(name, track) for name in own):
            held = f"it holds {track.codec} {track.profile or ''}".rstrip()
            level = level_of(track.codec, track.level)
            yield f"{held} at level {level}".removesuffix(".0") if level else held
            return
    if all(each.codec != UNKNOWN_CODEC for each in tracks):
        yield from (f"nothing in it is {name}" for name in sorted(unused))


def _covers(name: str, track: Coding) -> bool:
    """Tell whether a player that can decode the declared codec can decode the track."""
    profile = str(track.profile)
    if parts := re.fullmatch(r"avc[13]\.([0-9a-f]{2})[0-9a-f]{2}([0-9a-f]{2})", name):
        return _H264_PROFILES.get(profile, 0) <= int(parts[1], 16) and track.level <= int(
            parts[2], 16
        )
    if parts := re.match(r"h[ve][cv]1\.[abc]?(\d+)\.\w+\.[lh](\d+)", name):
        return _HEVC_PROFILES.get(profile, 0) <= int(parts[1]) and track.level <= int(parts[2])
    if parts := re.match(r"av01\.\d\.(\d\d)", name):
        return track.level <= int(parts[1])
    if parts := re.fullmatch(r"mp4a\.40\.0?(2|5|29)", name):
        return _AAC_TYPES.get(profile, 0) <= int(parts[1])
    return True


def _durations(stream: Stream, real: Survey, kind: str) -> list[Failure]:
    code, wrong, long = "manifest_duration", [], []
    usual = max(each.seconds or 0 for each in stream.segments)
    for segment, span in zip(stream.segments, pairwise(real.starts), strict=True):
        seconds = span[1] - span[0]
        if segment is not stream.segments[-1]:
            seconds -= segment.gap_after
        slack = usual / 2 if stream.is_nominal else _SAME_LENGTH
        if segment.seconds is not None and not abs(seconds - segment.seconds) <= slack:
            wrong.append((span, segment.seconds))
        if stream.longest_seconds and seconds > stream.longest_seconds + 0.5 + _SAME_TIME:
            long.append(span)
    found = at_each(code, f"The {kind}segment is longer than the target duration", long)
    if wrong:
        span, declared = wrong[0]
        message = f"The {kind}segment {during(span)} is declared as {declared:.2f} s"
        message += f" and lasts {span[1] - span[0]:.2f} s"
        if len(wrong) > 1:
            message += f"; {len(wrong) - 1} more are wrong"
        found.append(Failure(code, f"{message}.", *span))
    if not stream.is_finished and not kind:
        message = "The manifest does not say that it has ended, so players will take it for live."
        found.append(Failure(code, message, real.starts[-1], real.starts[-1]))
    return found
