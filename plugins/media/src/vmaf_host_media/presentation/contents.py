"""All that a file holds beside its pictures. Sources and finished files are read alike."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import attrs
import av
from av.container import InputContainer
from av.stream import Disposition

from vmaf_host_media.container import Sound, make_printable, open_container
from vmaf_host_media.pictures.header import service_tags
from vmaf_host_media.presentation.track import Track, lowered
from vmaf_host_media.sound.channels import layout_of
from vmaf_host_media.subtitles import TEXT_SUBTITLES, Cue, cues_in
from vmaf_host_media.tracks import timed_packets

_BOOKKEEPING = re.compile(
    r"(encoder|encoder_options|encoder_settings|software|major_brand|minor_version|vendor_id|"
    r"compatible_brands|handler_name|duration|bps|number_of_\w+|_statistics_\w+|variant_bitrate|"
    r"itunsmpb|alpha_mode|rotate|timecode|source_id|id3v2_priv\..*|com\.apple\.quicktime\.title|\w*uid|"
    r"\w+_umid|\w+_ul|toolkit_version_num|product_version_num|application_platform)(-\w+)?"
)
"""These tags describe how the source was written, and would be untrue of the encode."""
_TRACK_FIELD_TAGS = ("language", "title", "name", "creation_time", "filename", "mimetype")
_USUAL_HANDLER = re.compile(r"handler|core media|iso ?media|gpac|mainconcept|handle$|bento", re.I)
_LONGEST_PACKET = 10


@attrs.frozen
class Chapter:
    """A chapter, whose times are seconds after the first picture."""

    start: float
    end: float
    tags: Mapping[str, str]


@attrs.define(kw_only=True)
class Contents:
    """A file's streams, with the video that is encoded left out, and what it says of itself."""

    container: str | None = None
    origin: float = 0.0
    """The first picture has this time, in seconds, on the container's clock."""
    tracks: list[Track] = attrs.Factory(list)
    video: Track | None = None
    chapters: list[Chapter] = attrs.Factory(list)
    tags: dict[str, str] = attrs.Factory(dict)
    timecode: str | None = None

    @property
    def title(self) -> str | None:
        return lowered(self.tags).get("title")

    def of_kind(self, *kinds: str) -> list[Track]:
        return [each for each in self.tracks if each.kind in kinds]

    def origin_of(self, part: Sound) -> float:
        return self.origin - (part.shifts[0] if part.shifts else 0)


def read_contents(parts: Sequence[Sound], origin: float, *, measure: bool = True) -> Contents:
    """Read what a source holds. Without `measure`, no track's packets are read or counted."""
    contents = Contents(origin=origin)
    numbers = Counter[str]()
    for part in parts:
        own = contents.origin_of(part)
        with open_container(part.groups[0], pictures=False) as container:
            tracks = list(_tracks(container, part, numbers))
            main = next((each for each in tracks if each.kind == "video"), None)
            if part is parts[0]:
                _read_header(container, contents, own)
                if main:
                    contents.tags |= service_tags(container.streams[main.index])
        contents.video = contents.video or main
        contents.tracks += [each for each in tracks if each is not main]
        if measure:
            _measure(part, [each for each in tracks if each.kind != "video"], origin)
    return contents


def _read_header(container: InputContainer, contents: Contents, origin: float) -> None:
    contents.container = container.format.name
    contents.tags = _own_tags(container.metadata)
    places = (container, *container.streams)
    codes = (lowered(each.metadata).get("timecode") for each in places)
    contents.timecode = next(filter(None, codes), None)
    reels = (lowered(each.metadata).get("reel_name") for each in container.streams)
    if "reel_name" not in lowered(contents.tags) and (reel := next(filter(None, reels), None)):
        contents.tags["reel_name"] = reel
    for each in container.chapters():
        start, end = (float(n * (each["time_base"] or 0)) for n in (each["start"], each["end"]))
        tags = make_printable(each["metadata"])
        contents.chapters.append(Chapter(start - origin, end - origin, tags))


