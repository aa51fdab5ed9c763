"""Codec strings, as RFC 6381 and each codec's MP4 binding have them."""

from collections.abc import Mapping
from pathlib import Path

import av

from vmaf_host_sidecars.encoding.shipping.boxes import video_boxes

_UNSTATED, _FULL = 2, 2
_AAC = {"HE-AAC": "mp4a.40.5", "HE-AACv2": "mp4a.40.29"}
_AUDIO = {"ac3": "ac-3", "eac3": "ec-3", "mp3": "mp4a.40.34", "opus": "Opus", "flac": "fLaC"}


def video_codec_string(path: Path, tags: Mapping[str, int]) -> str:
    """Return a video's codec string, from the decoder configuration that the encoder wrote.

    The string is empty for a codec that has no configuration.
    """
    found = video_boxes(path)
    codes = [tags[name] for name in ("color_primaries", "color_trc", "colorspace")]
    is_full = tags["color_range"] == _FULL
    colour = ".".join(f"{each:02d}" for each in codes)
    is_plain = not is_full and set(codes) == {_UNSTATED}
    if record := found.get(b"avcC"):
        return f"avc1.{record[1:4].hex()}"
    if record := found.get(b"hvcC"):
        compatible = int(f"{int.from_bytes(record[2:6]):032b}"[::-1], 2)
        constraints = "".join(f".{byte:02X}" for byte in record[6:12].rstrip(b"\0"))
        tier = "H" if record[1] >> 5 & 1 else "L"
        return f"hvc1.{record[1] & 31}.{compatible:X}.{tier}{record[12]}{constraints}"
    if record := found.get(b"vvcC"):
        tier = "H" if record[9] & 1 else "L"
        return f"vvc1.{record[9] >> 1}.{tier}{record[10]}"
    if record := found.get(b"av1C"):
        is_high_tier, high, twelve, grey, across, down = (
            record[2] >> n & 1 for n in range(7, 1, -1)
        )
        tier = "H" if is_high_tier else "M"
        name = f"av01.{record[1] >> 5}.{record[1] & 31:02d}{tier}"
        name += f".{8 + 2 * (high + twelve):02d}"
        rest = f".{grey}.{across}{down}{record[2] & 3}.{colour}.{is_full:d}"
        return name if is_plain and down else name + rest
    if record := found.get(b"vpcC"):
        name = f"vp09.{record[4]:02d}.{record[5]:02d}.{record[6] >> 4:02d}"
        chroma = record[6] >> 1 & 7
        if not is_plain or chroma > 1:
            name += f".{chroma:02d}.{colour}.{is_full:02d}"
        return name
    return ""


def audio_codec_string(decoder: av.AudioCodecContext) -> str:
    name = decoder.codec.canonical_name
    return _AAC.get(str(decoder.profile), "mp4a.40.2") if name == "aac" else _AUDIO.get(name, name)
