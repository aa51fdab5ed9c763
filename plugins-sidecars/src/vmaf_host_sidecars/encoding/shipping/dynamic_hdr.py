"""Turning FFmpeg's account of a frame's dynamic HDR metadata into what HEVC carries."""

import struct
from collections.abc import Iterator
from fractions import Fraction

from vmaf_host_media.api import Geometry

RPU, DOLBY_METADATA = "DOVI_RPU_BUFFER", "DOVI_METADATA"
HDR10_PLUS, AMBIENT_LIGHT = "DYNAMIC_HDR_PLUS", "AMBIENT_VIEWING_ENVIRONMENT"

_HDR10_PLUS_HEADER = b"\xb5\x00\x3c\x00\x01\x04"
# The layout of libavutil's AVDynamicHDRPlus, in which "i4x" is a rational's numerator.
_WINDOW = struct.Struct(
    "=48x" + "i4x" * 4 + "B3x" + "B3xi4x" * 15 + "i4xB3xi4xi4xB3x" + "i4x" * 15 + "B3xi4x"
)
_WINDOWS_AT, _DISPLAY_AT = 4, 4 + 3 * _WINDOW.size
_MASTERING_FLAG_AT = _DISPLAY_AT + 12 + 25 * 25 * 8
_ACTIVE_AREA_LEVEL = 5
_DOLBY_LEVELS = (
    (1280, 720, 24), (1280, 720, 30), (1920, 1080, 24), (1920, 1080, 30), (1920, 1080, 60),
    (3840, 2160, 24), (3840, 2160, 30), (3840, 2160, 48), (3840, 2160, 60), (3840, 2160, 120),
    (7680, 4320, 30), (7680, 4320, 60), (7680, 4320, 120),
)  # fmt: skip
"""Each level of Dolby Vision, from 1 up, allows this width, and the pixel rate of these numbers."""


def hdr10_plus_message(data: bytes) -> bytes | None:
    """Return the ST 2094-40 message, or None if it uses more of that standard than HDR10+ does."""
    _, version, windows = data[:3]
    luminance, has_peaks = struct.unpack_from("=i4xB", data, _DISPLAY_AT)
    if windows != 1 or has_peaks or data[_MASTERING_FLAG_AT]:
        return None
    fields = [(version, 8), (windows, 2), (luminance, 27), (0, 1), *_window_fields(data)]
    bits = "".join(f"{value:0{width}b}" for value, width in fields)
    size = -(-len(bits) // 8)
    return _HDR10_PLUS_HEADER + int(bits.ljust(8 * size, "0"), 2).to_bytes(size)


def _window_fields(data: bytes) -> Iterator[tuple[int, int]]:
    """Yield the value and the width in bits of each field of the one processing window."""
    values = iter(_WINDOW.unpack_from(data, _WINDOWS_AT))
    yield from ((next(values), 17) for _ in range(4))  # the three maxima and the average
    count, percentiles = next(values), [(next(values), next(values)) for _ in range(15)]
    yield count, 4
    for percentage, level in percentiles[:count]:
        yield from ((percentage, 7), (level, 17))
    yield from ((next(values), 10), (0, 1))  # the share of bright pixels; no mastering peaks
    has_curve, knee_x, knee_y, count = (next(values) for _ in range(4))
    anchors = [next(values) for _ in range(15)]
    yield has_curve, 1
    if has_curve:
        yield from ((knee_x, 12), (knee_y, 12), (count, 4))
        yield from ((anchor, 10) for anchor in anchors[:count])
    has_saturation, weight = values
    yield has_saturation, 1
    if has_saturation:
        yield weight, 6


def ambient_light_message(data: bytes) -> bytes:
    parts = struct.unpack_from("=6i", data)
    lux, x, y = (a / (b or 1) for a, b in zip(parts[::2], parts[1::2], strict=True))
    return struct.pack(">I2H", round(lux * 10_000), round(x * 50_000), round(y * 50_000))


def has_active_area(metadata: bytes) -> bool:
    """Tell whether Dolby Vision metadata marks bars, which it does in pixels of the source."""
    *_, first, size, count = struct.unpack_from("@5Ni", metadata)
    blocks = (struct.unpack_from("=B3x4H", metadata, first + n * size) for n in range(count))
    return any(level == _ACTIVE_AREA_LEVEL and any(bars) for level, *bars in blocks)


def dolby_vision_record(profile: str, geometry: Geometry, rate: Fraction) -> bytes:
    """Return the configuration record of single-layer Dolby Vision, of a profile such as 8.4."""
    number, compatibility = map(int, profile.split("."))
    pixel_rate = geometry.width * geometry.height * rate
    fitting = (
        level
        for level, (width, height, fps) in enumerate(_DOLBY_LEVELS, 1)
        if pixel_rate <= width * height * fps and geometry.width <= width
    )
    has_rpu_and_base_layer = 0b101
    stated = number << 9 | next(fitting, len(_DOLBY_LEVELS)) << 3 | has_rpu_and_base_layer
    return struct.pack(">2BHB19x", 1, 0, stated, compatibility << 4)
