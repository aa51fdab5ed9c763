"""Joining an edit's encoded pictures with its sound, subtitles and chapters."""

import heapq
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import attrs
import av
import numpy as np
from av.container import OutputContainer

from vmaf_host_editing.media.clip import Clip
from vmaf_host_editing.media.marks import Mark, styles_of
from vmaf_host_editing.media.output_streams import EditTrack, OutputStreams
from vmaf_host_editing.media.sound import RATE
from vmaf_host_media.api import Chapter, Cue
from vmaf_host_sidecars.api import CueWriter, add_chapters, add_messages, add_video, describe

FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
_BITS_A_CHANNEL = 96_000


def finish(video: Path, clip: Clip, streams: OutputStreams, format: str, path: Path) -> None:
    """Write the whole file. `video` is an MP4 of the clip's pictures alone."""
    _add_hdr_metadata(video, streams)
    is_matroska = format == "matroska"
    marks = clip.marks()
    options = {} if is_matroska else {"movflags": "faststart", "movie_timescale": str(RATE)}
    with av.open(f"file:{path}", "w", format=format, container_options=options) as output:
        _, pictures = add_video(output, [(video, 0)], clip.rate, clip.seconds)
        sounds = [_audio_stream(output, track) for track in streams.audio]
        packets = [pictures, _audio_packets(clip, sounds)]
        for track in streams.subtitles:
            styled = "ass" if track.first.codec in ("ass", "ssa") else "srt"
            writer = CueWriter(
                output, styled if is_matroska else "mov_text", styles_of(track.first)
            )
            describe(writer.stream, track.first, track.first.title)
            packets.append(_subtitle_packets(writer, _joined(marks, track, clip)))
        chapters = _joined(marks, None, clip)
        ends = [each.start for each in chapters[1:]] + [clip.seconds]
        add_chapters(
            output, [Chapter(c.start, end, c.tags) for c, end in zip(chapters, ends, strict=False)]
        )
        for packet in heapq.merge(*packets, key=lambda each: each.dts * each.time_base):
            output.mux(packet)


def _add_hdr_metadata(video: Path, streams: OutputStreams) -> None:
    """Give a video its sources' first mastering display, and their highest light levels."""
    facts = [each.pictures for each in streams.sources.values()]
    mastering = next((each.mastering for each in facts if each.mastering), None)
    stated = [each.light_levels for each in facts if each.light_levels]
    light = (max(a for a, _ in stated), max(b for _, b in stated)) if stated else None
    add_messages(video, attrs.evolve(facts[0], mastering=mastering, light_levels=light), {})


def _audio_stream(output: OutputContainer, track: EditTrack) -> av.AudioStream:
    stream = output.add_stream("aac", RATE, layout=track.layout)
    stream.bit_rate = _BITS_A_CHANNEL * track.channels
    describe(stream, track.first, track.first.title)
    return stream


def _audio_packets(clip: Clip, streams: Sequence[av.AudioStream]) -> Iterator[Any]:
    if not streams:
        return
    start = 0
    for samples in clip.reader().take(clip.samples()):
        rest = np.nan_to_num(samples).clip(-1, 1)
        for stream in streams:
            own, rest = np.split(rest, [stream.layout.nb_channels])
            own = np.ascontiguousarray(own, np.float32)
            frame = av.AudioFrame.from_ndarray(own, "fltp", stream.layout.name)
            frame.sample_rate, frame.pts, frame.time_base = RATE, start, Fraction(1, RATE)
            yield from stream.encode(frame)
        start += samples.shape[1]
    for stream in streams:
        yield from stream.encode(None)


def _subtitle_packets(writer: CueWriter, marks: Sequence[Mark]) -> Iterator[Any]:
    for number, mark in enumerate(marks):
        # Players show only one of the ASS lines that begin with the same number.
        line = b"%d,%b" % (number, mark.line.partition(b",")[2])
        yield from writer.add(Cue(round(mark.start * 1000), round(mark.end * 1000), line))
    yield from writer.end()


def _joined(marks: Sequence[Mark], track: EditTrack | None, clip: Clip) -> list[Mark]:
    """Return one track's marks in order. One that runs on across a cut becomes whole again."""
    joined: list[Mark] = []
    for mark in sorted((each for each in marks if each.track is track), key=lambda m: m.start):
        last = joined[-1] if joined else None
        if mark.start >= clip.seconds:
            break
        end = min(mark.end, clip.seconds)
        is_next = last is not None and mark.start - last.end < 1 / clip.rate
        if last and is_next and (last.line, last.tags) == (mark.line, mark.tags):
            joined[-1] = attrs.evolve(last, end=max(last.end, end))
        else:
            joined.append(attrs.evolve(mark, end=end))
    return joined