def _tracks(container: InputContainer, part: Sound, numbers: Counter[str]) -> Iterator[Track]:
    for stream in container.streams:
        metadata = lowered(stream.metadata)
        decoder = stream.codec_context
        if stream.disposition & Disposition.timed_thumbnails:
            kind = "data"
        else:
            kind = "cover" if stream.disposition & Disposition.attached_pic else stream.type
        codec = decoder.codec.canonical_name if decoder else getattr(stream, "name", None) or ""
        # QuickTime stores a timecode and chapters as tracks.
        is_chapters = codec == "bin_data" and container.chapters() and "GoPro" not in str(metadata)
        if kind == "data" and ("timecode" in metadata or is_chapters or codec == "timed_id3"):
            continue
        handler = metadata.get("handler_name", "").strip()
        handler_title = None if _USUAL_HANDLER.search(handler) else handler or None
        language = part.language or metadata.get("language")
        numbers[kind] += 1
        track = Track(
            kind=kind,
            number=numbers[kind],
            part=part,
            index=stream.index,
            codec=codec,
            is_decodable=decoder is not None,
            language=None if language in ("und", "") else language,
            title=metadata.get("title") or metadata.get("name") or handler_title,
            flags=stream.disposition,
            tags={
                k: v
                for k, v in _own_tags(stream.metadata).items()
                if k.lower() not in _TRACK_FIELD_TAGS
            },
            filename=metadata.get("filename"),
            mimetype=metadata.get("mimetype"),
            data=getattr(stream, "data", b"") if kind == "attachment" else b"",
        )
        if isinstance(decoder, av.AudioCodecContext):
            track.layout = layout_of(decoder.layout.name, decoder.layout.nb_channels)
            track.sample_rate, track.profile = decoder.sample_rate, decoder.profile
            track.channels = tuple(each.name for each in decoder.layout.channels)
        yield track


def _measure(part: Sound, tracks: list[Track], origin: float) -> None:
    known = {each.index: each for each in tracks if each.kind != "attachment"}
    if not known:
        return
    ends: dict[int, tuple[float, float, float]] = {}
    cues: dict[int, list[Cue]] = {n: [] for n, each in known.items() if each.kind == "subtitle"}
    for index, packet in timed_packets(part, list(known), origin):
        track = known[index]
        tick = float(packet.time_base or 0)
        time = packet.pts * tick
        seconds = (packet.duration or 0) * tick
        if packet.is_discard:
            track.hidden_seconds += seconds
            continue
        if index in ends:
            last, length, stop = ends[index]
            # By timestamps where they can be believed, since durations are rounded.
            track.seconds += time - last if 0 <= time - last < _LONGEST_PACKET else length
        else:
            begins, stop = _edit_of(packet.stream, part, origin)
            track.profile = track.profile or _profile_in(packet)
            # An edit may begin within a packet.
            track.start = max(time, begins) if track.hidden_seconds else time
        ends[index] = time, seconds, stop
        is_gap = track.codec == "mov_text" and packet.size <= 2
        if not is_gap:
            track.packets += 1
        track.size += packet.size
        track.data = bytes(packet) if track.kind == "cover" else b""
        if track.codec in TEXT_SUBTITLES and track.is_decodable:
            with suppress(av.InvalidDataError):
                cues[index] += cues_in(packet)
    for index, (time, length, stop) in ends.items():
        track = known[index]
        if track.kind == "audio" and time < stop < time + length:
            track.end = stop
            length = stop - time
        track.seconds += length
        track.span = (track.start, time + length) if track.kind == "audio" else None
        track.cues = tuple(cues[index]) if track.codec in TEXT_SUBTITLES else None


def _profile_in(packet: "av.Packet[Any]") -> str | None:
    """Return AAC's profile, which only decoding shows, or None for any other codec."""
    decoder = packet.stream.codec_context
    if not (decoder and decoder.name == "aac"):
        return None
    with suppress(av.FFmpegError):
        packet.decode()
    return str(decoder.profile) if decoder.profile else None


def _edit_of(stream: av.stream.Stream, part: Sound, origin: float) -> tuple[float, float]:
    """Return when a track's header says that it begins, and when its edit list stops it."""
    tick = float(stream.time_base or 0)
    shift = (part.shifts[0] if part.shifts else 0) - origin
    begins = (stream.start_time or 0) * tick + shift
    has_edit = stream.container.format.name.startswith("mov") and len(part.groups) == 1
    stops = begins + stream.duration * tick if has_edit and stream.duration else math.inf
    return begins, stops


def _own_tags(tags: Mapping[str, str]) -> dict[str, str]:
    metadata = lowered(tags)
    return {
        key: value
        for key, value in tags.items()
        if value
        and not _BOOKKEEPING.fullmatch(key.lower())
        and metadata.get(key.lower().rpartition("-")[0]) != value  # again, with a language
    }
