"""Choosing which of the source's streams go into a file or a package, and in which codec."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

import attrs
import av
import langcodes
from av.stream import Disposition

from vmaf_host import ToolError
from vmaf_host_media.api import (
    LONGEST_PRIMING,
    TEXT_SUBTITLES,
    Contents,
    Track,
    open_container,
    usual_layout,
)
from vmaf_host_sidecars.encoding.arguments import AudioOptions
from vmaf_host_sidecars.encoding.lists import parse_bits

FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
PACKAGE = "package"
WITH_EDIT_LISTS = ("mp4", "mov")
_TEXT_CODECS = {"mp4": "mov_text", "mov": "mov_text", "matroska": "srt"}
_AUDIO_ENCODERS = {"aac": "aac", "opus": "libopus"}
_STREAMABLE_AUDIO = ("aac", "ac3", "eac3", "mp3", "opus", "flac")
_NOT_IN_MOV = ("av1", "vp9", "vvc", "opus", "flac")
_BITS_A_CHANNEL = {"aac": 64_000, "libopus": 48_000}
_SIDE = re.compile(r"\W*\b(left|right|[lr]t?)\b\W*", re.IGNORECASE)


@attrs.frozen(eq=False)
class OutputTrack:
    """One stream of the output. Several sources are mono tracks that become its channels."""

    sources: tuple[Track, ...]
    encoder: str | None = None
    """The encoder is None for a track that is copied."""
    stated_bitrate: int | None = None
    is_downmix: bool = False
    """The track is a further rendition of its sources, in stereo."""

    @property
    def first(self) -> Track:
        return self.sources[0]

    @property
    def title(self) -> str | None:
        title = self.first.title
        return title if len(self.sources) == 1 or not title else _SIDE.sub(" ", title).strip()

    @property
    def channels(self) -> int:
        return 2 if self.is_downmix else sum(len(each.channels) for each in self.sources)

    @property
    def layout(self) -> str:
        is_kept = len(self.sources) == 1 and not self.is_downmix
        return self.first.layout if is_kept else usual_layout(self.channels)

    @property
    def sample_rate(self) -> int:
        keeps = not self.encoder or (self.encoder == "aac" and self.first.sample_rate == 44_100)
        return self.first.sample_rate if keeps else 48_000

    @property
    def bitrate(self) -> int:
        return self.stated_bitrate or _BITS_A_CHANNEL.get(str(self.encoder), 0) * self.channels

    @property
    def expected_bytes(self) -> float:
        return self.bitrate * self.first.seconds / 8 or self.first.size or len(self.first.data)


@attrs.frozen
class StreamMap:
    """The streams that go into one kind of container, beside the video."""

    format: str
    """The format is the name of FFmpeg's muxer, or PACKAGE."""
    tracks: list[OutputTrack]
    notes: list[str]

    def of_kind(self, *kinds: str) -> list[OutputTrack]:
        return [each for each in self.tracks if each.first.kind in kinds]

    @property
    def lead(self) -> float:
        """Return the seconds of sound before the first picture, or 0 if it is only priming."""
        lead = -min((each.first.start for each in self.of_kind("audio")), default=0)
        return lead if lead > LONGEST_PRIMING else 0.0


def map_streams(contents: Contents, arguments: AudioOptions, format: str, suffix: str) -> StreamMap:
    notes: list[str] = []
    tracks = list(_audio(contents, arguments, format, suffix, notes))
    for track in contents.of_kind("subtitle"):
        if format != PACKAGE and _holds_track(format, track):
            tracks.append(OutputTrack((track,)))
        elif track.codec in TEXT_SUBTITLES and track.is_decodable:
            tracks.append(OutputTrack((track,), _TEXT_CODECS.get(format, "webvtt")))
    for track in contents.of_kind("cover", "attachment"):
        if format == "matroska" or (format == "mp4" and track.codec in ("mjpeg", "png", "bmp")):
            tracks.append(OutputTrack((track,)))
    return StreamMap(format, tracks, notes)


