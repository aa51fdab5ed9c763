"""DASH, in the on-demand profile. FFmpeg's MP4 muxer writes each rendition and its index.

The manifest is ours: FFmpeg's has only the live profile, and no colour descriptors.
"""

from fractions import Fraction
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import attrs
import av
from av.container import OutputContainer
from av.stream import Disposition

from vmaf_host_media.api import Mp4Box
from vmaf_host_sidecars.encoding.packaging.rendition import (
    OutputPackage,
    OutputRendition,
    peak_bits_per_second,
    segment_lengths,
)
from vmaf_host_sidecars.encoding.shipping.boxes import boxes

MANIFEST = "manifest.mpd"
_FRAGMENTED = "delay_moov+default_base_moof+global_sidx+dash+skip_trailer"
_ROLES = {
    Disposition.default: "main",
    Disposition.comment: "commentary",
    Disposition.dub: "dub",
    Disposition.forced: "forced-subtitle",
    Disposition.hearing_impaired: "caption",
    Disposition.visual_impaired: "description",
    Disposition.karaoke: "karaoke",
}
FLAGS = Disposition(sum(_ROLES))
_COLOUR = {
    "color_primaries": "ColourPrimaries",
    "color_trc": "TransferCharacteristics",
    "colorspace": "MatrixCoefficients",
}
_CHANNELS = "urn:mpeg:dash:23003:3:audio_channel_configuration:2011"
_UNSTATED = 2


def open_rendition(path: Path, segment_seconds: float | None) -> OutputContainer:
    """Open a rendition for writing. With no segment length, a segment begins at every keyframe."""
    options = {"movflags": f"frag_keyframe+{_FRAGMENTED}"}
    if segment_seconds:
        options["frag_duration"] = str(round(segment_seconds * 1e6))
    return av.open(f"file:{path}", "w", "mp4", container_options=options)


def measured(rendition: OutputRendition, path: Path) -> OutputRendition:
    found = boxes(path)
    heads, bodies = ([box for box in found if box.kind == kind] for kind in (b"moof", b"mdat"))
    sizes = [body.end - head.start for head, body in zip(heads, bodies, strict=True)]
    lengths = segment_lengths(path, [each.start for each in bodies])
    return attrs.evolve(
        rendition,
        peak_bps=peak_bits_per_second(sizes, lengths),
        average_bps=round(8 * sum(sizes) / sum(lengths)),
        header=Mp4Box(b"init", 0, next(box.end for box in found if box.kind == b"moov")),
        index=next(box for box in found if box.kind == b"sidx"),
    )


def manifest(whole: OutputPackage) -> str:
    root = Element(
        "MPD",
        xmlns="urn:mpeg:dash:schema:mpd:2011",
        type="static",
        profiles="urn:mpeg:dash:profile:isoff-on-demand:2011",
        mediaPresentationDuration=f"PT{whole.seconds:.3f}S",
        minBufferTime=f"PT{whole.segment_seconds:.3f}S",
    )
    if whole.title:
        SubElement(SubElement(root, "ProgramInformation"), "Title").text = _legal(whole.title)
    period = SubElement(root, "Period")
    video = SubElement(period, "AdaptationSet", contentType="video", subsegmentAlignment="true")
    top = max(whole.video, key=lambda each: each.size)
    shape = (Fraction(*top.size) * top.pixel_aspect).limit_denominator(2000)
    video.attrib |= {
        "subsegmentStartsWithSAP": "1",
        "maxWidth": str(top.size[0]),
        "maxHeight": str(max(each.size[1] for each in whole.video)),
        "maxFrameRate": str(whole.rate),
        "par": f"{shape.numerator}:{shape.denominator}",
    }
    # A player that does not know HDR must pass it over, and one that ignores the rest may play.
    kind = "SupplementalProperty" if whole.video_range == "SDR" else "EssentialProperty"
    for name, scheme in _COLOUR.items():
        if (code := whole.colour[name]) != _UNSTATED:
            SubElement(video, kind, schemeIdUri=f"urn:mpeg:mpegB:cicp:{scheme}", value=str(code))
    for number, rung in enumerate(whole.video):
        aspect = rung.pixel_aspect
        facts = {"width": rung.size[0], "height": rung.size[1], "frameRate": whole.rate}
        facts |= {"sar": f"{aspect.numerator}:{aspect.denominator}"}
        _represent(video, f"r{number}", rung, "video/mp4", facts)
    for number, track in enumerate(whole.audio, len(whole.video)):
        facts = {"audioSamplingRate": track.sample_rate}
        _represent(_labelled(period, "audio", track), f"r{number}", track, "audio/mp4", facts)
    for number, track in enumerate(whole.subtitles):
        _represent(_labelled(period, "text", track), f"t{number}", track, "text/vtt", {})
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _labelled(period: Element, kind: str, track: OutputRendition) -> Element:
    adaptation = SubElement(period, "AdaptationSet", contentType=kind, lang=track.language or "und")
    if kind == "audio":
        adaptation.attrib |= {"subsegmentAlignment": "true", "subsegmentStartsWithSAP": "1"}
    if track.title:
        SubElement(adaptation, "Label").text = _legal(track.title)
    roles = [role for flag, role in _ROLES.items() if track.flags & flag]
    if not roles and kind == "text":
        roles = ["subtitle"]
    for role in roles:
        SubElement(adaptation, "Role", schemeIdUri="urn:mpeg:dash:role:2011", value=role)
    return adaptation


def _represent(
    parent: Element, name: str, rendition: OutputRendition, mime_type: str, facts: dict[str, object]
) -> None:
    said = {"id": name, "bandwidth": rendition.peak_bps or 256, **facts}
    said |= {"codecs": rendition.codecs, "mimeType": mime_type}
    element = SubElement(parent, "Representation", {k: str(v) for k, v in said.items() if v})
    if rendition.channels:
        count = str(rendition.channels)
        SubElement(element, "AudioChannelConfiguration", schemeIdUri=_CHANNELS, value=count)
    SubElement(element, "BaseURL").text = f"{rendition.name}.{mime_type.partition('/')[2]}"
    if (header := rendition.header) and (index := rendition.index):
        base = SubElement(element, "SegmentBase", indexRange=f"{index.start}-{index.end - 1}")
        SubElement(base, "Initialization", range=f"0-{header.end - 1}")


def _legal(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)
