"""The dispatches that make each kernel's sums. wgsl/common.wgsl has the other side of `Shape`."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import attrs

from vmaf_host_media.api import Geometry

SCALES = 4
_VIF_TILE, _COARSE_TILE, _ADM_ROWS = (32, 16), (32, 8), 2
_VIF_SUMS, _ADM_SUMS = 4, 9
_MOTION_SCALE = 2  # whose filter it shares


@attrs.frozen(kw_only=True)
class Shape:
    """The uniform buffer that gives one dispatch its sizes and options."""

    width: int
    height: int
    depth: int
    bytes_log2: int
    weights: tuple[int, ...] = (0, 0, 0, 0)
    gain: tuple[int, ...] = (0, 0, 0, 0)
    """The gain limit is stored as its whole part, and then its fraction in 32-bit pieces."""
    border: tuple[int, int] = (0, 0)
    sums_at: int = 0
    """The dispatch writes its sums at this offset, in 64-bit words."""

    def words(self) -> list[int]:
        head = self.width, self.height, self.depth, self.bytes_log2
        return [*head, *self.weights, *self.gain, *self.border, self.sums_at, 0]


@attrs.frozen(kw_only=True)
class Pass:
    """One dispatch. It reads the pictures of `level`, where 0 is the frames themselves."""

    shader: str
    scale: int
    level: int
    shape: Shape
    workgroups: tuple[int, int]


def passes_of(kernel: str, geometry: Geometry, option: Any, sums_at: int) -> Iterator[Pass]:
    """Yield a kernel's dispatches for one pair of pictures, under one row of its options."""
    shape = Shape(
        width=geometry.width,
        height=geometry.height,
        depth=geometry.depth,
        bytes_log2=int(geometry.depth > 8),
        sums_at=sums_at,
    )
    if kernel == "motion":
        rows = 1, geometry.height
        yield Pass(shader="motion.main", scale=_MOTION_SCALE, level=0, shape=shape, workgroups=rows)
    elif kernel == "vif":
        yield from _vif(shape, option)
    else:
        yield from _adm(shape, option)


def _vif(shape: Shape, limit: float) -> Iterator[Pass]:
    shape = attrs.evolve(shape, gain=_fixed_point(float(limit) ** 2))
    for scale in range(SCALES):
        tiles = _tiles(shape.width, shape.height, _VIF_TILE)
        yield Pass(shader="vif.main", scale=scale, level=scale, shape=shape, workgroups=tiles)
        shape = _next(shape, shape.width // 2, shape.height // 2, _VIF_SUMS)


def _adm(shape: Shape, options: Any) -> Iterator[Pass]:
    shape = attrs.evolve(shape, gain=_fixed_point(float(options["gain_limit"])))
    for scale in range(SCALES):
        width, height = -(-shape.width // 2), -(-shape.height // 2)
        border = int(width * 0.1 - 0.5), int(height * 0.1 - 0.5)
        own = attrs.evolve(shape, weights=(*options["weights"][scale].tolist(), 0), border=border)
        rows = 1, -(-(height - 2 * border[1]) // _ADM_ROWS)
        yield Pass(shader="adm.compare", scale=scale, level=scale, shape=own, workgroups=rows)
        if scale + 1 < SCALES:
            tiles = _tiles(width, height, _COARSE_TILE)
            yield Pass(shader="adm.coarse", scale=scale, level=scale, shape=own, workgroups=tiles)
        shape = _next(shape, width, height, _ADM_SUMS)


def _next(shape: Shape, width: int, height: int, sums: int) -> Shape:
    sizes = {"width": width, "height": height, "depth": 16, "bytes_log2": 2}
    return attrs.evolve(shape, **sizes, sums_at=shape.sums_at + sums)  # type: ignore[arg-type]


def _tiles(width: int, height: int, tile: tuple[int, int]) -> tuple[int, int]:
    return -(-width // tile[0]), -(-height // tile[1])


def _fixed_point(value: float) -> tuple[int, ...]:
    bits = int(Fraction(value) * 2**64)
    return bits >> 64, bits >> 32 & 0xFFFFFFFF, bits & 0xFFFFFFFF, 0
