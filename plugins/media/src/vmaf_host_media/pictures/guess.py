"""Telling what a headerless file really holds."""

import re
from collections.abc import Sequence
from io import FileIO
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from vmaf_host import ToolError, open_regular
from vmaf_host_media.container import TS_PACKET, Y4M_MAGIC, open_container
from vmaf_host_media.geometry import CHROMA_FORMATS, Geometry
from vmaf_host_media.matroska import MATROSKA_MAGIC
from vmaf_host_media.pictures.video import Plane

_COMMON_SIZES = (
    "160x90 176x144 320x180 320x240 352x240 352x288 384x216 384x288 416x240 426x240 480x270 "
    "512x288 576x324 640x272 640x360 640x480 704x576 720x480 720x486 720x576 768x432 832x480 "
    "854x480 960x540 1024x576 1024x768 1280x720 1440x1080 1920x800 1920x1080 1920x1088 2048x858 "
    "2048x1080 2560x1440 2560x1600 3840x1600 3840x2160 4096x2160 7680x4320 720x1280 1080x1920"
)
_SAMPLE_BYTES = 1 << 18
_SAMPLED_ROWS = 12
_CLEARLY_BETTER = 0.75
_MAGICS = (
    Y4M_MAGIC,
    MATROSKA_MAGIC,
    b"RIFF",
    b"DKIF",
    b"\0\0\0\1",
    b"FLV\1",
    b"\x06\x0e\x2b",
)


def is_y4m(path: Path) -> bool:
    if not path.is_file():
        return False
    with open_regular(path) as file:
        return file.read(len(Y4M_MAGIC)) == Y4M_MAGIC


