"""Writing a package's files, and reading them back for its manifest."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import attrs
import av

from vmaf_host_media.api import (
    Contents,
    Sound,
    Source,
    Track,
    open_container,
    picture_facts,
    read_contents,
)
from vmaf_host_sidecars.packaging import dash, hls
from vmaf_host_sidecars.packaging.codecs import audio_codec_string
from vmaf_host_sidecars.packaging.rendition import Presentation, Rendition
from vmaf_host_sidecars.shipping.dropped import Dropped, dropped_of_contents, dropped_of_pictures
from vmaf_host_sidecars.shipping.mux import add_video
from vmaf_host_sidecars.shipping.stream_map import OutputTrack, StreamMap
from vmaf_host_sidecars.shipping.tracks import Carrier
from vmaf_host_sidecars.tuning.encode import EncodeRecipe

FORMATS = {"hls": hls, "dash": dash}


def write_package(
    format: str,
    plan: Presentation,
    encodes: Sequence[Path],
    recipe: EncodeRecipe,
    streams: StreamMap,
    folder: Path,
) -> tuple[Presentation, list[Dropped]]:
    """All but the manifest. `encodes` are the files of the plan's video."""
    writer, source, video = FORMATS[format], recipe.master.contents, []
    for rung, encode in zip(plan.video, encodes, strict=True):
        with writer.open_rendition(path := folder / f"{rung.name}.mp4", None) as output:
            for packet in add_video(output, [(encode, 0)], plan.rate)[1]:
                output.mux(packet)
        video.append(writer.measured(rung, path))
    with closing(Source((path,)).open()) as written:
        dropped = list(dropped_of_pictures(recipe.pictures, picture_facts(written)))
    paths = _paths(streams, folder)
    with ExitStack() as stack:
        outputs = {
            track: stack.enter_context(
                av.open(f"file:{path}", "w", "webvtt")
                if path.suffix == ".vtt"
                else writer.open_rendition(path, plan.segment_seconds)
            )
            for track, path in paths.items()
        }
        carrier = stack.enter_context(Carrier(source, outputs, 0, is_package=True))
        for output in outputs.values():
            output.start_encoding()  # a track with no cue is a file too
        for packet in carrier.packets():
            packet.stream.container.mux(packet)
    title = source.title
    result, audio, subtitles = Contents(tags={"title": title} if title else {}), [], []
    for track, path in paths.items():
        first = track.first
        labels = {"title": track.title, "flags": first.flags & writer.FLAGS}
        rendition = Rendition(name=path.stem, language=first.language_tag, **labels)
        if first.kind == "audio":
            audio.append(writer.measured(_as_heard(rendition, path), path))
            (found,) = read_contents([Sound(((path,),))], 0).tracks
        else:
            subtitles.append(rendition)
            found = _cues(first, path)
            if format == "hls":
                hls.list_subtitles(path, plan.seconds)
        result.tracks.append(attrs.evolve(found, language=rendition.language, tags={}, **labels))
    dropped += dropped_of_contents(source, result, streams, carrier.damaged)
    whole = attrs.evolve(plan, video=video, audio=audio, subtitles=subtitles, title=title)
    return whole, dropped


def _paths(streams: StreamMap, folder: Path) -> Mapping[OutputTrack, Path]:
    names = {"audio": ("audio", "mp4"), "subtitle": ("subtitles", "vtt")}
    return {
        track: folder / f"{stem}{f'_{number}' * (number > 1)}.{suffix}"
        for kind, (stem, suffix) in names.items()
        for number, track in enumerate(streams.of_kind(kind), 1)
    }


def _as_heard(rendition: Rendition, path: Path) -> Rendition:
    with open_container([path]) as container:
        decoder = container.streams.audio[0].codec_context
        sound: dict[str, Any] = {"channels": decoder.channels, "sample_rate": decoder.sample_rate}
        sound["layout"] = decoder.layout.name
        return attrs.evolve(rendition, codecs=audio_codec_string(decoder), **sound)


def _cues(source: Track, path: Path) -> Track:
    with av.open(f"file:{path}", format="webvtt") as container:
        count = sum(bool(each.size) for each in container.demux())
    return attrs.evolve(source, codec="webvtt", packets=count)
