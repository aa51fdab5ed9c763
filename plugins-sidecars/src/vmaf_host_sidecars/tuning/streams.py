"""What an MP4 file says of itself, for manifests."""

from collections.abc import Iterator
from pathlib import Path

import attrs

from vmaf_host_scoring.api import open_container


@attrs.frozen
class Box:
    kind: bytes
    start: int
    end: int


def boxes(path: Path) -> Iterator[Box]:
    with path.open("rb") as file:
        start = 0
        while len(head := file.read(16)) >= 8:
            size = int.from_bytes(head[:4])
            size = int.from_bytes(head[8:]) if size == 1 else size
            yield Box(head[4:8], start, start + size)
            start = file.seek(start + max(8, size))


def video_codec_string(path: Path) -> str:
    """As RFC 6381 has it, from the decoder configuration that the encoder wrote."""
    moov = next(box for box in boxes(path) if box.kind == b"moov")
    with path.open("rb") as file:
        file.seek(moov.start)
        header = file.read(min(moov.end - moov.start, 1 << 16))
    at, kind = min(
        (header.find(kind), kind) for kind in (b"avcC", b"hvcC", b"av1C", b"vpcC") if kind in header
    )
    record = header[at + 4 :]
    if kind == b"avcC":
        return f"avc1.{record[1:4].hex()}"
    if kind == b"hvcC":
        compatible = int(f"{int.from_bytes(record[2:6]):032b}"[::-1], 2)
        constraints = "".join(f".{byte:02X}" for byte in record[6:12].rstrip(b"\0"))
        tier = "LH"[record[1] >> 5 & 1]
        return f"hvc1.{record[1] & 31}.{compatible:X}.{tier}{record[12]}{constraints}"
    if kind == b"av1C":
        depth = 8 + 2 * (record[2] >> 6 & 1) + 2 * (record[2] >> 5 & 1)
        return f"av01.{record[1] >> 5}.{record[1] & 31:02d}{'MH'[record[2] >> 7]}.{depth:02d}"
    return f"vp09.{record[4]:02d}.{record[5]:02d}.{record[6] >> 4:02d}"


def audio_codec_string(path: Path) -> str | None:
    with open_container([path]) as container:
        if not container.streams.audio:
            return None
        decoder = container.streams.audio[0].codec_context
        name = decoder.codec.canonical_name
        if name == "aac":
            return {"HE-AAC": "mp4a.40.5", "HE-AACv2": "mp4a.40.29"}.get(
                str(decoder.profile), "mp4a.40.2"
            )
    return {"ac3": "ac-3", "eac3": "ec-3", "mp3": "mp4a.40.34", "opus": "Opus", "flac": "fLaC"}.get(
        name, name
    )


def keyframe_groups(path: Path) -> list[tuple[float, int]]:
    """The start time and size in bytes of each group of pictures."""
    groups: list[tuple[float, int]] = []
    with open_container([path]) as container:
        for packet in container.demux(video=0):
            if packet.size and packet.pts is not None and packet.time_base:
                if packet.is_keyframe or not groups:
                    groups.append((float(packet.pts * packet.time_base), 0))
                groups[-1] = groups[-1][0], groups[-1][1] + packet.size
    return groups


def peak_bits_per_second(sizes: list[int], durations: list[float]) -> int:
    """HLS's peak: a last segment under half the usual length counts with the one before."""
    if len(sizes) > 1 and durations[-1] < max(durations) / 2:
        sizes, durations = [*sizes[:-1], sum(sizes[-2:])], [*durations[:-1], sum(durations[-2:])]
    return max(int(8 * size / seconds) + 1 for size, seconds in zip(sizes, durations, strict=True))
