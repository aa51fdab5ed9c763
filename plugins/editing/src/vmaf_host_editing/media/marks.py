"""Subtitles and chapters, which follow their scene through an edit."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import attrs

from vmaf_host_editing.analysis.scenes import Scene
from vmaf_host_editing.media.output_streams import EditTrack, OutputStreams
from vmaf_host_media.api import Track, ass_header, cues_in, open_container, timed_packets


@attrs.frozen
class Mark:
    """A subtitle of one track, or else a chapter, with its times in seconds."""

    start: float
    end: float
    track: EditTrack | None = None
    line: bytes = b""
    """Only a subtitle has a line, which is in ASS."""
    tags: Mapping[str, str] = attrs.Factory(dict)
    """Only a chapter has tags."""


def marks_of(path: Path, streams: OutputStreams) -> Iterator[Mark]:
    """Yield a source's marks, timed from its first picture."""
    if path not in streams.sources:
        return
    contents = streams.sources[path].contents
    yield from (Mark(each.start, each.end, tags=each.tags) for each in contents.chapters)
    for own in (each for each in streams.subtitles if path in each.members):
        track = own.members[path]
        for _, packet in timed_packets(track.part, [track.index], contents.origin):
            if packet.is_discard:
                continue
            for cue in cues_in(packet):
                yield Mark(cue.start / 1000, cue.end / 1000, own, cue.line)


def within(scene: Scene, marks: list[Mark]) -> list[Mark]:
    """Return the marks that show during a scene, timed from its start."""
    return [
        attrs.evolve(
            each, start=max(0, each.start - scene.start), end=min(each.end, scene.end) - scene.start
        )
        for each in marks
        if min(each.end, scene.end) - max(each.start, scene.start) > 1e-3
    ]


def styles_of(track: Track) -> bytes:
    with open_container(track.part.groups[0]) as container:
        return ass_header(container.streams[track.index])