def is_encoded(path: Path) -> bool:
    """Tell whether a file starts as a container or a bitstream does, and is one."""
    if not path.is_file():
        return False
    with open_regular(path) as file:
        head = file.read(TS_PACKET * 4 + 1)
    if not (
        head[4:8] in (b"ftyp", b"moov") or head.startswith(_MAGICS) or head[::TS_PACKET] == b"G" * 5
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
    """Tell whether "8-bit" samples alternate between a busy low byte and a tiny high one."""
    flat = luma.ravel()
    return bool(flat.size > 256 and flat[1::2].max() < 16 and flat[::2].max() > 63)


def geometry_hint(path: Path, stated: Geometry | None = None) -> str:
    """Describe the geometries that a raw file is likely to have."""
    likely = [each for each in likely_geometries(path, stated) if each != stated][:4]
    if not likely:
        return "Check its size, chroma format and bit depth; the file may also be cut short."
    size = path.stat().st_size
    listed = "; ".join(f"{each} ({size // each.frame_bytes} frames)" for each in likely)
    return f"Likely geometries, best first: {listed}."


def likely_geometries(path: Path, stated: Geometry | None = None) -> list[Geometry]:
    """Return the geometries that divide a file, sorted by how much like video it then looks."""
    named = _sizes(path.name)
    costs = _costs(path, named + (_related_sizes(stated) if stated else []) + _sizes(_COMMON_SIZES))
    return sorted(
        costs, key=lambda each: costs[each] * (0.8 if (each.width, each.height) in named else 1)
    )


def doubt_about(path: Path, stated: Geometry) -> str | None:
    """Say why a geometry that does divide the file may still be wrong, or return None."""
    with open_regular(path) as file:
        luma = _rows(file, stated, (path.stat().st_size // stated.frame_bytes) // 2, 0)
    down, across, two_across = (
        float(np.abs(step).mean()) + 0.1
        for step in (luma[:, 1] - luma[:, 0], np.diff(luma), luma[..., 2:] - luma[..., :-2])
    )
    if stated.depth > 10 and 0 < luma.max() < 64 and luma.min() < 8:
        return "is almost black, as if it had fewer bits"
    if across > 3 * two_across + 2:
        return "looks packed, as with the pixfmt uyvy422 or yuyv422"
    if down + across < 0.3:
        return None  # a flat picture says nothing
    costs = _costs(path, _sizes(path.name) + _related_sizes(stated))
    least_cost = min(costs.values(), default=np.inf)
    if down > 4 * across + 2 or least_cost < _CLEARLY_BETTER * costs.get(stated, 0):
        return "looks less like a picture than it does under another geometry"
    return None


def doubt_about_format(planes: Sequence[Plane], depth: int) -> str | None:
    """Say why a frame's planes look read in a wrong order or at a wrong depth, or return None."""
    luma, blue, red = (each.astype(np.float32) / (1 << depth - 8) for each in planes)
    if min(blue.shape) < 4:
        return None

    def step(plane: Any, axis: int) -> float:
        return float(np.abs(np.diff(plane, axis=axis)).mean())

    if depth > 8 and luma.max() < 128 and all(50 < each.mean() < 78 for each in (blue, red)):
        return "is dark and green all over, as if it had one bit less"
    if min(step(blue, 0), step(red, 0)) > 2 * step(luma, 0) + 1:
        return "has more detail in its colour than in its luma, as if they were in another order"
    if step(blue, 1) > 3 * step(blue[:, ::2], 1) + 2:
        return "has colour that looks interleaved, as in nv12 or p010"
    if blue.std() > 2 and np.abs(blue - red).mean() < min(step(blue, 1), blue.std() / 2):
        return "has two colour planes that are nearly one, as if they were not interleaved"
    return None


def _related_sizes(stated: Geometry) -> list[tuple[int, int]]:
    """Return the sizes that a mistaken one is most often a multiple or a swap of."""
    width, height = stated.width, stated.height
    sizes = [(width, height), (height, width), (width, height // 2), (width // 2, height // 2)]
    return [size for size in sizes if min(size) > 2]


def _costs(path: Path, sizes: list[tuple[int, int]]) -> dict[Geometry, float]:
    total = path.stat().st_size
    with open_regular(path) as file:
        file.seek(total // 4 * 2)
        head = file.read(_SAMPLE_BYTES)
        peak = int(np.frombuffer(head, "<u2", len(head) // 2).max(initial=0))
        depths = next(([depth] for depth in (10, 12) if not peak >> depth), [8, 16])
        geometries = (
            Geometry(width, height, chroma, depth)
            for (width, height), chroma, depth in product(
                dict.fromkeys(sizes), CHROMA_FORMATS, depths
            )
        )
        return {
            each: _cost_of(file, each, total // each.frame_bytes)
            for each in geometries
            if total % each.frame_bytes == 0
        }


def _cost_of(file: FileIO, geometry: Geometry, count: int) -> float:
    """Return a cost that is higher the less a file looks like video under a geometry.

    A wrong width breaks up the rows, a wrong frame size makes neighbouring frames differ, and a
    wrong layout puts luma where the calmer chroma should be.
    """
    cost = 1.0
    for frame in (count // 3, 2 * count // 3):
        luma, u, v, next_luma = (
            _rows(file, geometry, min(number, count - 1), plane)
            for number, plane in ((frame, 0), (frame, 1), (frame, 2), (frame + 1, 0))
        )
        cost += float(np.abs(luma - next_luma).mean()) / 4
        for rows in (luma, u, v):
            cost += float(np.abs(rows[:, 1] - rows[:, 0]).mean() + np.abs(np.diff(rows)).mean()) / 2
        cost += float(u.std() + v.std() + np.abs(u - 128).mean() + np.abs(v - 128).mean()) / 8
    return cost


def _rows(file: FileIO, geometry: Geometry, frame: int, plane: int) -> Plane:
    """Read pairs of neighbouring rows from all over a plane, on the 8-bit scale."""
    height, width = geometry.shape(plane)
    start = frame * geometry.frame_bytes + sum(map(geometry.plane_bytes, range(plane)))
    rows = np.zeros((_SAMPLED_ROWS, 2, width), geometry.dtype)
    for index, pair in enumerate(rows):
        file.seek(
            start + (2 * index + 1) * max(0, height - 2) // (2 * _SAMPLED_ROWS) * pair[0].nbytes
        )
        file.readinto(pair.data)
    return rows * np.float32(2 ** (8 - geometry.depth))


def _sizes(text: str) -> list[tuple[int, int]]:
    found = ((int(w), int(h)) for w, h in re.findall(r"(?<!\d)(\d{2,4})x(\d{2,4})(?!\d)", text))
    return [size for size in found if min(size) > 1 and max(size) <= 8192]
