"""Writing a package's files, and reading them back for its manifest."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import attrs
import av
from av.container import OutputContainer

from vmaf_host_media.api import (
    Contents,
    Sound,
    Source,
    Track,
    cues_in_file,
    open_container,
    present,
    read_contents,
)
from vmaf_host_sidecars.encoding.packaging import dash, hls
from vmaf_host_sidecars.encoding.packaging.codecs import audio_codec_string
from vmaf_host_sidecars.encoding.packaging.rendition import OutputPackage, OutputRendition
from vmaf_host_sidecars.encoding.shipping.dropped import Dropped
from vmaf_host_sidecars.encoding.shipping.mux import add_video
from vmaf_host_sidecars.encoding.shipping.planned import PlannedFile
from vmaf_host_sidecars.encoding.shipping.read_back import read_back
from vmaf_host_sidecars.encoding.shipping.stream_map import OutputTrack, StreamMap
from vmaf_host_sidecars.encoding.shipping.tracks import TrackMuxer

FORMATS = {"hls": hls, "dash": dash}


def write_package(
    format: str,
    plan: OutputPackage,
    encodes: Sequence[tuple[Path, PlannedFile]],
    streams: StreamMap,
    folder: Path,
) -> tuple[OutputPackage, list[Dropped]]:
    """Write all but the manifest. `encodes` are the plan's video, each with its own plan."""
    writer = FORMATS[format]
    source = encodes[0][1].contents
    video = []
    for rung, (encode, _) in zip(plan.video, encodes, strict=True):
        with writer.open_rendition(path := folder / f"{rung.name}.mp4", None) as output:
            for packet in add_video(output, [(encode, 0)], plan.rate, plan.seconds)[1]:
                output.mux(packet)
        video.append(writer.measured(rung, path))
    paths = _paths(streams, folder)
    damaged: dict[Track, int] = {}
    # A downmix reads its track again, since a packet can be taken only once.
    for is_downmix in (False, True):
        own = {track: path for track, path in paths.items() if track.is_downmix == is_downmix}
        with ExitStack() as stack:
            outputs = {
                track: stack.enter_context(
                    av.open(f"file:{path}", "w", "webvtt")
                    if path.suffix == ".vtt"
                    else writer.open_rendition(path, plan.segment_seconds)
                )
                for track, path in own.items()
            }
            damaged |= _write_tracks(source, outputs)
    tracks, audio, subtitles = [], [], []
    for track, path in paths.items():
        first = track.first
        labels = {"title": track.title, "flags": first.flags & writer.FLAGS}
        rendition = OutputRendition(name=path.stem, language=first.language_tag, **labels)
        if first.kind == "audio":
            audio.append(writer.measured(_as_heard(rendition, path), path))
            (found,) = read_contents([Sound(((path,),))], 0).tracks
        else:
            subtitles.append(rendition)
            found = attrs.evolve(first, codec="webvtt", cues=cues_in_file(path))
            if format == "hls":
                hls.list_subtitles(path, plan.seconds)
        tracks.append(attrs.evolve(found, language=rendition.language, tags={}, **labels))
    if format == "hls":
        hls.share_target_duration([folder / f"{each.name}.mp4" for each in (*video, *audio)])
    dropped: list[Dropped] = []
    for rung, (_, planned) in zip(plan.video, encodes, strict=True):
        alone = present(Source((folder / f"{rung.name}.mp4",)))
        written = attrs.evolve(alone, tracks=(planned.presentation.tracks[0], *tracks))
        written = attrs.evolve(written, title=source.title)
        dropped += read_back(written, planned, streams, damaged)
    whole = attrs.evolve(plan, video=video, audio=audio, subtitles=subtitles, title=source.title)
    whole = attrs.evolve(whole, has_captions="closed_captions" in alone.extras)
    return whole, list(dict.fromkeys(dropped))


def _write_tracks(
    source: Contents, outputs: Mapping[OutputTrack, OutputContainer]
) -> dict[Track, int]:
    """Write each track to its own output, and count the packets that could not be decoded."""
    with TrackMuxer(source, outputs, 0, is_package=True) as muxer:
        for output in outputs.values():
            output.start_encoding()  # a track with no cue is a file too
        for packet in muxer.packets():
            packet.stream.container.mux(packet)
    return muxer.damaged


def _paths(streams: StreamMap, folder: Path) -> Mapping[OutputTrack, Path]:
    names = {"audio": ("audio", "mp4"), "subtitle": ("subtitles", "vtt")}
    paths = {}
    for kind, (stem, suffix) in names.items():
        for number, track in enumerate(streams.of_kind(kind), 1):
            name = f"{stem}_{number}" if number > 1 else stem
            paths[track] = folder / f"{name}.{suffix}"
    return paths


def _as_heard(rendition: OutputRendition, path: Path) -> OutputRendition:
    with open_container([path]) as container:
        decoder = container.streams.audio[0].codec_context
        sound: dict[str, Any] = {"channels": decoder.channels, "sample_rate": decoder.sample_rate}
        sound["layout"] = decoder.layout.name
        return attrs.evolve(rendition, codecs=audio_codec_string(decoder), **sound)
