"""The contents of a manifest, in the same form for HLS and DASH."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import unquote

import attrs

from vmaf_host import Context, ToolError, open_regular
from vmaf_host_media.container import ByteRange

MOST_SEGMENTS = 200_000
MOST_BYTES = 32_000_000


@attrs.frozen
class Member:
    """A file that a manifest names, or a part of one. It has not passed the guard."""

    path: Path
    start: int = 0
    size: int | None = None

    def guarded(self) -> ByteRange:
        path = guarded(self.path)
        whole = path.stat().st_size
        size = whole - self.start if self.size is None else self.size
        if self.start < 0 or size <= 0 or self.start + size > whole:
            raise ToolError(
                "corrupt_media",
                f"{path} has {whole} bytes, fewer than its manifest needs",
                "It is cut short, or the manifest is of another encode; package it again.",
            )
        return ByteRange(path, self.start, size)


@attrs.frozen
class MediaSegment:
    """One piece of a stream, and what must be read before it."""

    member: Member
    init: Member | None = None
    seconds: float | None = None
    begins_anew: bool = False
    """The segment's timestamps need not follow those of the segment before."""
    gap_after: float = 0.0
    """The playlist marks this many seconds after the segment as absent."""


@attrs.frozen(kw_only=True)
class Stream:
    """A media playlist, or a representation."""

    segments: list[MediaSegment]
    language: str | None = None
    codecs: str | None = None
    bandwidth: int | None = None
    channels: int | None = None
    states_channels: bool = False
    is_forced: bool = False
    sample_rate: int | None = None
    origin: float = 0.0
    """This timestamp, in seconds, plays at the start of the stream."""
    longest_seconds: float | None = None
    """No segment may last more seconds than this, once its length is rounded."""
    is_nominal: bool = False
    """The segments' lengths are only a template's."""
    is_finished: bool = True
    playlist: Path | None = None

    def runs(self) -> list[list[MediaSegment]]:
        """Split the segments into runs that each open as one stream."""
        runs: list[list[MediaSegment]] = []
        for segment in self.segments:
            if not runs or segment.begins_anew or segment.init != runs[-1][0].init:
                runs.append([])
            runs[-1].append(segment)
        return runs

    def groups(self) -> tuple[tuple[ByteRange, ...], ...]:
        """Return the guarded byte ranges of each run, with its initialisation segment first."""
        members = ([run[0].init, *(each.member for each in run)] for run in self.runs())
        return tuple(tuple(each.guarded() for each in run if each) for run in members)

    def gaps(self) -> list[tuple[float, float]]:
        """Return the starts and ends of what the playlist marks as absent, by its own lengths."""
        found, time = [], 0.0
        for segment in self.segments:
            time += segment.seconds or 0
            if segment.gap_after:
                found.append((time, time + segment.gap_after))
                time += segment.gap_after
        return found

    def members(self) -> list[Path]:
        parts = (each for segment in self.segments for each in (segment.init, segment.member))
        paths = list(dict.fromkeys(each.path for each in parts if each))
        return [self.playlist, *paths] if self.playlist else paths


@attrs.frozen(kw_only=True)
class Rendition:
    """One choice of video, with its sound. A stream is read only when it is asked for."""

    name: str
    video: Callable[[], Stream]
    audio: list[Callable[[], Stream]] = attrs.field(factory=list)
    other_audio: list[Callable[[], Stream]] = attrs.field(factory=list)
    """No video is listed with these audio streams, so the best rendition is checked with them."""
    subtitles: list[Callable[[], Stream]] = attrs.field(factory=list)
    switching_set: int = 0
    """A player switches only between the renditions of one set."""
    bandwidth: int | None = None
    average_bandwidth: int | None = None
    buffer_seconds: float | None = None
    """DASH's bandwidth is of the video alone, and may be exceeded while this buffer lasts."""
    size: tuple[int, int] | None = None
    rate: float | None = None
    codecs: str | None = None
    dynamic_range: str | None = None
    """HLS's VIDEO-RANGE declares "sdr", "pq" or "hlg"."""
    seconds: float | None = None
    playlists: list[Path] = attrs.field(factory=list)
    others: Mapping[str, Callable[[], Stream]] = attrs.field(factory=dict)
    """The package's subtitle, picture, trick-play and sound-only streams are here by name."""


def guarded(path: Path) -> Path:
    try:
        return Context.current().guard.input_file(path)
    except ToolError as error:
        if error.code != "not_found":
            raise
        message = f"{os.path.normpath(path)} is named by a manifest, and does not exist"
        raise ToolError("not_found", message, "Copy the whole package.") from None


def read_manifest(path: Path) -> bytes:
    with open_regular(guarded(path)) as file:
        data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise invalid(path, f"is larger than {MOST_BYTES // 10**6} MB")
    return data


def local(manifest: Path, uri: str) -> Path:
    """Return the file that a URI names, relative to the manifest's folder."""
    if re.match(r"[A-Za-z][\w+.-]+:|[/\\]{2}", uri):
        raise refused(manifest, f"names the URL {uri[:200]}", "Download it, with relative names.")
    # Packagers write some names as URIs and some as they are.
    literal = manifest.parent / uri
    decoded = manifest.parent / unquote(re.split("[?#]", uri)[0])
    if literal != decoded and Context.current().guard.allows(literal) and os.path.isfile(literal):
        return literal
    return decoded


def encrypted(manifest: Path, how: str) -> ToolError:
    return refused(
        manifest, f"is encrypted ({how[:80]})", "Check the package before it is encrypted."
    )


def refused(manifest: Path, why: str, hint: str) -> ToolError:
    return ToolError("playlist_refused", f"{manifest} {why}", hint)


def invalid(manifest: Path, why: str) -> ToolError:
    return ToolError("invalid_manifest", f"{manifest} {why}", "Write it again with its packager.")


def unique_names(names: list[str]) -> list[str]:
    """Make names unique, and fit to follow a # in a file's name."""
    found: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = re.sub(r"[^\w.=-]+", "_", name).strip("_.")[-100:] or str(number)
        while name in found:
            name += f"-{number}"
        found[name] = None
    return list(found)
