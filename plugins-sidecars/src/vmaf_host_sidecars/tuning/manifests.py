"""HLS and DASH manifests, for renditions that are each one fragmented MP4 file."""

import math
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import attrs

from vmaf_host_sidecars.tuning.streams import Box, boxes


@attrs.frozen
class Layout:
    init: Box
    index: Box
    fragments: list[Box]


@attrs.frozen(kw_only=True)
class Track:
    name: str
    codecs: str
    peak_bps: int
    average_bps: int
    size: tuple[int, int] | None = None
    """None for audio."""
    pixel_aspect: Fraction = Fraction(1)
    layout: Layout | None = None


def layout_of(path: Path) -> Layout:
    found = list(boxes(path))
    indexes = [box for box in found if box.kind == b"sidx"]
    heads, bodies = ([box for box in found if box.kind == kind] for kind in (b"moof", b"mdat"))
    return Layout(
        Box(b"init", 0, next(box.end for box in found if box.kind == b"moov")),
        indexes[0],
        [Box(b"frag", head.start, body.end) for head, body in zip(heads, bodies, strict=True)],
    )


def hls_master(tracks: Sequence[Track], rate: float) -> str:
    lines = ["#EXTM3U", "#EXT-X-VERSION:6", "#EXT-X-INDEPENDENT-SEGMENTS"]
    for track in tracks:
        size = "x".join(map(str, track.size or ()))
        lines.append(
            f'#EXT-X-STREAM-INF:BANDWIDTH={track.peak_bps},RESOLUTION={size},CODECS="{track.codecs}"'
            f",AVERAGE-BANDWIDTH={track.average_bps},FRAME-RATE={rate:.3f}"
        )
        lines.append(f"{track.name}.m3u8")
    return "\n".join(lines) + "\n"


def hls_media(name: str, layout: Layout, durations: Sequence[float]) -> str:
    lines = [
        "#EXTM3U",
        "#EXT-X-VERSION:6",
        f"#EXT-X-TARGETDURATION:{math.ceil(max(durations) - 0.499)}",
    ]
    lines += [
        "#EXT-X-PLAYLIST-TYPE:VOD",
        f'#EXT-X-MAP:URI="{name}.mp4",BYTERANGE="{layout.init.end}@0"',
    ]
    for fragment, seconds in zip(layout.fragments, durations, strict=True):
        lines += [
            f"#EXTINF:{seconds:.6f},",
            f"#EXT-X-BYTERANGE:{fragment.end - fragment.start}@{fragment.start}",
            f"{name}.mp4",
        ]
    return "\n".join([*lines, "#EXT-X-ENDLIST"]) + "\n"


def dash_manifest(tracks: Sequence[Track], seconds: float, keyint: int, rate: Fraction) -> str:
    root = ElementTree.Element(
        "MPD",
        xmlns="urn:mpeg:dash:schema:mpd:2011",
        type="static",
        profiles="urn:mpeg:dash:profile:isoff-on-demand:2011",
        mediaPresentationDuration=f"PT{seconds:.3f}S",
        minBufferTime=f"PT{float(keyint / rate):.3f}S",
    )
    period, sets = ElementTree.SubElement(root, "Period"), {}
    for number, track in enumerate(tracks):
        kind = "video" if track.size else "audio"
        if kind not in sets:
            sets[kind] = ElementTree.SubElement(
                period, "AdaptationSet", contentType=kind, subsegmentAlignment="true"
            )
        facts = {"id": f"r{number}", "bandwidth": str(track.peak_bps)}
        facts |= dict(zip(("width", "height"), map(str, track.size or ()), strict=False))
        if track.size:
            aspect = track.pixel_aspect
            facts |= {"frameRate": str(rate), "sar": f"{aspect.numerator}:{aspect.denominator}"}
        representation = ElementTree.SubElement(
            sets[kind], "Representation", facts, codecs=track.codecs, mimeType=f"{kind}/mp4"
        )
        ElementTree.SubElement(representation, "BaseURL").text = f"{track.name}.mp4"
        if layout := track.layout:
            base = ElementTree.SubElement(
                representation,
                "SegmentBase",
                indexRange=f"{layout.index.start}-{layout.index.end - 1}",
            )
            ElementTree.SubElement(base, "Initialization", range=f"0-{layout.init.end - 1}")
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
