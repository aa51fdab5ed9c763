"""Telling what a headerless file really holds."""

import re
from itertools import product
from pathlib import Path

import numpy as np

from vmaf_host import ToolError
from vmaf_host_scoring.media.container import open_container
from vmaf_host_scoring.media.geometry import CHROMA_FORMATS, DEPTHS, Geometry
from vmaf_host_scoring.media.video import Plane, open_regular

_COMMON_SIZES = (
    "160x90 176x144 320x180 320x240 352x240 352x288 384x216 384x288 416x240 426x240 480x270 "
    "512x288 576x324 640x272 640x360 640x480 704x576 720x480 720x486 720x576 768x432 832x480 "
    "854x480 960x540 1024x576 1024x768 1280x720 1440x1080 1920x800 1920x1080 1920x1088 2048x858 "
    "2048x1080 2560x1440 2560x1600 3840x1600 3840x2160 4096x2160 7680x4320 720x1280 1080x1920"
)
_SAMPLE_BYTES = 1 << 22
_Y4M_MAGIC = b"YUV4MPEG2"
_MAGICS = (
    _Y4M_MAGIC,
    b"\x1a\x45\xdf\xa3",
    b"RIFF",
    b"DKIF",
    b"\0\0\0\1",
    b"FLV\1",
    b"\x06\x0e\x2b",
)
_TS_PACKET = 188


def is_y4m(path: Path) -> bool:
    with open_regular(path) as file:
        return file.read(len(_Y4M_MAGIC)) == _Y4M_MAGIC


def is_encoded(path: Path) -> bool:
    """Whether the file starts as a container or a bitstream does, and is one."""
    with open_regular(path) as file:
        head = file.read(_TS_PACKET * 4 + 1)
    if not (
        head[4:8] in (b"ftyp", b"moov")
        or head.startswith(_MAGICS)
        or head[::_TS_PACKET] == b"G" * 5
    ):
        return False
    try:
        with open_container([path]) as container:
            return any(stream.width for stream in container.streams.video)
    except ToolError:
        return False


def refuse_if_not_raw(path: Path) -> None:
    if is_encoded(path):
        raise ToolError(
            "not_raw_video",
            f"{path} is an encoded video or has a header; it is not raw YUV",
            "Give it to vmaf_score_encoded, without a geometry.",
        )


def looks_like_16_bit_words(luma: Plane) -> bool:
    """Whether "8-bit" samples alternate between a busy low byte and a tiny high one."""
    flat = luma.ravel()
    return bool(flat.size > 256 and flat[1::2].max() < 16 and flat[::2].max() > 63)


def geometry_hint(path: Path, stated: Geometry | None = None) -> str:
    likely = [each for each in likely_geometries(path, stated) if each != stated][:4]
    if not likely:
        return "Check width, height, pixfmt and bitdepth; the file may also be cut short."
    size = path.stat().st_size
    listed = "; ".join(f"{each} ({size // each.frame_bytes} frames)" for each in likely)
    return f"Likely geometries, best first: {listed}. Or the file is cut short."


def likely_geometries(path: Path, stated: Geometry | None = None) -> list[Geometry]:
    """Geometries that divide the file, those under which it looks most like video first."""
    size = path.stat().st_size
    named = _sizes(path.name) + ([(stated.width, stated.height)] if stated else [])
    with open_regular(path) as file:
        head = np.frombuffer(file.read(_SAMPLE_BYTES), np.uint8)
        words = head[: head.size // 2 * 2].view("<u2")
        fitting_depth = next(
            depth for depth in DEPTHS[1:] if not int(words.max(initial=0)) >> depth
        )
        depths = [fitting_depth] if fitting_depth < 16 else [8, 16]
        candidates = [
            geometry
            for (width, height), chroma, depth in product(
                dict.fromkeys(named + _sizes(_COMMON_SIZES)), CHROMA_FORMATS, depths
            )
            if size % (geometry := Geometry(width, height, chroma, depth)).frame_bytes == 0
        ]
        costs = {}
        for geometry in candidates:
            file.seek(geometry.frame_bytes if size > geometry.frame_bytes else 0)
            following = file.read(min(_SAMPLE_BYTES, geometry.plane_bytes(0)))
            bonus = 0.5 if (geometry.width, geometry.height) in _sizes(path.name) else 1.0
            costs[geometry] = bonus * _roughness(head, np.frombuffer(following, np.uint8), geometry)
    return sorted(candidates, key=costs.__getitem__)


def row_disorder(luma: Plane) -> float:
    """Vertical over horizontal roughness: near 1 for a picture, far more at a wrong width."""
    samples = luma[: 1 + _SAMPLE_BYTES // 8 // luma.shape[1]].astype(np.float32)
    if min(samples.shape) < 2:
        return 1.0
    down, across = (float(np.abs(np.diff(samples, axis=axis)).mean()) for axis in (0, 1))
    return (down + 0.1) / (across + 0.1)


def _roughness(head: Plane, following: Plane, geometry: Geometry) -> float:
    """A wrong width breaks up the rows; a wrong frame size makes the next frame a stranger."""
    rows = following.size // geometry.dtype.itemsize // geometry.width
    length = rows * geometry.width * geometry.dtype.itemsize
    first, second = (
        data[:length].view(geometry.dtype).reshape(rows, -1) / 2.0 ** (geometry.depth - 8)
        for data in (head, following)
    )
    steps = (np.diff(first, axis=0), np.diff(first, axis=1), (first - second) / 8)
    return sum(float(np.abs(step).mean()) for step in steps if step.size) + 0.01


def _sizes(text: str) -> list[tuple[int, int]]:
    found = ((int(w), int(h)) for w, h in re.findall(r"(?<!\d)(\d{2,4})x(\d{2,4})(?!\d)", text))
    return [size for size in found if min(size) > 1 and max(size) <= 8192]