def with_stereo_aac(streams: StreamMap) -> StreamMap:
    """Return a package's streams with the AAC, and the stereo, that Apple asks of HLS."""
    tracks, notes = list(streams.tracks), list(streams.notes)
    for each in (each for each in streams.of_kind("audio") if not each.encoder):
        if each.first.codec != "aac":
            tracks[tracks.index(each)] = encoded = attrs.evolve(each, encoder="aac")
            _check_encodes(encoded)
            notes.append(f"The {each.first} was encoded as AAC, for players' sake.")
    audio = streams.of_kind("audio")
    if audio and all(each.channels > 2 for each in audio):
        main = max(audio, key=lambda each: Disposition.default in each.first.flags)
        title = f"{main.title} (stereo)" if main.title else "Stereo"
        sources = tuple(
            attrs.evolve(each, title=title, flags=each.flags & ~Disposition.default)
            for each in main.sources
        )
        tracks.insert(len(audio), OutputTrack(sources, "aac", is_downmix=True))
        notes.append(f"The {main.first} also got a stereo downmix, which Apple asks for.")
    return attrs.evolve(streams, tracks=tracks, notes=notes)


def holds(format: str, codec: str) -> bool:
    with suppress(ValueError), av.open(io.BytesIO(), "w", format=format) as container:
        container.add_mux_stream(codec)
        return not (format == "mov" and codec in _NOT_IN_MOV)
    return False


def _holds_track(format: str, track: Track) -> bool:
    """Tell whether a container can hold a copy of a track.

    Some muxers tell only when they write their header.
    """
    if not (track.is_decodable and holds(format, track.codec)):
        return False
    fits = False
    with (
        open_container(track.part.groups[0]) as source,
        suppress(ValueError, av.FFmpegError),
        av.open(io.BytesIO(), "w", format=format) as output,
    ):
        output.add_stream_from_template(source.streams[track.index], opaque=True)
        output.start_encoding()
        fits = True
    return fits


def _audio_groups(
    tracks: Sequence[Track], arguments: AudioOptions, format: str, notes: list[str]
) -> list[tuple[Track, ...]]:
    """Return, for each audio track of the output, the source's tracks that make it."""
    if arguments.audio_tracks:
        groups = [group for text in arguments.audio_tracks for group in _chosen(text, tracks)]
        named = [each for group in groups for each in group]
        if len(named) > len(set(named)):
            raise ToolError(
                "invalid_arguments", "audio_tracks names a track twice", _listed(tracks)
            )
        return groups
    if format == PACKAGE and arguments.audio != "copy":
        return list(_paired(tracks, notes))
    return [(each,) for each in tracks]


def _audio(
    contents: Contents, arguments: AudioOptions, format: str, suffix: str, notes: list[str]
) -> Iterator[OutputTrack]:
    tracks, mode = contents.of_kind("audio"), arguments.audio
    if mode == "none":
        return
    groups = _audio_groups(tracks, arguments, format, notes)
    bitrate = parse_bits(arguments.audio_bitrate, "audio_bitrate", 6_000, 1_536_000)
    is_all_opus = all(len(each) == 1 and each[0].codec == "opus" for each in groups)
    for group in groups:
        track, encoder = group[0], _AUDIO_ENCODERS.get(mode)
        _check_readable(track)
        if mode == "copy" and len(group) > 1:
            message = "Tracks that are joined must be encoded"
            raise ToolError("invalid_arguments", message, "Give audio: aac or opus.")
        if len(track.part.groups) > 1 and not encoder:
            # Each side of a discontinuity may be coded in a way of its own.
            if mode == "copy":
                message = "The source has discontinuities, across which its sound cannot be copied"
                raise ToolError("unsupported_format", message, "Give audio: auto, aac or opus.")
            encoder = "libopus" if format == "webm" else "aac"
            notes.append(f"The {track} was encoded again, to join its parts.")
        is_in_step = abs(track.start) <= LONGEST_PRIMING and not track.is_trimmed
        is_playable = (track.codec == "aac" or is_all_opus) and is_in_step
        if (
            mode == "auto"
            and not encoder
            and (len(group) > 1 or (format == PACKAGE and not is_playable))
        ):
            encoder = "libopus" if format == "webm" else "aac"
            if len(group) == 1:
                why = "for players' sake" if is_in_step else "to start with the first picture"
                notes.append(f"The {track} was encoded as AAC, {why}.")
        output = OutputTrack(group, encoder, bitrate)
        _check_fits(output, format, suffix)
        yield output


def _check_readable(track: Track) -> None:
    if not (track.is_decodable and track.channels):
        raise ToolError(
            "unsupported_codec",
            f"The {track} cannot be read here",
            "Name the others in audio_tracks, or give audio: none.",
        )


