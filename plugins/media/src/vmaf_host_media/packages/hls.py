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
    MOST_BYTES,
    MOST_SEGMENTS,
    MediaSegment,
    Member,
    Rendition,
    Stream,
    encrypted,
    invalid,
    local,
    read_manifest,
    refused,
    unique_names,
)

_AUDIO = re.compile(r"(mp4a|[ae]c-[34]|opus|flac|alac|dts.|mh[am]1)\b", re.IGNORECASE)


_DEFINE = re.compile(r"^#EXT-X-DEFINE:(.*)$", re.MULTILINE)
_VARIABLE = re.compile(r"\{\$([\w-]+)\}")


@attrs.frozen
class Playlist:
    """A playlist as it was parsed, with its variables filled in."""

    path: Path
    tags: dict[str, Any]
    variables: dict[str, str]

    @classmethod
    def read(cls, path: Path) -> "Playlist":
        return _parsed(path, {})

    def child(self, uri: str) -> "Playlist":
        """Read a media playlist that this one names."""
        own = _parsed(local(self.path, uri), self.variables)
        if own.tags["is_variant"]:
            raise invalid(self.path, f"names {own.path.name}, which is a master playlist too")
        return own

    def stream(self) -> Stream:
        return _segments(self)

    def video_variants(self) -> list[dict[str, Any]]:
        """Return the variants that have video, in the order of the package's renditions."""
        return [e for e in self.tags["playlists"] if not _is_only_sound(e["stream_info"])]


def read_hls(path: Path) -> list[Rendition]:
    """Return a playlist's renditions. A media playlist is one rendition, with no name."""
    top = Playlist.read(path)
    playlist = top.tags
    if playlist["is_images_only"]:
        raise ToolError("no_video", f"{path} lists only thumbnails", "Give a playlist with video.")
    if not playlist["is_variant"]:
        return [Rendition(name="", video=top.stream)]
    if keys := playlist["session_keys"]:
        raise encrypted(path, str(keys[0].get("method")))
    variants = top.video_variants()
    if not variants:
        raise ToolError("no_video", f"{path} lists no video", "Give a playlist with video.")
    kinds = "playlists", "media", "iframe_playlists", "image_playlists"
    parts = (each for kind in kinds for each in playlist[kind])
    uris = list(dict.fromkeys(each["uri"] for each in parts if each.get("uri")))
    playlists = []
    for uri in uris:
        with suppress(ToolError):
            playlists.append(local(path, uri))
    with _read_from(path):
        used = {e["uri"] for v in variants for e in (v, *_group(top, v, "AUDIO"))}
        unused = [each for each in uris if each not in used]
        names = unique_names([each["uri"] for each in variants] + unused)
        others = {
            name: partial(_stream, top, uri)
            for name, uri in zip(names[len(variants) :], unused, strict=True)
        }
        sounds = [each for each in playlist["media"] if each.get("type") == "AUDIO"]
        sounds += [each for each in playlist["playlists"] if each not in variants]
        spare = {each["uri"]: each for each in sounds[::-1] if each.get("uri") in unused}
        best = max(variants, key=lambda each: each["stream_info"].get("bandwidth") or 0)
        return [
            attrs.evolve(
                _rendition(top, name, variant),
                playlists=playlists,
                others=others,
                other_audio=[partial(_track, top, e) for e in spare.values() if variant is best],
            )
            for name, variant in zip(names, variants, strict=False)
        ]


