"""What a player presents of a source, going by its tags alone."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from av.stream import Disposition

from vmaf_host_media.bitstream.facts import Bitstream
from vmaf_host_media.pictures.canvas import is_same_shape
from vmaf_host_media.pictures.video import Times, Video, VideoInfo, last_seconds, rotated_size
from vmaf_host_media.presentation.comparing import (
    NOT_PRESENTED,
    Difference,
    alike_if,
    compared_by,
    field_differences,
)
from vmaf_host_media.presentation.contents import Chapter, Contents, read_contents
from vmaf_host_media.presentation.extras import (
    EXTRAS,
    Mastering,
    PictureFacts,
    picture_facts,
    uses_alpha,
)
from vmaf_host_media.presentation.track import Track, lost_tags, lowered, other_tracks
from vmaf_host_media.source import Source

Shapes = tuple[tuple[float, float], ...]
_SAME_FRAME_TIME, _SAME_CHAPTER_TIME = 0.005, 0.05
_SAME_LENGTH = 0.05


def _other_times(kind: str, master: Times, copy: Times) -> Iterator[Difference]:
    count = min(len(master), len(copy))
    # Tuning puts a frame on the grid if it is within a tenth of a step of it.
    slack = _SAME_FRAME_TIME + (np.median(np.diff(master)) / 10 if len(master) > 1 else 0)
    odd = np.flatnonzero(abs(master[:count] - copy[:count]) > slack)
    if odd.size or len(master) != len(copy):
        first = master[odd[0] if odd.size else count - 1]
        yield Difference(kind, master, copy, (float(first), float(max(master[-1], copy[-1]))))


def _other_length(kind: str, master: float, copy: float) -> Iterator[Difference]:
    if abs(master - copy) > _SAME_LENGTH:
        yield Difference(kind, master, copy, (min(master, copy), max(master, copy)))


def _other_shape(kind: str, master: Shapes, copy: Shapes) -> Iterator[Difference]:
    """Yield the first stretch in which a copy's shape differs from its master's.

    A copy may show a narrower part of its master as it is, or with bars in the widest shape.
    """
    widest = max(shape for _, shape in master)
    starts = sorted({start for start, _ in (*master, *copy)})
    for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
        had, has = _shape_at(master, start), _shape_at(copy, start)
        if end - start > 1 and not (is_same_shape(has, had) or is_same_shape(has, widest)):
            yield Difference(kind, had, has, (start, end) if len(starts) > 1 else None)
            return


def _shape_at(shapes: Shapes, seconds: float) -> float:
    return [shape for start, shape in shapes if start <= seconds][-1]


def _other_extras(_: str, master: frozenset[str], copy: frozenset[str]) -> Iterator[Difference]:
    for kind in sorted(master ^ copy):
        yield Difference(kind, kind in master, kind in copy)


def _lost_chapters(
    kind: str, master: Sequence[Chapter], copy: Sequence[Chapter]
) -> Iterator[Difference]:
    def is_kept(chapter: Chapter, other: Chapter) -> bool:
        is_on_time = abs(max(0, chapter.start) - max(0, other.start)) <= _SAME_CHAPTER_TIME
        return is_on_time and not any(lost_tags(kind, chapter.tags, other.tags))

    if lost := [each for each in master if not any(is_kept(each, other) for other in copy)]:
        yield Difference(kind, lost, copy, (max(0.0, lost[0].start), lost[-1].end))


_SAME_MASTERING = alike_if(lambda master, copy: master.is_like(copy) if master else not copy)
_SAME_SITING = alike_if(lambda master, copy: master in (None, copy or "left"))
_SAME_RATE = alike_if(lambda master, copy: abs(master / copy - 1) < 1e-4)


@attrs.frozen(kw_only=True, eq=False)
class Presentation:
    """All that a player presents of a source but its samples. What it does not state is None."""

    container: str | None
    """The container and the codec have FFmpeg's names."""
    codec: str
    frame_times: Times = attrs.field(repr=False, metadata=compared_by(_other_times))
    """Frames appear at these seconds from zero, after edit lists and jumps of the clock."""
    seconds: float = attrs.field(metadata=compared_by(_other_length))
    """The last frame ends at this time."""
    rate: float = attrs.field(metadata=_SAME_RATE)
    """The rate is the usual number of frames a second."""
    size: tuple[int, int]
    """The picture is displayed with this many pixels across and down."""
    shape: Shapes = attrs.field(metadata=compared_by(_other_shape))
    """Each pair is a time in seconds, and the ratio of width to height displayed from then on."""
    scan: str
    """The scan is "progressive", "tff" or "bff"."""
    depth: int
    chroma: str
    chroma_siting: str | None = attrs.field(metadata=_SAME_SITING)
    alpha: bool
    """Some of the picture is transparent."""
    range: str
    """This and the next three are the colour tags, each None if the file does not state it."""
    matrix: str | None
    primaries: str | None
    transfer: str | None
    mastering_display: Mastering | None = attrs.field(metadata=_SAME_MASTERING)
    """This and `light_levels` are the HDR10 metadata."""
    light_levels: tuple[int, int] | None
    extras: frozenset[str] = attrs.field(metadata=compared_by(_other_extras))
    """The pictures also carry these, such as closed_captions. Each differs under its own name."""
    tracks: tuple[Track, ...] = attrs.field(metadata=compared_by(other_tracks))
    """The video is the first track. One that is declared and holds nothing is not presented."""
    chapters: tuple[Chapter, ...] = attrs.field(metadata=compared_by(_lost_chapters))
    title: str | None
    tags: Mapping[str, str] = attrs.field(metadata=compared_by(lost_tags))
    timecode: str | None
    bitstream: Bitstream | None = attrs.field(default=None, metadata=NOT_PRESENTED)
    """Raw frames and sequences of pictures have none."""

    def of_kind(self, kind: str) -> list[Track]:
        return [each for each in self.tracks if each.kind == kind]

    def as_json(self) -> dict[str, Any]:
        """Return every field, with lists of times and cues reduced to their counts."""
        found = attrs.asdict(self, recurse=False)
        del found["frame_times"], found["bitstream"]
        found |= self.bitstream.as_json() if self.bitstream else {}
        mastering = self.mastering_display
        return found | {
            "frames": len(self.frame_times),
            "seconds": round(self.seconds, 3),
            "rate": round(self.rate, 3),
            "shape": [{"from": round(t, 3), "ratio": round(r, 3)} for t, r in self.shape],
            "mastering_display": mastering and attrs.asdict(mastering),
            "extras": sorted(self.extras),
            "tracks": [_track_as_json(each) for each in self.tracks],
            "chapters": len(self.chapters),
            "tags": sorted(self.tags),
        }


