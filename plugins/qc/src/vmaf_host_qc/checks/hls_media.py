"""Checks of what an HLS package's segments really hold, for the clauses of specifications."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from vmaf_host import ToolError
from vmaf_host_media.api import HDR_CURVES, Member, Presentation, Source, Survey
from vmaf_host_qc.checks.variant import Variant, first_bytes, variant_check
from vmaf_host_qc.declared import has_time, mean_rate, peak_rate
from vmaf_host_qc.faults import at_each, during
from vmaf_host_scoring.api import Failure

_SPARE, _MOST_PEAK = 0.1, 2
_USUAL_SECONDS, _OVER_TARGET, _ROUNDING = 6, 0.5, 0.005
_SAME_SHAPE = 0.02
_HEADER_BYTES = 1024
_TS_SYNC = b"G"


def _with_sound(variant: Variant, rate_of: Callable[[Survey], float]) -> float:
    return rate_of(variant.survey) + max((rate_of(each) for _, each in variant.sounds), default=0)


def _peak(variant: Variant) -> float:
    return _with_sound(variant, lambda each: peak_rate(each)[0])


def _unlike(variant: Variant, attribute: str, measured: float) -> Iterator[str]:
    declared = variant.attributes[attribute]
    if abs(measured - declared) > _SPARE * declared:
        yield f"It declares {declared / 1000:.0f} kb/s, and measures {measured / 1000:.0f}."


def _average_bandwidth(variant: Variant) -> Iterator[str]:
    return _unlike(variant, "average_bandwidth", _with_sound(variant, mean_rate))


def _peak_bandwidth(variant: Variant) -> Iterator[str]:
    return _unlike(variant, "bandwidth", _peak(variant))


def _peak_within_twice_the_average(variant: Variant) -> Iterator[Failure]:
    ratio, span = _peak(variant) / _with_sound(variant, mean_rate), peak_rate(variant.survey)[1]
    if ratio > _MOST_PEAK:
        yield Failure("", f"Its peak is {ratio:.0%} of its average, {during(span)}.", *span)


def _siblings(variant: Variant) -> Iterator[tuple[str, Presentation]]:
    encode = variant.encode
    for name in (each for each in variant.package.renditions if each != encode.rendition):
        try:
            yield name, encode.title.presented(Source((Path(f"{encode.manifest}#{name}"),))).shown
        except (ToolError, OSError):
            continue  # which fails its own row


def _same_shape(variant: Variant) -> Iterator[str]:
    own = variant.encode.presentation.shape[0][1]
    for name, other in _siblings(variant):
        if abs((shape := other.shape[0][1]) / own - 1) > _SAME_SHAPE:
            yield f"Its shape is {own:.2f}:1, and that of {name} is {shape:.2f}:1."


def _same_primaries(variant: Variant) -> Iterator[str]:
    own = variant.encode.presentation
    for name, other in _siblings(variant):
        # The document itself asks for SDR beside HDR.
        is_alike = (own.transfer in HDR_CURVES) == (other.transfer in HDR_CURVES)
        if is_alike and own.primaries and other.primaries not in (None, own.primaries):
            yield f"Its primaries are {own.primaries}, and those of {name} {other.primaries}."


def _is_transport_stream(member: Member) -> bool:
    return first_bytes(member, 1) == _TS_SYNC


def _has_sound_inside(variant: Variant) -> bool:
    return len(variant.survey.codings) > 1


def _audio_container(variant: Variant) -> Iterator[str]:
    carriers = [variant.video] if _has_sound_inside(variant) else []
    for each in (*carriers, *variant.playlists("AUDIO")):
        if _is_transport_stream(each.stream().segments[0].member):
            yield f"The sound of {each.path.name} is in a transport stream."


def _one_audio_stream(variant: Variant) -> Iterator[str]:
    if (count := len(variant.survey.codings) - 1) > 1:
        yield f"Its segments hold {count} audio streams."
    for playlist, heard in variant.sounds:
        if len(heard.codings) > 1:
            yield f"The segments of {playlist.path.name} hold {len(heard.codings)} audio streams."


def _separate_audio(variant: Variant) -> Iterator[str]:
    if _has_sound_inside(variant):
        yield "Its segments hold the sound too."


def _separate_multichannel_audio(variant: Variant) -> Iterator[str]:
    for each in (each for each in variant.survey.codings[1:] if each.channels > 2):
        yield f"Its segments hold {each.channels} channels of sound too."


def _timestamp_map(variant: Variant) -> Iterator[str]:
    for playlist in variant.playlists("SUBTITLES"):
        for segment in playlist.stream().segments:
            head = first_bytes(segment.init or segment.member, _HEADER_BYTES)
            if b"WEBVTT" in head[:10] and b"X-TIMESTAMP-MAP" not in head:
                yield f"{segment.member.path.name} has none."


def _iframes_have_moof(variant: Variant) -> Iterator[str]:
    for tag in variant.trick_play:
        for each in variant.child(tag["uri"]).stream().segments:
            head = first_bytes(each.member, _HEADER_BYTES)
            if each.init and head[:1] != _TS_SYNC and b"moof" not in head:
                yield f"{tag['uri']} lists byte {each.member.start} of {each.member.path.name}."
                break


def _segments_start_with_idr(variant: Variant) -> list[Failure]:
    bitstream = variant.encode.presentation.bitstream
    assert bitstream
    # Both lists count from the first frame, but round a jump of the clock in their own ways.
    shown = variant.encode.presentation.frame_times
    spans = [each for each in pairwise(variant.survey.starts) if each[1] > each[0]]
    nearest = (float(shown[np.abs(shown - start).argmin()]) for start, _ in spans)
    idrs = bitstream.idr_times.tolist()
    odd = [span for span, time in zip(spans, nearest, strict=True) if not has_time(idrs, time)]
    return at_each("", "A segment begins with another frame,", odd)


def _segments_last_six_seconds(variant: Variant) -> Iterator[str]:
    *lengths, last = variant.survey.lengths
    usual = float(np.median(lengths)) if lengths else max(last, _USUAL_SECONDS)
    if abs(usual / _USUAL_SECONDS - 1) > 0.02:
        yield f"Its segments last {usual:.2f} s."


def _within_target(variant: Variant) -> Iterator[Failure]:
    for playlist, real in variant.timed:
        most = (playlist.tags.get("targetduration") or 0) + _OVER_TARGET
        long = [each for each in pairwise(real.starts) if each[1] - each[0] > most + _ROUNDING]
        yield from at_each("", f"A segment of {playlist.path.name} lasts over {most:g} s,", long)


def _accurate_durations(variant: Variant) -> Iterator[str]:
    frame = 1 / variant.encode.presentation.rate
    for playlist, real in variant.timed:
        segments = playlist.stream().segments
        declared = np.cumsum([0, *((e.seconds or 0) + e.gap_after for e in segments)])
        errors = declared - real.starts
        errors[-1] -= segments[-1].gap_after
        if playlist is variant.video:  # whose last frame may stay longer than the others
            errors[-1] += real.starts[-1] - variant.encode.presentation.seconds
        if (error := np.ptp(errors)) > frame + _ROUNDING:
            yield f"The durations in {playlist.path.name} are up to {error:.3f} s off."


def _aligned_segments(variant: Variant) -> list[Failure]:
    return variant.package.misalignment(variant.encode.rendition)


CHECKS = (
    variant_check(_average_bandwidth, lambda v: v.attributes.get("average_bandwidth")),
    variant_check(_peak_bandwidth, lambda v: v.attributes.get("bandwidth")),
    variant_check(_peak_within_twice_the_average),
    variant_check(_same_shape),
    variant_check(_same_primaries),
    *(
        variant_check(each, lambda v: v.encode.presentation.of_kind("audio"))
        for each in (
            _audio_container,
            _one_audio_stream,
            _separate_audio,
            _separate_multichannel_audio,
        )
    ),
    variant_check(_timestamp_map, lambda v: v.playlists("SUBTITLES")),
    variant_check(_iframes_have_moof, lambda v: v.trick_play),
    variant_check(_segments_start_with_idr),
    variant_check(_segments_last_six_seconds),
    variant_check(_within_target),
    variant_check(_accurate_durations),
    variant_check(_aligned_segments),
)
