"""All that a file holds beside its pictures. Sources and finished files are read alike."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import attrs
import av
import langcodes
from av.container import InputContainer
from av.stream import Discard, Disposition

from vmaf_host_media.container import Sound, open_container
from vmaf_host_media.pictures.header import service_tags

# Some languages have two codes, and FFmpeg's table for MOV has one: `fra`, but `ger`.
_NATIVE_IN_MOV = ("fr", "cs", "ro", "sk")
_BOOKKEEPING = re.compile(
    r"(encoder|encoder_options|encoder_settings|software|major_brand|minor_version|vendor_id|"
    r"compatible_brands|handler_name|duration|bps|number_of_\w+|_statistics_\w+|variant_bitrate|"
    r"itunsmpb|alpha_mode|rotate|timecode|source_id|id3v2_priv\..*|com\.apple\.quicktime\.title|\w*uid|"
    r"\w+_umid|\w+_ul|toolkit_version_num|product_version_num|application_platform)(-\w+)?"
)
"""Tags that describe how the source was written, and would be untrue of the encode."""
_OF_A_TRACK = ("language", "title", "name", "creation_time", "filename", "mimetype")
_USUAL_HANDLER = re.compile(r"handler|core media|iso ?media|gpac|mainconcept|handle$|bento", re.I)
_LONGEST_PACKET = 10
LONGEST_PRIMING = 0.1


@attrs.define(eq=False, kw_only=True)
class Track:
    """One stream."""

    kind: str
    """video, audio, subtitle, cover, attachment or data."""
    number: int
    """Among those of its kind, from 1."""
    part: Sound
    index: int
    codec: str
    is_decodable: bool
    language: str | None
    title: str | None
    flags: Disposition
    tags: dict[str, str]
    filename: str | None = None
    mimetype: str | None = None
    data: bytes = b""
    """Of a cover or an attachment."""
    layout: str = ""
    channels: tuple[str, ...] = ()
    sample_rate: int = 0
    start: float = 0.0
    """Seconds from the first picture to where it starts to play."""
    end: float = math.inf
    """Likewise where an edit list stops it, if that is within its last packet."""
    hidden_seconds: float = 0.0
    """How much of it an edit list keeps from playing."""
    seconds: float = 0.0
    packets: int = 0
    size: int = 0

    def __str__(self) -> str:
        kind = {"cover": "cover picture", "attachment": "attachment"}.get(self.kind)
        about = ", ".join(filter(None, (self.filename or self.codec, self.language, self.title)))
        return f"{kind or f'{self.kind} track'} {self.number}" + f" ({about[:80]})" * bool(about)

    @property
    def is_trimmed(self) -> bool:
        """Whether it hides sound that somebody has cut out, and not just an encoder's priming."""
        return self.kind == "audio" and self.hidden_seconds > LONGEST_PRIMING

    @property
    def language_tag(self) -> str | None:
        """As manifests write it: `fr` for `fre` and `fra`."""
        with suppress(ValueError):
            return self.language and langcodes.standardize_tag(self.language)
        return None

    def language_code(self, container: str) -> str | None:
        """In three letters, as that container writes it."""
        is_mov = container == "mov"
        with suppress(LookupError):
            if (tag := self.language_tag) and (is_mov or len(self.language or "") != 3):
                language = langcodes.Language.get(tag)
                is_native = is_mov and language.language in _NATIVE_IN_MOV
                return language.to_alpha3("T" if is_native else "B")
        return self.language


@attrs.frozen
class Chapter:
    """Its times are seconds after the first picture."""

    start: float
    end: float
    tags: Mapping[str, str]


@attrs.define(kw_only=True)
class Contents:
    """A file's streams, with the video that is encoded left out, and what it says of itself."""

    origin: float = 0.0
    """The container's time for the first picture."""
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
    contents, numbers = Contents(origin=origin), Counter[str]()
    for part in parts:
        own = contents.origin_of(part)
        with open_container(part.groups[0]) as container:
            tracks = list(_tracks(container, part, numbers))
            main = next((each for each in tracks if each.kind == "video"), None)
            if part is parts[0]:
                _read_header(container, contents, own)
                contents.tags |= service_tags(container.streams[main.index]) if main else {}
        contents.video = contents.video or main
        contents.tracks += [each for each in tracks if each is not main]
        if measure:
            _count(part, [each for each in tracks if each.kind != "video"], own)
    return contents


def packets_of(container: InputContainer, indexes: Sequence[int]) -> Iterator[Any]:
    """Those that hold something. The video's reader reports damage to the container."""
    for stream in container.streams:
        stream.discard = Discard.default if stream.index in indexes else Discard.all
    streams = [each for each in container.streams if each.index in indexes]
    with suppress(av.InvalidDataError, IndexError):
        yield from (each for each in (container.demux(streams) if streams else ()) if each.size)