def _track_as_json(track: Track) -> dict[str, Any]:
    found = {name: getattr(track, name) for name in ("kind", "codec", "language", "title")}
    found |= {"flags": [each.name for each in track.flags], "layout": track.layout}
    if track.kind == "audio":
        found |= {"profile": track.profile, "sample_rate": track.sample_rate}
        found |= {"channels": len(track.channels), "bitrate_kbps": track.bitrate_kbps}
    found["span"] = track.span and [round(each, 3) for each in track.span]
    found["cues"] = track.cues and len(track.cues)
    return {key: value for key, value in found.items() if value}


def present(source: Source | str | Path, *, allow_errors: bool = False) -> Presentation:
    """Read what a player would present of a source. It is decoded only if its packets mislead."""
    if not isinstance(source, Source):
        source = Source((Path(source),))
    with closing(source.open(allow_errors=allow_errors)) as video:
        contents = contents_of(source, video.info)
        shown = presentation_of(video, contents, picture_facts(video), video.times())
        return with_bitstream(shown, video)


def with_bitstream(shown: Presentation, video: Video) -> Presentation:
    """Add the facts of its video's bitstream to a presentation. This reads every packet."""
    read = getattr(video, "bitstream", None)
    return attrs.evolve(shown, bitstream=read and read(shown.frame_times, shown.seconds))


def differences(master: Presentation, copy: Presentation) -> list[Difference]:
    """List every way in which a player presents a copy differently from its master."""
    return list(field_differences(master, copy))


def contents_of(source: Source, info: VideoInfo) -> Contents:
    """Read all that a source holds, and the subtitles that its manifest names."""
    origin = info.first_timestamp
    contents = read_contents(source.sound(), origin)
    for each in source.subtitles(origin):
        track = Track(
            kind="subtitle",
            number=len(contents.of_kind("subtitle")) + 1,
            codec="webvtt" if each.cues is not None else "",
            language=each.language,
            flags=Disposition.forced if each.is_forced else Disposition(0),
            cues=each.cues,
            early_by=each.early_by,
            is_decodable=False,
            packets=1 if each.cues is None else len(each.cues),
        )
        contents.tracks.append(track)
    return contents


def presentation_of(
    video: Video, contents: Contents, pictures: PictureFacts, times: Times
) -> Presentation:
    """Put a presentation together, for a caller that has read its parts already."""
    info = video.info
    stored, aspect = info.geometry, info.pixel_aspect or 1
    shapes = info.shapes or ((0.0, float(stored.width * aspect / stored.height)),)
    is_sideways = rotated_size((0, 1), info.orientation) != (0, 1)
    main = contents.video or Track(kind="video", number=1, codec=info.codec, language=None)
    main = attrs.evolve(main, flags=main.flags & ~Disposition.default)
    return Presentation(
        container=contents.container,
        codec=info.codec,
        frame_times=times,
        seconds=float(times[-1]) + last_seconds(video),
        rate=1 / info.frame_seconds,
        size=rotated_size((stored.width, stored.height), info.orientation),
        shape=tuple((start, 1 / shape if is_sideways else shape) for start, shape in shapes),
        scan=pictures.scan,
        depth=stored.depth,
        chroma=stored.chroma,
        chroma_siting=pictures.siting,
        alpha=uses_alpha(video),
        range="full" if info.full_range else "limited",
        matrix="rgb" if info.rgb else info.matrix,
        primaries=info.primaries,
        transfer=info.transfer,
        mastering_display=pictures.mastering,
        light_levels=pictures.light_levels,
        extras=frozenset(EXTRAS[each][0] for each in pictures.extras),
        tracks=(main, *(e for e in contents.tracks if e.kind != "audio" or e.packets)),
        chapters=tuple(contents.chapters),
        title=contents.title,
        tags={key: value for key, value in lowered(contents.tags).items() if key != "title"},
        timecode=contents.timecode or pictures.timecode,
    )
