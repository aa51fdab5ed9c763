"""What colour tags mean: their names, and the arithmetic that goes from one to another."""

from functools import cache

import attrs
import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]

# By their codes in ITU-T H.273. Codes that mean the same have one name.
MATRICES = {
    1: "bt709", 4: "fcc", 5: "bt601", 6: "bt601", 7: "smpte240m", 8: "ycgco", 9: "bt2020",
    10: "bt2020c", 11: "smpte2085", 12: "chroma-derived-nc", 13: "chroma-derived-c", 14: "ictcp",
    15: "ipt-c2", 16: "ycgco-re", 17: "ycgco-ro",
}  # fmt: skip
PRIMARIES = {
    1: "bt709", 4: "bt470m", 5: "bt470bg", 6: "smpte170m", 7: "smpte170m", 8: "film", 9: "bt2020",
    10: "xyz", 11: "dci-p3", 12: "p3", 22: "ebu3213",
}  # fmt: skip
CURVES = dict.fromkeys((1, 6, 7, 11, 12, 14, 15), "bt709") | {
    4: "gamma22", 5: "gamma28", 8: "linear", 9: "log100", 10: "log316", 13: "srgb", 16: "pq",
    17: "smpte428", 18: "hlg",
}  # fmt: skip
HDR_CURVES = ("pq", "hlg")
WHITE, HLG_PEAK = 203, 1000
"""BT.2408 puts SDR's white, and the peak of the display for HLG, at these levels in cd/m2."""

# The weights of red and blue in luma.
_WEIGHTS = {
    "bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593),
    "smpte240m": (0.212, 0.087), "fcc": (0.30, 0.11),
}  # fmt: skip
_YCGCO = ((0.25, 0.5, 0.25), (-0.25, 0.5, -0.25), (0.5, 0, -0.5))
# The x and y of red, green, blue and white.
_D65, _C, _P3 = (0.3127, 0.329), (0.31, 0.316), (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
_GAMUTS = {
    "bt709": (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, *_D65),
    "bt470m": (0.67, 0.33, 0.21, 0.71, 0.14, 0.08, *_C),
    "bt470bg": (0.64, 0.33, 0.29, 0.6, 0.15, 0.06, *_D65),
    "smpte170m": (0.63, 0.34, 0.31, 0.595, 0.155, 0.07, *_D65),
    "film": (0.681, 0.319, 0.243, 0.692, 0.145, 0.049, *_C),
    "bt2020": (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, *_D65),
    "dci-p3": (*_P3, 0.314, 0.351),
    "p3": (*_P3, *_D65),
    "ebu3213": (0.63, 0.34, 0.295, 0.605, 0.155, 0.077, *_D65),
}
_BRADFORD = ((0.8951, 0.2664, -0.1614), (-0.7502, 1.7135, 0.0367), (0.0389, -0.0685, 1.0296))
# As displays show them: BT.1886 for the video curves.
_GAMMAS = {"bt709": 2.4, "gamma22": 2.2, "gamma28": 2.8, "linear": 1.0}
_M1, _M2, _C1, _C2, _C3 = 1305 / 8192, 2523 / 32, 107 / 128, 2413 / 128, 2392 / 128


@attrs.frozen
class Colour:
    """The colour tags by which YUV samples are read, with nothing left unstated."""

    full_range: bool = False
    matrix: str = "bt709"
    primaries: str = "bt709"
    transfer: str = "bt709"

    def has_light_of(self, other: "Colour") -> bool:
        return (self.primaries, self.transfer) == (other.primaries, other.transfer)

    def on_screen(self) -> "Colour":
        """Return this colour in the light that an untagged image is shown in. HDR is kept."""
        curve = self.transfer if self.transfer in ("srgb", "gamma22") else "bt709"
        shown = attrs.evolve(self, primaries="bt709", transfer=curve)
        return self if self.transfer in HDR_CURVES or unconvertible_tag(self, shown) else shown


def usual_matrix(width: int, height: int) -> str:
    """Return the matrix that players assume for a file that states none."""
    return "bt709" if width >= 1280 or height > 576 else "bt601"


def unconvertible_tag(source: Colour, target: Colour) -> str | None:
    """Name the tag that keeps one colour from being converted to another, or return None."""
    if source.matrix == target.matrix and source.has_light_of(target):
        return None
    for each in (source, target):
        if each.matrix not in (*_WEIGHTS, "ycgco"):
            return f"the {each.matrix} matrix"
        if source.primaries != target.primaries and each.primaries not in _GAMUTS:
            return f"{each.primaries} primaries"
        if not (source.has_light_of(target) or each.transfer in (*_GAMMAS, "srgb", "pq")):
            return f"the {each.transfer} transfer"
    return None


def converted(yuv: Samples, depth: int, source: Colour, target: Colour) -> Samples:
    """Convert code values to another colour, without clipping or rounding.

    Y, U and V lie along the first axis.
    """
    if source.matrix == target.matrix and source.has_light_of(target):
        source, target = (Colour(each.full_range) for each in (source, target))
    rgb = to_rgb(yuv, depth, source)
    if not source.has_light_of(target):
        light = _times(
            gamut_map(source.primaries, target.primaries), light_of(rgb, source.transfer)
        )
        rgb = signal_of(light, target.transfer)
    scales, offsets = levels(depth, target.full_range)
    return (_times(scales[:, None] * from_rgb(target.matrix), rgb).T + offsets).T


def to_rgb(yuv: Samples, depth: int, colour: Colour) -> Samples:
    """Convert YUV code values to RGB from 0 to 1.

    A matrix that is not linear is read as BT.2020's, which is near enough to look at.
    """
    scales, offsets = levels(depth, colour.full_range)
    return _times(np.linalg.inv(from_rgb(colour.matrix)) / scales, (yuv.T - offsets).T)


def rgb_matrix(depth: int, colour: Colour) -> NDArray[np.float64]:
    """Return the matrix that turns the vector (Y, U, V, 1) into RGB from 0 to 1."""
    scales, offsets = levels(depth, colour.full_range)
    matrix = np.linalg.inv(from_rgb(colour.matrix)) / scales
    return np.column_stack([matrix, -matrix @ offsets])


def hlg_scene_light(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, bright)


def _times(matrix: NDArray[np.floating], samples: Samples) -> Samples:
    return np.asarray(np.einsum("ij,j...->i...", matrix.astype(np.float32), samples))


def levels(depth: int, full_range: bool) -> tuple[Samples, Samples]:
    """Return the span and the zero of the code values of Y, U and V."""
    unit = 1 << depth - 8
    scales = [256 * unit - 1] * 3 if full_range else [219 * unit, 224 * unit, 224 * unit]
    offsets = [0 if full_range else 16 * unit, 128 * unit, 128 * unit]
    return np.array(scales, np.float32), np.array(offsets, np.float32)


@cache
def from_rgb(matrix: str) -> NDArray[np.float64]:
    if matrix == "ycgco":
        return np.array(_YCGCO)
    red, blue = _WEIGHTS.get(matrix, _WEIGHTS["bt2020"])
    luma = np.array([red, 1 - red - blue, blue])
    return np.array([luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)])


