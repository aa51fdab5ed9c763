"""What a manifest says, whichever kind it is."""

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
    """Its timestamps need not follow the last one's."""
    gap_after: float = 0.0
    """The seconds of the segments after it that the playlist marks as absent."""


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
    """The timestamp that plays at the start."""
    longest_seconds: float | None = None
    """That a segment may have, once rounded."""
    is_nominal: bool = False
    """The segments' lengths are only a template's."""
    is_finished: bool = True
    playlist: Path | None = None

    def runs(self) -> list[list[MediaSegment]]:
        """Of segments that open as one stream."""
        runs: list[list[MediaSegment]] = []
        for segment in self.segments:
            if not runs or segment.begins_anew or segment.init != runs[-1][0].init:
                runs.append([])
            runs[-1].append(segment)
        return runs

    def groups(self) -> tuple[tuple[ByteRange, ...], ...]:
        """Those runs, guarded, each after its initialisation."""
        members = ([run[0].init, *(each.member for each in run)] for run in self.runs())
        return tuple(tuple(each.guarded() for each in run if each) for run in members)

    def gaps(self) -> list[tuple[float, float]]:
        """Return the starts and ends of what the playlist marks as absent, by its own lengths."""
        found, time = [], 0.0
        for segment in self.segments:
            time += segment.seconds or 0
            if segment.gap_after:
                found.append((time, time := time + segment.gap_after))
        return found

    def members(self) -> list[Path]:
        parts = (each for segment in self.segments for each in (segment.init, segment.member))
        return [*filter(None, [self.playlist]), *dict.fromkeys(each.path for each in parts if each)]


@attrs.frozen(kw_only=True)
class Rendition:
    """One choice of video, with its sound. A stream is read only when it is asked for."""

    name: str
    video: Callable[[], Stream]
    audio: list[Callable[[], Stream]] = attrs.field(factory=list)
    other_audio: list[Callable[[], Stream]] = attrs.field(factory=list)
    """The package's sound that no video is listed with. The best rendition answers for it."""
    subtitles: list[Callable[[], Stream]] = attrs.field(factory=list)
    switching_set: int = 0
    """A player switches only between the renditions of one set."""
    bandwidth: int | None = None
    average_bandwidth: int | None = None
    buffer_seconds: float | None = None
    """DASH's bandwidth is of the video alone, and may be exceeded for as long as this lasts."""
    size: tuple[int, int] | None = None
    rate: float | None = None
    codecs: str | None = None
    dynamic_range: str | None = None
    """What HLS's VIDEO-RANGE declares: "sdr", "pq" or "hlg"."""
    seconds: float | None = None
    playlists: list[Path] = attrs.field(factory=list)
    others: Mapping[str, Callable[[], Stream]] = attrs.field(factory=dict)
    """The package's subtitles, pictures, trick play and sound alone, by name."""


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
        if len(data := file.read(MOST_BYTES + 1)) > MOST_BYTES:
            raise invalid(path, f"is larger than {MOST_BYTES // 10**6} MB")
    return data


def local(manifest: Path, uri: str) -> Path:
    """The file that a URI names, from the manifest's folder."""
    if re.match(r"[A-Za-z][\w+.-]+:|[/\\]{2}", uri):
        raise refused(manifest, f"names the URL {uri[:200]}", "Download it, with relative names.")
    # Packagers write some names as URIs and some as they are.
    literal, decoded = (manifest.parent / each for each in (uri, unquote(re.split("[?#]", uri)[0])))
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
    """Fit to follow a # in a file's name."""
    found: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = re.sub(r"[^\w.=-]+", "_", name).strip("_.")[-100:] or str(number)
        while name in found:
            name += f"-{number}"
        found[name] = None
    return list(found)
