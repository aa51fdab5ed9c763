"""The tracks of an edit, and which track of each source feeds each of them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import attrs
import av

from vmaf_host_editing.analysis.scenes import Scene
from vmaf_host_editing.analysis.store import Facts
from vmaf_host_media.api import (
    TEXT_SUBTITLES,
    Contents,
    PictureFacts,
    Source,
    Track,
    VideoInfo,
    fields_of,
    picture_facts,
    read_contents,
)
from vmaf_host_sidecars.api import OutputTrack

_MOST_CHANNELS = 8
"""AAC holds no more channels than this."""


@attrs.frozen
class SourceStreams:
    """All that one source has."""

    info: VideoInfo
    pictures: PictureFacts
    contents: Contents
    fields: str | None = None
    """`fields` is the source's field order, if it is interlaced."""


@attrs.frozen(eq=False)
class EditTrack:
    """One track of the edit, which is silent or blank where a source has nothing for it."""

    members: dict[Path, Track] = attrs.Factory(dict)

    @property
    def first(self) -> Track:
        return next(iter(self.members.values()))

    @property
    def layout(self) -> str:
        """Return the layout of the widest member, so that no channel is mixed down."""
        return OutputTrack((max(self.members.values(), key=lambda t: len(t.channels)),)).layout

    @property
    def channels(self) -> int:
        return av.AudioLayout(self.layout).nb_channels


@attrs.frozen(kw_only=True)
class OutputStreams:
    """The depth and the tracks that keep the most of an edit's sources. By default it has none."""

    sources: Mapping[Path, SourceStreams] = attrs.Factory(dict)
    audio: Sequence[EditTrack] = ()
    subtitles: Sequence[EditTrack] = ()

    @property
    def depth(self) -> int:
        """Return the edit's bit depth: 8, or for deeper sources 10, which is H.264's most."""
        return 10 if any(each.info.geometry.depth > 8 for each in self.sources.values()) else 8

    @property
    def channels(self) -> int:
        return sum(each.channels for each in self.audio)


def output_streams_of(scenes: Sequence[Scene]) -> OutputStreams:
    sources: dict[Path, SourceStreams] = {}
    audio: list[EditTrack] = []
    subtitles: list[EditTrack] = []
    for path, facts in {scene.source: scene.analysis.facts for scene in scenes}.items():
        with closing(Source((path,)).open()) as video:
            fields = fields_of(video) if facts.interlaced else None
            own = SourceStreams(video.info, picture_facts(video), contents_of(path, facts), fields)
        sources[path] = own
        sounds = own.contents.of_kind("audio")
        _assign(path, [t for t in sounds if 0 < len(t.channels) <= _MOST_CHANNELS], audio)
        texts = [t for t in own.contents.of_kind("subtitle") if t.codec in TEXT_SUBTITLES]
        _assign(path, texts, subtitles)
    return OutputStreams(sources=sources, audio=audio, subtitles=subtitles)


def contents_of(path: Path, facts: Facts) -> Contents:
    return read_contents(Source((path,)).sound(), facts.first_timestamp, measure=False)


def _assign(path: Path, tracks: Sequence[Track], known: list[EditTrack]) -> None:
    """Give each track to the edit's track in its language, and the others out in order."""

    def free() -> Iterator[EditTrack]:
        return (each for each in known if path not in each.members)

    unmatched = []
    for track in tracks:
        alike = (each for each in free() if each.first.language_tag == track.language_tag)
        if track.language_tag and (found := next(alike, None)):
            found.members[path] = track
        else:
            unmatched.append(track)
    for track in unmatched:
        # Sound in another language is better than none, but subtitles keep to theirs.
        fitting = (
            each
            for each in free()
            if track.kind == "audio" or not (track.language_tag and each.first.language_tag)
        )
        if (found := next(fitting, None)) is None:
            found = EditTrack()
            known.append(found)
        found.members[path] = track