def _read_header(container: InputContainer, contents: Contents, origin: float) -> None:
    contents.tags = _own_tags(container.metadata)
    places = (container, *container.streams)
    codes = (lowered(each.metadata).get("timecode") for each in places)
    contents.timecode = next(filter(None, codes), None)
    reels = (lowered(each.metadata).get("reel_name") for each in container.streams)
    if "reel_name" not in lowered(contents.tags) and (reel := next(filter(None, reels), None)):
        contents.tags["reel_name"] = reel
    for each in container.chapters():
        start, end = (float(n * (each["time_base"] or 0)) for n in (each["start"], each["end"]))
        contents.chapters.append(Chapter(start - origin, end - origin, each["metadata"]))


def _tracks(container: InputContainer, part: Sound, numbers: Counter[str]) -> Iterator[Track]:
    for stream in container.streams:
        said, decoder = lowered(stream.metadata), stream.codec_context
        if stream.disposition & Disposition.timed_thumbnails:
            kind = "data"
        else:
            kind = "cover" if stream.disposition & Disposition.attached_pic else stream.type
        codec = decoder.codec.canonical_name if decoder else getattr(stream, "name", None) or ""
        # QuickTime stores a timecode and chapters as tracks.
        is_chapters = codec == "bin_data" and container.chapters() and "GoPro" not in str(said)
        if kind == "data" and ("timecode" in said or is_chapters or codec == "timed_id3"):
            continue
        handler = said.get("handler_name", "").strip()
        language = part.language or said.get("language")
        numbers[kind] += 1
        track = Track(
            kind=kind,
            number=numbers[kind],
            part=part,
            index=stream.index,
            codec=codec,
            is_decodable=decoder is not None,
            language=None if language in ("und", "") else language,
            title=said.get("title")
            or said.get("name")
            or (None if _USUAL_HANDLER.search(handler) else handler or None),
            flags=stream.disposition,
            tags={
                k: v for k, v in _own_tags(stream.metadata).items() if k.lower() not in _OF_A_TRACK
            },
            filename=said.get("filename"),
            mimetype=said.get("mimetype"),
            data=getattr(stream, "data", b"") if kind == "attachment" else b"",
        )
        if isinstance(decoder, av.AudioCodecContext):
            track.layout, track.sample_rate = decoder.layout.name, decoder.sample_rate
            track.channels = tuple(each.name for each in decoder.layout.channels)
        yield track


def _count(part: Sound, tracks: list[Track], origin: float) -> None:
    known = {each.index: each for each in tracks if each.kind != "attachment"}
    for group in part.groups if known else ():
        ends: dict[int, tuple[float, float]] = {}
        with open_container(group) as container:
            for packet in packets_of(container, list(known)):
                track, tick = known[index := packet.stream.index], float(packet.time_base or 0)
                if packet.is_discard:
                    track.hidden_seconds += (packet.duration or 0) * tick
                    continue
                last, length = ends.get(index, (None, 0.0))
                time = (last or 0) + length if packet.pts is None else packet.pts * tick
                if last is None and not track.packets:
                    # An edit may begin within a packet.
                    edit = packet.stream.start_time if track.hidden_seconds else None
                    track.start = (time if edit is None else max(time, edit * tick)) - origin
                # By timestamps where they can be believed, since durations are rounded.
                step = time - (time if last is None else last)
                track.seconds += step if 0 <= step < _LONGEST_PACKET else length
                ends[index] = time, (packet.duration or 0) * tick
                track.packets += not (track.codec == "mov_text" and packet.size <= 2)  # a gap
                track.size += packet.size
                track.data = bytes(packet) if track.kind == "cover" else b""
            for index, (time, length) in ends.items():
                stream, track = container.streams[index], known[index]
                if container.format.name.startswith("mov") and stream.duration and stream.time_base:
                    stop = float(((stream.start_time or 0) + stream.duration) * stream.time_base)
                    if track.kind == "audio" and time < stop < time + length:
                        track.end, length = stop - origin, stop - time
                track.seconds += length


def lowered(tags: Mapping[str, str]) -> dict[str, str]:
    """Containers differ in the case of a key, and Matroska has no spaces in one."""
    return {key.lower().replace(" ", "_"): value for key, value in tags.items()}


def _own_tags(tags: Mapping[str, str]) -> dict[str, str]:
    said = lowered(tags)
    return {
        key: value
        for key, value in tags.items()
        if value
        and not _BOOKKEEPING.fullmatch(key.lower())
        and said.get(key.lower().rpartition("-")[0]) != value  # again, with a language
    }
