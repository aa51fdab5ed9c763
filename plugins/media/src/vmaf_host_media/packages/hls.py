"""HLS playlists (RFC 8216)."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import m3u8

from vmaf_host import ToolError
from vmaf_host_media.packages.manifest import (
    MOST_SEGMENTS,
    Member,
    Rendition,
    Segment,
    Stream,
    encrypted,
    invalid,
    local,
    read_manifest,
    unique_names,
)

_AUDIO = re.compile(r"(mp4a|[ae]c-[34]|opus|flac|alac|dts.|mh[am]1)\b", re.IGNORECASE)


def read_hls(path: Path) -> list[Rendition]:
    """A media playlist is one rendition, with no name."""
    playlist = _parsed(path)
    if not playlist["is_variant"]:
        return [Rendition(name="", video=partial(_stream, path, path.name, playlist))]
    for key in playlist["session_keys"]:
        raise encrypted(path, str(key.get("method")))
    variants = [each for each in playlist["playlists"] if not _is_only_sound(each["stream_info"])]
    if not variants:
        raise ToolError("no_video", f"{path} lists no video", "Give a playlist with video.")
    parts = (*playlist["playlists"], *playlist["media"], *playlist["iframe_playlists"])
    uris, playlists = list(dict.fromkeys(filter(None, (each.get("uri") for each in parts)))), []
    for uri in uris:
        with suppress(ToolError):
            playlists.append(local(path, uri))
    with _read_from(path):
        used = {e["uri"] for v in variants for e in (v, *_sounds(v, playlist["media"]))}
        unused = [each for each in uris if each not in used]
        names = unique_names([each["uri"] for each in variants] + unused)
        others = {
            name: partial(_stream, path, uri)
            for name, uri in zip(names[len(variants) :], unused, strict=True)
        }
        return [
            attrs.evolve(
                _rendition(path, name, variant, playlist["media"]),
                playlists=playlists,
                others=others,
            )
            for name, variant in zip(names, variants, strict=False)
        ]


def _sounds(variant: dict[str, Any], media: list[dict[str, Any]]) -> list[dict[str, Any]]:
    wanted = "AUDIO", variant["stream_info"].get("audio")
    group = [m for m in media if (m.get("type"), m.get("group_id")) == wanted and "uri" in m]
    return sorted(group, key=lambda each: each.get("default") != "YES")


def _sound(path: Path, entry: dict[str, Any]) -> Stream:
    count = re.fullmatch(r'"?([0-9]{1,3})"?', entry.get("channels", ""))  # not Atmos's objects
    stream = _stream(path, entry["uri"])
    return attrs.evolve(stream, language=entry.get("language"), channels=count and int(count[1]))


def _rendition(
    path: Path, name: str, variant: dict[str, Any], media: list[dict[str, Any]]
) -> Rendition:
    info = variant["stream_info"]
    size = re.fullmatch(r'"?(\d+)[xX](\d+)"?', info.get("resolution", ""))
    return Rendition(
        name=name,
        video=partial(_stream, path, variant["uri"]),
        audio=[partial(_sound, path, each) for each in _sounds(variant, media)],
        bandwidth=info.get("bandwidth"),
        average_bandwidth=info.get("average_bandwidth"),
        size=size and (int(size[1]), int(size[2])),
        rate=info.get("frame_rate"),
        codecs=info.get("codecs"),
    )


def _is_only_sound(info: dict[str, Any]) -> bool:
    codecs = info.get("codecs", "").split(",")
    return "resolution" not in info and all(_AUDIO.match(each.strip()) for each in codecs)


def _stream(parent: Path, uri: str, parsed: dict[str, Any] | None = None) -> Stream:
    path = parent if parsed else local(parent, uri)
    playlist = parsed or _parsed(path)
    if playlist["is_variant"]:
        raise invalid(parent, f"names {path.name}, which is a master playlist too")
    if not 0 < len(playlist["segments"]) <= MOST_SEGMENTS:
        raise invalid(path, f"lists {len(playlist['segments'])} segments")
    segments: list[Segment] = []
    with _read_from(path):
        for entry in playlist["segments"]:
            if (method := entry.get("key", {}).get("method", "NONE")) != "NONE":
                raise encrypted(path, method)
            last, init = segments[-1].member if segments else None, entry.get("init_section")
            member = _member(path, entry, last.start + (last.size or 0) if last else 0)
            init = init and _member(path, init, 0)
            segments.append(Segment(member, init, entry.get("duration"), entry["discontinuity"]))
    return Stream(
        segments=segments,
        longest_seconds=playlist.get("targetduration"),
        is_finished=playlist["is_endlist"],
        playlist=path,
    )


def _member(playlist: Path, entry: dict[str, Any], following: int) -> Member:
    if "byterange" not in entry:
        return Member(local(playlist, entry["uri"]))
    size, _, start = entry["byterange"].partition("@")
    return Member(local(playlist, entry["uri"]), int(start or following), int(size))


def _parsed(path: Path) -> dict[str, Any]:
    with _read_from(path):
        text = read_manifest(path).decode("utf-8-sig").strip()
        if not text.startswith("#EXTM3U"):
            raise invalid(path, "does not begin with #EXTM3U")
        playlist: dict[str, Any] = m3u8.parse(text)
    # The parser passes over a name that has no tag before it, and a player would not.
    named = sum(bool(line.strip()) and line.strip()[0] != "#" for line in text.splitlines())
    if named != len(playlist["segments"]) + len(playlist["playlists"]):
        raise invalid(path, "names a file without #EXTINF or #EXT-X-STREAM-INF before it")
    return playlist


@contextmanager
def _read_from(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise invalid(path, f"cannot be read as an HLS playlist: {str(error)[:200]}") from None