def _group(top: Playlist, variant: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    wanted = kind, variant["stream_info"].get(kind.lower())
    media = top.tags["media"]
    members = [each for each in media if (each.get("type"), each.get("group_id")) == wanted]
    if wanted[1] and not members:
        raise invalid(top.path, f"names the {kind} group {wanted[1][:80]}, and does not list it")
    group = [each for each in members if "uri" in each]
    return sorted(group, key=lambda each: each.get("default") != "YES")


def _track(top: Playlist, entry: dict[str, Any]) -> Stream:
    count = re.fullmatch(r'"?([0-9]{1,3})"?', entry.get("channels", ""))  # not Atmos's objects
    return attrs.evolve(
        _stream(top, entry["uri"]),
        language=entry.get("language"),
        channels=int(count[1]) if count else None,
        states_channels="channels" in entry,
        is_forced=entry.get("forced") == "YES",
    )


def _rendition(top: Playlist, name: str, variant: dict[str, Any]) -> Rendition:
    info = variant["stream_info"]
    size = re.fullmatch(r'"?(\d+)[xX](\d+)"?', info.get("resolution", ""))
    return Rendition(
        name=name,
        video=partial(_stream, top, variant["uri"]),
        audio=[partial(_track, top, each) for each in _group(top, variant, "AUDIO")],
        subtitles=[partial(_track, top, each) for each in _group(top, variant, "SUBTITLES")],
        bandwidth=info.get("bandwidth"),
        average_bandwidth=info.get("average_bandwidth"),
        size=(int(size[1]), int(size[2])) if size else None,
        rate=info.get("frame_rate"),
        codecs=info.get("codecs"),
        dynamic_range=str(info.get("video_range") or "").lower() or None,
    )


def _is_only_sound(info: dict[str, Any]) -> bool:
    codecs = info.get("codecs", "").split(",")
    return "resolution" not in info and all(_AUDIO.match(each.strip()) for each in codecs)


def _stream(parent: Playlist, uri: str) -> Stream:
    return parent.child(uri).stream()


def _segments(own: Playlist) -> Stream:
    path, playlist = own.path, own.tags
    if not 0 < len(playlist["segments"]) <= MOST_SEGMENTS:
        raise invalid(path, f"lists {len(playlist['segments'])} segments")
    segments: list[MediaSegment] = []
    following, is_new = 0, False
    with _read_from(path):
        for entry in playlist["segments"]:
            if (method := entry.get("key", {}).get("method", "NONE")) != "NONE":
                raise encrypted(path, method)
            member = _member(path, entry, following)
            init = entry.get("init_section")
            following = member.start + (member.size or 0)
            is_new |= entry["discontinuity"]
            if not entry.get("gap_tag"):
                init = init and _member(path, init, 0)
                segments.append(MediaSegment(member, init, entry.get("duration"), is_new))
                is_new = False
            elif segments:
                gap = segments[-1].gap_after + entry["duration"]
                segments[-1] = attrs.evolve(segments[-1], gap_after=gap)
    if not segments:
        raise invalid(path, "marks every segment as a gap")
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


def _parsed(path: Path, inherited: dict[str, str]) -> Playlist:
    with _read_from(path):
        text = read_manifest(path).decode("utf-8-sig").strip()
        if not text.startswith("#EXTM3U"):
            raise invalid(path, "does not begin with #EXTM3U")
        variables = dict(_defined(path, each, inherited) for each in _DEFINE.findall(text))
        if unknown := set(_VARIABLE.findall(text)) - variables.keys():
            raise invalid(path, f"uses the variable {min(unknown)[:80]}, and does not define it")
        if sum(len(variables[each]) for each in _VARIABLE.findall(text)) > MOST_BYTES:
            raise invalid(path, "is too large with its variables filled in")
        text = _VARIABLE.sub(lambda found: variables[found[1]], text)
        playlist: dict[str, Any] = m3u8.parse(text)
    # The parser passes over a name that has no tag before it, and a player would not.
    named = sum(bool(line.strip()) and line.strip()[0] != "#" for line in text.splitlines())
    if named != len(playlist["segments"]) + len(playlist["playlists"]):
        raise invalid(path, "names a file without #EXTINF or #EXT-X-STREAM-INF before it")
    return Playlist(path, playlist, variables)


def _defined(path: Path, attributes: str, inherited: dict[str, str]) -> tuple[str, str]:
    values = dict(re.findall(r'([A-Z]+)="([^"]*)"', attributes))
    if "NAME" in values:
        return values["NAME"], values["VALUE"]
    if (name := values.get("IMPORT")) in inherited:
        return name, inherited[name]
    source = "a master playlist that defines it" if name else "its URL"
    why = f"takes the variable {(name or values['QUERYPARAM'])[:80]} from {source}"
    raise refused(path, why, "Give the master playlist, or define the variable in this one.")


@contextmanager
def _read_from(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise invalid(path, f"cannot be read as an HLS playlist: {str(error)[:200]}") from None