@cache
def gamut_map(source: str, target: str) -> NDArray[np.float64]:
    def to_cones(name: str) -> NDArray[np.float64]:
        """Return a gamut's matrix to cone responses, scaled so that white stays white."""
        x, y = np.reshape(_GAMUTS[name], (4, 2)).T
        cones = np.array(_BRADFORD) @ np.array([x / y, np.ones(4), (1 - x - y) / y])
        return np.asarray(cones[:, :3] * np.linalg.solve(cones[:, :3], cones[:, 3]) / cones[:, 3:])

    return np.eye(3) if source == target else np.linalg.inv(to_cones(target)) @ to_cones(source)


def light_of(signal: Samples, curve: str) -> Samples:
    """Return a signal's linear light, mirrored below zero so that out-of-gamut colours survive."""
    size = np.abs(signal)
    if curve == "srgb":
        size = np.where(size < 0.04045, size / 12.92, ((size + 0.055) / 1.055) ** 2.4)
    elif curve == "pq":
        root = size.clip(max=1) ** (1 / _M2)
        size = ((root - _C1).clip(0) / (_C2 - _C3 * root)) ** (1 / _M1)
    else:
        size **= _GAMMAS[curve]
    return np.asarray(np.copysign(size, signal))


def signal_of(light: Samples, curve: str) -> Samples:
    size = np.abs(light)
    if curve == "srgb":
        size = np.where(size < 0.0031308, size * 12.92, 1.055 * size ** (1 / 2.4) - 0.055)
    elif curve == "pq":
        size = ((_C1 + _C2 * size**_M1) / (1 + _C3 * size**_M1)) ** _M2
    else:
        size **= 1 / _GAMMAS[curve]
    return np.asarray(np.copysign(size, light))