def _check_fits(output: OutputTrack, format: str, suffix: str) -> None:
    track, name = output.first, "HLS or DASH" if format == PACKAGE else f"A {suffix} file"
    if output.encoder:
        codec = av.Codec(output.encoder, "w").canonical_name
        fits = format == PACKAGE or holds(format, codec)
        _check_encodes(output)
    else:
        codec = track.codec
        fits = codec in _STREAMABLE_AUDIO if format == PACKAGE else _holds_track(format, track)
    if not fits:
        cure = f"Give audio: {'opus' if format == 'webm' else 'aac'}"
        if format not in (PACKAGE, "matroska"):
            cure += ", or write a .mkv file"
        raise ToolError(
            "unsupported_format", f"{name} cannot hold {codec}, for the {track}", f"{cure}."
        )


def _check_encodes(output: OutputTrack) -> None:
    try:
        with av.open(io.BytesIO(), "w", format="null") as container:
            stream = add_audio_encoder(container, output)
            stream.codec_context.open()
    except (ValueError, av.FFmpegError):
        raise ToolError(
            "unsupported_format",
            f"{output.encoder} cannot encode the {output.first} as {output.layout} at "
            f"{output.bitrate // 1000} kb/s",
            "Change `audio` or audio_bitrate, or name the other tracks in audio_tracks.",
        ) from None


def add_audio_encoder(
    container: av.container.OutputContainer, track: OutputTrack
) -> av.AudioStream:
    stream = container.add_stream(str(track.encoder), track.sample_rate, layout=track.layout)
    assert isinstance(stream, av.AudioStream)
    stream.bit_rate = track.bitrate
    return stream


def _chosen(text: str, tracks: Sequence[Track]) -> list[tuple[Track, ...]]:
    known = {str(each.number): each for each in tracks}
    numbers = [each.strip() for each in text.split("+")]
    if all(each in known for each in numbers):
        group = tuple(known[each] for each in numbers)
        if len(group) == 1 or all(len(each.channels) == 1 for each in group):
            return [group]
        raise ToolError(
            "invalid_arguments",
            f"{text[:40]!r} joins tracks that are not all mono",
            _listed(tracks),
        )
    with suppress(ValueError):
        wanted = langcodes.standardize_tag(text.strip())
        if found := [t for t in tracks if f"{t.language_tag}-".startswith(f"{wanted}-")]:
            return [(each,) for each in found]
    raise ToolError("invalid_arguments", f"There is no audio track {text[:40]!r}", _listed(tracks))


def _listed(tracks: Sequence[Track]) -> str:
    each = "; ".join(f"{track}, {track.layout}" for track in tracks)
    return f"The source has: {each}." if tracks else "The source has no sound."


def _paired(tracks: Sequence[Track], notes: list[str]) -> Iterator[tuple[Track, ...]]:
    """Group the mono tracks that are the channels of one programme.

    Masters store each channel as a track, and those of one programme are alike in all else.
    """

    def programme(track: Track) -> object:
        if len(track.channels) > 1:
            return track
        title = re.sub(r"[\d\W]+", "", _SIDE.sub("", track.title or ""))
        flags = track.flags & ~Disposition.default
        return track.part, track.language, title, flags, track.sample_rate, round(track.start, 3)

    for _, members in groupby(tracks, programme):
        run = tuple(members)
        names = tuple(each.channels[0].replace("S", "B") for each in run if each.channels)
        numbers = "+".join(str(each.number) for each in run)
        layout = usual_layout(len(run))
        if len(run) > 2 and names == tuple(each.name for each in av.AudioLayout(layout).channels):
            groups = [run]
        elif len(run) % 2 == 0 and len(run) != 6:
            groups = [
                pair[::-1] if pair[0].channels == ("FR",) else pair
                for pair in zip(run[::2], run[1::2], strict=True)
            ]
        else:
            yield from ((each,) for each in run)
            if len(run) > 1:
                notes.append(
                    f"The mono audio tracks {numbers.replace('+', ', ')} do not say how they "
                    f"belong together, so each is a rendition. To join them, give {numbers} in "
                    "audio_tracks."
                )
            continue
        yield from groups
        joined = ", ".join("+".join(str(each.number) for each in group) for group in groups)
        notes.append(
            f"The mono audio tracks {joined} were joined as {usual_layout(len(groups[0]))}. "
            "To keep them apart, name each in audio_tracks."
        )
