"""The raw formats that are not three plain planes, and how to take their frames apart."""

from collections.abc import Callable
from functools import partial

import attrs
import numpy as np

from vmaf_host_media.geometry import Geometry
from vmaf_host_media.pictures.video import Plane

_V210_ROW_PIXELS, _V210_ROW_BYTES = 48, 128


@attrs.frozen
class Packing:
    """The way in which a raw format stores a frame."""

    chroma: str
    frame_bytes: Callable[[Geometry], int]
    plane: Callable[[memoryview, Geometry, int], Plane]
    """`plane` takes the samples of one plane from a frame's bytes."""
    is_in_high_bits: bool = True
    """A sample of fewer than 16 bits lies at the top of its word."""


def _planar(data: memoryview, geometry: Geometry, plane: int) -> Plane:
    start = sum(map(geometry.plane_bytes, range(plane)))
    samples = np.frombuffer(data[start : start + geometry.plane_bytes(plane)], geometry.dtype)
    return samples.reshape(geometry.shape(plane))


def _grey(data: memoryview, geometry: Geometry, plane: int) -> Plane:
    if plane == 0:
        return _planar(data, geometry, 0)
    return np.full(geometry.shape(plane), 1 << geometry.depth - 1, geometry.dtype)


def _semi_planar(data: memoryview, geometry: Geometry, plane: int) -> Plane:
    if plane == 0:
        return _planar(data, geometry, 0)
    pairs = np.frombuffer(data, geometry.dtype, offset=geometry.plane_bytes(0))
    return pairs[plane - 1 :: 2].reshape(geometry.shape(plane))


def _picked(order: str, samples: Plane, geometry: Geometry, plane: int) -> Plane:
    """Take a plane from rows in which the components repeat in some order, such as UYVY."""
    letter = "YUV"[plane]
    rows = samples.reshape(geometry.height, -1)
    step = len(order) // order.count(letter)
    return rows[:, order.index(letter) :: step][:, : geometry.shape(plane)[1]]


def _interleaved(order: str, data: memoryview, geometry: Geometry, plane: int) -> Plane:
    return _picked(order, np.frombuffer(data, geometry.dtype), geometry, plane)


def _three_to_a_word(order: str, data: memoryview, geometry: Geometry, plane: int) -> Plane:
    words = np.frombuffer(data, "<u4")
    samples = np.stack([words >> shift & 1023 for shift in (0, 10, 20)], axis=1)
    return _picked(order, samples.astype("<u2"), geometry, plane)


def _planes_bytes(geometry: Geometry) -> int:
    return geometry.frame_bytes


def _groups_bytes(geometry: Geometry) -> int:
    """Return a frame's size, where each chroma position has four samples."""
    return 4 * geometry.plane_bytes(1)


def _v210_bytes(geometry: Geometry) -> int:
    return -(-geometry.width // _V210_ROW_PIXELS) * _V210_ROW_BYTES * geometry.height


def _packed(chroma: str, order: str) -> Packing:
    return Packing(chroma, _groups_bytes, partial(_interleaved, order))


PACKINGS = {
    "400": Packing("420", lambda geometry: geometry.plane_bytes(0), _grey, False),
    **dict.fromkeys(("nv12", "p010", "p016"), Packing("420", _planes_bytes, _semi_planar)),
    **dict.fromkeys(("nv16", "p210", "p216"), Packing("422", _planes_bytes, _semi_planar)),
    **dict.fromkeys(("nv24", "p410", "p416"), Packing("444", _planes_bytes, _semi_planar)),
    **dict.fromkeys(("yuyv422", "y210", "y212"), _packed("422", "YUYV")),
    "uyvy422": _packed("422", "UYVY"),
    "xv36": _packed("444", "UYVX"),
    "vuyx": _packed("444", "VUYX"),
    "ayuv": _packed("444", "AYUV"),
    "v210": Packing("422", _v210_bytes, partial(_three_to_a_word, "UYVY"), False),
    "xv30": Packing(
        "444", lambda geometry: 2 * geometry.plane_bytes(0), partial(_three_to_a_word, "UYV"), False
    ),
    "yuv444p16msb": Packing("444", _planes_bytes, _planar),
}
