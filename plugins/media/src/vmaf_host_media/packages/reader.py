"""Manifests as sources for every tool: `master.m3u8`, or one rendition as `stream.mpd#720p`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import attrs

from vmaf_host import ToolError, nearest, open_regular
from vmaf_host_media.container import ByteRange, Sound, open_container
from vmaf_host_media.packages.dash import read_dash
from vmaf_host_media.packages.hls import read_hls
from vmaf_host_media.packages.manifest import Rendition, Stream, guarded
from vmaf_host_media.packages.survey import survey
from vmaf_host_media.packages.texts import SubtitleRendition, subtitles_of
from vmaf_host_media.pictures.describe import channels_in
from vmaf_host_media.pictures.encoded import EncodedVideo
from vmaf_host_media.pictures.video import Video

SUFFIXES = (".m3u8", ".m3u", ".mpd")
_PACKED_TIME = b"com.apple.streaming.transportStreamTimestamp\0"


class HasPaths(Protocol):
    """The part of a source that a manifest's reader looks at."""

    @property
    def paths(self) -> tuple[Path, ...]: ...

    @property
    def raw(self) -> object: ...

    @property
    def hardware(self) -> tuple[str, str] | None: ...


class Manifests:
    """The reader of manifests. FFmpeg gets only the bytes of members that the guard has passed."""

    suffixes = SUFFIXES

    def accepts(self, source: HasPaths) -> bool:
        is_alone = len(source.paths) == 1 and source.raw is None
        return is_alone and is_manifest(split_name(source.paths[0])[0])

    def open(self, source: HasPaths, **decoding: Any) -> Video:
        path = source.paths[0]
        rendition, rendition_count = rendition_at(path)
        groups = rendition.video().groups()
        video = EncodedVideo([path], hardware=source.hardware, groups=groups, **decoding)
        try:
            channels = list(video.info.sound or ())
            for stream in _sounds(rendition):
                with open_container(stream.groups()[0][:2]) as container:
                    channels += channels_in(container) or ()
        except BaseException:
            video.close()
            raise
        video.info = attrs.evolve(video.info, sound=tuple(channels))
        if rendition_count > 1:
            chosen = f"{path.name}#{rendition.name}"
            video.info = attrs.evolve(video.info, video_streams=rendition_count, rendition=chosen)
        return video

    def files(self, source: HasPaths) -> list[Path]:
        rendition, _ = rendition_at(source.paths[0])
        members = (
            path for each in (rendition.video(), *_sounds(rendition)) for path in each.members()
        )
        return list(dict.fromkeys(map(guarded, (split_name(source.paths[0])[0], *members))))

    def subtitles(self, source: HasPaths, origin: float) -> Iterator[SubtitleRendition]:
        """Yield a rendition's subtitles, given the first picture's timestamp in seconds."""
        rendition, _ = rendition_at(source.paths[0])
        is_hls = rendition.buffer_seconds is None
        start = rendition.video().origin
        for read in rendition.subtitles:
            with suppress(ToolError):  # its absence is a fault of the package, and found there
                yield subtitles_of(read(), origin - start, is_hls=is_hls)

    def sound(self, source: HasPaths) -> list[Sound]:
        rendition, _ = rendition_at(source.paths[0])
        video, found = rendition.video(), []
        groups = video.groups()
        shifts = survey(video).shifts if len(groups) > 1 else [0.0]
        with open_container(groups[0][:2]) as container:
            if container.streams.audio:
                found.append(Sound(groups, tuple(shifts)))
        for stream in _sounds(rendition):
            own = stream.groups()
            base = shifts if len(own) == len(shifts) else survey(stream, of_sound=True).shifts
            moved = (
                shift + _packed_time(group[0]) + video.origin - stream.origin
                for shift, group in zip(base, own, strict=True)
            )
            found.append(Sound(own, tuple(moved), stream.language, stream.states_channels))
        return found

    def renditions(self, source: HasPaths) -> Iterator[dict[str, Any]]:
        manifest, part = split_name(source.paths[0])
        if part:
            return
        for each in renditions_of(manifest):
            if each.name:
                size = "x".join(map(str, each.size)) if each.size and all(each.size) else None
                declared = {"bandwidth": each.bandwidth, "size": size, "codecs": each.codecs}
                yield {"path": f"{manifest}#{each.name}", **declared}


def is_manifest(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def split_name(path: Path) -> tuple[Path, str]:
    whole, _, part = path.name.rpartition("#")
    return (path.parent / whole, part) if whole and not os.path.lexists(path) else (path, "")


def renditions_of(manifest: Path) -> list[Rendition]:
    return read_dash(manifest) if manifest.name.lower().endswith(".mpd") else read_hls(manifest)


def rendition_at(path: Path) -> tuple[Rendition, int]:
    """Return the named rendition, or else the best, and the number that it was chosen from."""
    manifest, part = split_name(path)
    known = {each.name: each for each in renditions_of(manifest)}
    if not part:
        return max(known.values(), key=lambda r: (r.size or (0, 0), r.bandwidth or 0)), len(known)
    if part not in known:
        message = f"{manifest} has no rendition {part!r}{nearest(part, known)}"
        raise ToolError(
            "not_found", message, f"After the # it takes: {', '.join(known) or 'nothing'}."
        )
    return known[part], 1


def members_of(manifest: Path) -> set[Path]:
    """Return the files that a manifest names, as far as it can be read.

    None of them is guarded, or need exist.
    """
    found: list[Path] = []
    with suppress(ToolError, OSError):
        renditions = renditions_of(manifest)
        found += renditions[0].playlists
        streams = [each for r in renditions for each in (r.video, *r.audio)]
        for read in (*streams, *renditions[0].others.values()):
            with suppress(ToolError, OSError):
                found += read().members()
    return {Path(os.path.normpath(each)) for each in found} - {manifest}


def _sounds(rendition: Rendition) -> list[Stream]:
    return [read() for read in (*rendition.audio, *rendition.other_audio)]


def _packed_time(piece: ByteRange) -> float:
    """Return the start in seconds of HLS's packed audio, or 0 for any other piece.

    Packed audio has no timestamps but one in an ID3 tag, which FFmpeg does not apply.
    """
    with open_regular(piece.path) as file:
        file.seek(piece.start)
        head = file.read(512)
    stamp = head.partition(_PACKED_TIME)[2][:8] if head.startswith(b"ID3") else b""
    return int.from_bytes(stamp) % 2**33 / 90_000
