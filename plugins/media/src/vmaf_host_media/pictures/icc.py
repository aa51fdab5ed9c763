"""ICC profiles of the usual kind: three curves and three primaries, or one curve for grey."""

import struct

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host import ToolError

Floats = NDArray[np.float64]

_SRGB_IN_D50 = (
    (0.436066, 0.385147, 0.143066), (0.222488, 0.716873, 0.060608), (0.013916, 0.097076, 0.714096),
)  # fmt: skip
_PARAMETERS = (1, 3, 4, 5, 7)


@attrs.frozen
class Profile:
    """A picture's embedded profile."""

    data: bytes = attrs.field(repr=False)

    def read(self, signal: Floats) -> tuple[Floats, Floats]:
        """Return a signal's light in each of three channels, and the matrix to sRGB's primaries."""
        try:
            (count,) = struct.unpack_from(">I", self.data, 128)
            entries = struct.iter_unpack(">4sII", self.data[132 : 132 + 12 * min(count, 200)])
            tags = {name: self.data[start : start + size] for name, start, size in entries}
            if b"kTRC" in tags:
                return np.array([_curve(tags[b"kTRC"], signal)] * 3), np.eye(3)
            curves = np.array([_curve(tags[c + b"TRC"], signal) for c in (b"r", b"g", b"b")])
            primaries = [_numbers(tags[c + b"XYZ"], 8, 3) for c in (b"r", b"g", b"b")]
            if not np.isfinite(curves).all():
                raise ValueError
            return curves, np.linalg.inv(_SRGB_IN_D50) @ np.transpose(primaries)
        except (LookupError, ValueError, ArithmeticError, struct.error):
            raise ToolError(
                "unsupported_colour",
                "A picture's ICC profile is damaged, or has tables instead of primaries and curves",
                "Convert the picture to sRGB or Display P3 first.",
            ) from None


def _numbers(tag: bytes, start: int, count: int) -> list[float]:
    return [each / 65536 for each in struct.unpack_from(f">{count}i", tag, start)]


def _curve(tag: bytes, signal: Floats) -> Floats:
    if tag.startswith(b"curv"):
        points = np.frombuffer(tag, ">u2", int.from_bytes(tag[8:12]), 12)
        if len(points) > 1:
            return np.asarray(np.interp(signal, np.linspace(0, 1, len(points)), points / 65535))
        return np.asarray(signal ** (int(points[0]) / 256 if len(points) else 1))
    kind = int.from_bytes(tag[8:10])
    given = _numbers(tag, 12, _PARAMETERS[kind])
    gamma, a, b, c, d, e, f = given + [1.0, 1, 0, 0, 0, 0, 0][len(given) :]
    with np.errstate(all="ignore"):
        power = (a * signal + b).clip(0) ** gamma
    return power + c if kind < 3 else np.where(signal >= d, power + e, c * signal + f)
