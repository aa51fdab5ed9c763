"""HLS. FFmpeg's muxer writes each rendition and its playlist.

The master playlist is ours: FFmpeg's has no VIDEO-RANGE, and cannot be written for a plan.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs
import av
import m3u8
from av.container import OutputContainer
from av.stream import Disposition

from vmaf_host_media.api import open_container
from vmaf_host_sidecars.encoding.packaging.rendition import (
    OutputPackage,
    OutputRendition,
    peak_bits_per_second,
    segment_lengths,
)

MANIFEST = "master.m3u8"
_IFRAMES = "_iframes.m3u8"
_UNDETERMINED = "und"
_CHARACTERISTICS = {
    Disposition.visual_impaired: "public.accessibility.describes-video",
    Disposition.hearing_impaired: "public.accessibility.transcribes-spoken-dialog,"
    "public.accessibility.describes-music-and-sound",
    Disposition.original: "public.original-content",
    Disposition.dub: "public.translation.dubbed",
    Disposition.comment: "public.auxiliary-content",
}
FLAGS = Disposition(sum(_CHARACTERISTICS)) | Disposition.default | Disposition.forced


def open_rendition(path: Path, segment_seconds: float | None) -> OutputContainer:
    """Open a rendition for writing. With no segment length, a segment begins at every keyframe."""
    options = {
        "hls_time": f"{segment_seconds or 0.001:.6f}",
        "hls_playlist_type": "vod",
        "hls_segment_type": "fmp4",
        "hls_flags": "single_file+independent_segments",
        "hls_segment_filename": path.as_posix(),
        "hls_segment_options": "movflags=+skip_sidx+skip_trailer:use_editlist=1",
        "avoid_negative_ts": "disabled",
    }
    return av.open(path.with_suffix(".m3u8").as_posix(), "w", "hls", container_options=options)


def measured(rendition: OutputRendition, path: Path) -> OutputRendition:
    listing = path.with_suffix(".m3u8")
    playlist = m3u8.loads(listing.read_text(encoding="utf-8"))
    ranges = [[*map(int, each.byterange.split("@"))] for each in playlist.segments]
    sizes, lengths = [each[0] for each in ranges], [each.duration for each in playlist.segments]
    if rendition.size[0]:  # FFmpeg misjudges the last segment if the frame rate varies
        lengths = segment_lengths(path, [each[1] for each in ranges])
        for segment, seconds in zip(playlist.segments, lengths, strict=True):
            segment.duration = round(seconds, 6)
    playlist.target_duration = max(1, math.floor(max(lengths) + 0.5))
    listing.write_text(playlist.dumps(), encoding="utf-8")
    peak, average = peak_bits_per_second(sizes, lengths), round(8 * sum(sizes) / sum(lengths))
    rendition = attrs.evolve(rendition, peak_bps=peak, average_bps=average)
    if not rendition.size[0]:
        return rendition
    sizes = _list_iframes(path, playlist, [each[1] for each in ranges])
    peak, average = peak_bits_per_second(sizes, lengths), round(8 * sum(sizes) / sum(lengths))
    return attrs.evolve(rendition, iframe_peak_bps=peak, iframe_average_bps=average)


def _list_iframes(path: Path, playlist: m3u8.M3U8, starts: Sequence[int]) -> list[int]:
    """Write a rung's I-frame playlist, and return the bytes of each entry.

    An entry is the beginning of a segment: its moof box and its first frame.
    """
    with open_container([path], pictures=False) as container:
        ends = [e.pos + e.size for e in container.demux() if e.size and e.pos is not None]
    sizes = [ends[bisect_right(ends, start)] - start for start in starts]
    for segment, start, size in zip(playlist.segments, starts, sizes, strict=True):
        segment.byterange = f"{size}@{start}"
    playlist.is_i_frames_only = True
    path.with_name(f"{path.stem}{_IFRAMES}").write_text(playlist.dumps(), encoding="utf-8")
    return sizes


def share_target_duration(paths: Sequence[Path]) -> None:
    """Give the playlists of some renditions the longest of their target durations."""
    listings = [each.with_suffix(".m3u8") for each in paths]
    playlists = [m3u8.loads(each.read_text(encoding="utf-8")) for each in listings]
    longest = max(each.target_duration for each in playlists)
    for listing, playlist in zip(listings, playlists, strict=True):
        playlist.target_duration = longest
        listing.write_text(playlist.dumps(), encoding="utf-8")


def list_subtitles(path: Path, seconds: float) -> None:
    """Write the playlist of a WebVTT file, and tie the file's times to the video's."""
    header, _, cues = path.read_bytes().partition(b"\n")
    path.write_bytes(header + b"\nX-TIMESTAMP-MAP=MPEGTS:0,LOCAL:00:00:00.000\n" + cues)
    playlist = m3u8.M3U8()
    playlist.target_duration, playlist.playlist_type = math.ceil(seconds), "vod"
    playlist.version, playlist.is_endlist = 6, True
    playlist.add_segment(m3u8.Segment(path.name, duration=round(seconds, 3)))
    path.with_suffix(".m3u8").write_text(playlist.dumps(), encoding="utf-8")


def manifest(whole: OutputPackage) -> str:
    lines = ["#EXTM3U", "#EXT-X-VERSION:6", "#EXT-X-INDEPENDENT-SEGMENTS"]
    if whole.title:
        lines.append(
            f'#EXT-X-SESSION-DATA:DATA-ID="com.apple.hls.title",VALUE={_quoted(whole.title)}'
        )
    lines += [*_media("AUDIO", whole.audio), *_media("SUBTITLES", whole.subtitles)]
    groups = ""
    if whole.audio:
        groups += ',AUDIO="audio"'
    if whole.subtitles:
        groups += ',SUBTITLES="subtitles"'
    if whole.has_captions:
        groups += ',CLOSED-CAPTIONS="captions"'
        lines.append(
            '#EXT-X-MEDIA:TYPE=CLOSED-CAPTIONS,GROUP-ID="captions",NAME="Captions",'
            f'LANGUAGE="{_UNDETERMINED}",AUTOSELECT=YES,INSTREAM-ID="CC1"'
        )
    peak = max((each.peak_bps for each in whole.audio), default=0)
    average = max((each.average_bps for each in whole.audio), default=0)
    for rung in whole.video:
        codecs = ",".join(dict.fromkeys(each.codecs for each in (rung, *whole.audio)))
        lines.append(
            f"#EXT-X-STREAM-INF:BANDWIDTH={rung.peak_bps + peak},"
            f'RESOLUTION={rung.size[0]}x{rung.size[1]},CODECS="{codecs}",'
            f"AVERAGE-BANDWIDTH={rung.average_bps + average},FRAME-RATE={float(whole.rate):.3f},"
            f"VIDEO-RANGE={whole.video_range}{groups}"
        )
        lines.append(f"{rung.name}.m3u8")
    lines += [
        f"#EXT-X-I-FRAME-STREAM-INF:BANDWIDTH={rung.iframe_peak_bps},"
        f"AVERAGE-BANDWIDTH={rung.iframe_average_bps},RESOLUTION={rung.size[0]}x{rung.size[1]},"
        f'CODECS="{rung.codecs}",VIDEO-RANGE={whole.video_range},URI="{rung.name}{_IFRAMES}"'
        for rung in whole.video
        if rung.iframe_peak_bps
    ]
    return "\n".join(lines) + "\n"


def _media(kind: str, renditions: Sequence[OutputRendition]) -> Iterator[str]:
    flagged = [each for each in renditions if each.flags & Disposition.default]
    default = next(iter(flagged or (renditions if kind == "AUDIO" else ())), None)
    names, choices = set[str](), set[object]()
    for number, each in enumerate(renditions, 1):
        name = _quoted(each.title or each.language or f"Track {number}")
        name = f'{name[:-1]} ({number})"' if name in names else name
        traits = ",".join(text for flag, text in _CHARACTERISTICS.items() if each.flags & flag)
        is_forced = kind == "SUBTITLES" and each.flags & Disposition.forced
        # A player must be able to tell apart those that it may choose by itself.
        choice = each.language, traits, bool(is_forced), each.channels > 2
        facts = {
            "TYPE": kind,
            "GROUP-ID": _quoted(kind.lower()),
            "NAME": name,
            "LANGUAGE": _quoted(each.language or _UNDETERMINED),
            "DEFAULT": "YES" if each is default else "NO",
            "AUTOSELECT": "YES" if each is default or choice not in choices else "NO",
            "FORCED": is_forced and "YES",
            "CHARACTERISTICS": traits and _quoted(traits),
            "CHANNELS": each.channels and _quoted(str(each.channels)),
            "SAMPLE-RATE": each.sample_rate,
            "URI": _quoted(f"{each.name}.m3u8"),
        }
        names.add(name)
        choices.add(choice)
        yield "#EXT-X-MEDIA:" + ",".join(f"{key}={value}" for key, value in facts.items() if value)


def _quoted(text: str) -> str:
    """Quote text for a playlist, which has no escapes, and where `{$` would begin a variable."""
    plain = re.sub(r"\{(?=\$)", "(", text.replace('"', "'"))
    return '"' + "".join(each if each.isprintable() else " " for each in plain) + '"'
