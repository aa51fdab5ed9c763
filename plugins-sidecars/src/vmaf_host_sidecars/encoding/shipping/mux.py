"""Joining encoded pieces, and all else that the source had, into a finished file."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
from av.bitstream import BitStreamFilterContext
from av.container import OutputContainer

from vmaf_host_media.api import Chapter, Contents, Track, lowered, open_container
from vmaf_host_sidecars.encoding.shipping.boxes import state_place
from vmaf_host_sidecars.encoding.shipping.stream_map import StreamMap
from vmaf_host_sidecars.encoding.shipping.tracks import TrackMuxer, describe

Piece = tuple[Path, float]
"""A piece is a video-only file, and the time in seconds at which it starts."""

_QUICKTIME_TAGS = "title artist album date comment genre copyright location creation_time"
_NAMED_TAGS = {
    "mov": f"{_QUICKTIME_TAGS} make model keywords description".split(),
    "mp4": f"{_QUICKTIME_TAGS} album_artist composer grouping lyrics description synopsis show "
    "episode_id network keywords episode_sort season_number media_type hd_video gapless_playback "
    "compilation track disc".split(),
}
"""These tags have atoms of their own, which more programs read than the list that holds any key."""


def mux(
    pieces: Sequence[Piece],
    rate: Fraction,
    seconds: float,
    contents: Contents,
    streams: StreamMap,
    path: Path,
) -> Mapping[Track, int]:
    """Write a finished file, and return each track's count of packets too damaged to decode."""
    lead, is_matroska = streams.lead, streams.format == "matroska"
    files = streams.of_kind("cover", "attachment") if is_matroska else []
    options = {}
    if streams.format in _NAMED_TAGS:
        # The record of Dolby Vision is written only if unofficial boxes are allowed.
        options = {"movflags": movflags(contents, streams), "strict": "unofficial"}
    moved = [(piece, at + lead) for piece, at in pieces]
    with av.open(f"file:{path}", "w", format=streams.format, container_options=options) as output:
        stream, video = add_video(output, moved, rate, lead + seconds)
        if contents.video:
            describe(stream, contents.video, contents.video.title)
        output.metadata.update(contents.tags)
        if "use_metadata_tags" in str(options) and contents.title:
            output.metadata["com.apple.quicktime.title"] = contents.title
        if contents.timecode:
            (stream if options else output).metadata["timecode"] = contents.timecode
            if options and (reel := lowered(contents.tags).get("reel_name")):
                stream.metadata["reel_name"] = reel  # from here it goes to the timecode's track
        add_chapters(output, contents.chapters, lead)
        outputs = {each: output for each in streams.tracks if each not in files}
        with TrackMuxer(contents, outputs, lead) as muxer:
            for file in (each.first for each in files):
                kind = "jpeg" if file.codec == "mjpeg" else file.codec
                stem = f"cover_{file.number}" if file.number > 1 else "cover"
                name = file.filename or f"{stem}.{kind}"
                added = output.add_attachment(name, file.mimetype or f"image/{kind}", file.data)
                added.metadata.update(file.tags | ({"title": file.title} if file.title else {}))
            for packet in heapq.merge(video, muxer.packets(), key=lambda p: p.dts * p.time_base):
                output.mux(packet)
    if options and (place := lowered(contents.tags).get("location")):
        state_place(path, place)
    return muxer.damaged


def movflags(contents: Contents, streams: StreamMap) -> str:
    """Return the MP4 muxer's flags. The list that holds any tag has no place for a cover."""
    has_others = lowered(contents.tags).keys() - _NAMED_TAGS[streams.format]
    if has_others and not streams.of_kind("cover"):
        return "+faststart+use_metadata_tags"
    return "+faststart"


def add_chapters(output: OutputContainer, given: Sequence[Chapter], lead: float = 0) -> None:
    """Add chapters to a file that is being written."""
    chapters: list[Any] = []
    for number, each in enumerate(given, 1):
        start, end = (max(0, round((time + lead) * 1000)) for time in (each.start, each.end))
        times = {"start": start, "end": max(start, end), "time_base": Fraction(1, 1000)}
        chapters.append({"id": number, "metadata": dict(each.tags), **times})
    output.set_chapters(chapters)


def add_video(
    output: OutputContainer, pieces: Sequence[Piece], rate: Fraction, end: float
) -> tuple[av.VideoStream, Iterator[Any]]:
    """Return the stream, and its packets. The last frame is shown until `end`."""
    headers = set()
    for path, _ in pieces:
        with open_container([path]) as container:
            headers.add(container.streams.video[0].codec_context.extradata)
    with open_container([pieces[0][0]]) as container:
        template = container.streams.video[0]
        stream = output.add_stream_from_template(template, opaque=True)
        codec = template.codec_context.codec.canonical_name
        # Pieces whose parameter sets differ must each bring their own.
        inline = f"{codec}_mp4toannexb" if len(headers) > 1 else ""
        if inline not in av.bitstream_filters_available:
            inline = ""
        if inline:
            BitStreamFilterContext(inline, template, stream)
    stream.codec_context.framerate = rate
    if codec == "hevc" and not inline and output.format.name not in ("matroska", "webm"):
        stream.codec_context.codec_tag = "hvc1"
    return stream, _video_packets(pieces, stream, inline, end)


def _video_packets(pieces: Sequence[Piece], stream: Any, inline: str, end: float) -> Iterator[Any]:
    """Yield the pieces' packets with new decoding times, as their reordering depths may differ."""

    def packets() -> Iterator[Any]:
        for path, start in pieces:
            with open_container([path]) as container:
                source = container.streams.video[0]
                tick = source.time_base or 1
                step = BitStreamFilterContext(inline or "null", source)
                for stored in (each for each in container.demux(source) if each.size):
                    for packet in step.filter(stored):
                        packet.pts = (packet.pts or 0) + round(start / tick)
                        packet.time_base = Fraction(tick)
                        yield packet

    timing = [packet.pts for packet in packets()]
    shown = sorted(timing)
    rank = {stamp: index for index, stamp in enumerate(shown)}
    delay = max(index - rank[stamp] for index, stamp in enumerate(timing))
    # A longer step than the shortest frame's would end an MP4 track before its last picture.
    step = min((later - each for each, later in pairwise(shown)), default=1)
    decoded = [shown[0] - step * (delay - n) for n in range(delay)] + shown
    for number, (packet, stamp) in enumerate(zip(packets(), decoded, strict=False), 1):
        tick, place = packet.time_base, rank[packet.pts] + 1
        stop = max(shown[-1] + 1, round(end / tick))
        # A piece's own durations run between decoding times, which puts a hold on the wrong frame.
        packet.duration = (shown[place] if place < len(shown) else stop) - packet.pts
        if number == len(timing) and stream.container.format.name in _NAMED_TAGS:
            # An MP4 track is as long as its decoding times say.
            stamp = max(stamp, min(packet.pts, shown[-1] - delay * step))
            packet.duration = max(1, stop - delay * step - stamp)
        packet.dts, packet.stream, packet.time_base = stamp, stream, tick
        yield packet
