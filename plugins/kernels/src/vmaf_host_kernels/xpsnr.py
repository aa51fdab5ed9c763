"""XPSNR, with the digits of FFmpeg's filter."""

import math
from collections.abc import Sequence
from functools import partial

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_kernels.kernel import Call, Kernels
from vmaf_host_kernels.workers import Workers, planes_of
from vmaf_host_media.api import Frame, Geometry, Plane
from vmaf_host_scoring.api import Format, FrameTable

_COLUMNS = "xpsnr_y", "xpsnr_u", "xpsnr_v"
_COMPONENTS = range(3)
_UHD_PIXELS, _MOST_HD_PIXELS, _MOST_SMOOTHED_PIXELS = 3840 * 2160, 2048 * 1152, 640 * 480
_HIGH_FRAME_RATE = 32
_LEAST_SIDE, _LEAST_BLOCK, _MOST_DEPTH = 33, 4, 12


def covers(geometry: Geometry) -> bool:
    """Return whether the kernel gives the filter's digits for frames of this kind."""
    is_whole = not any(side % _cell_side(geometry) for side in geometry.shape(0))
    is_large_enough = (
        min(geometry.shape(0)) >= _LEAST_SIDE and _block_side(geometry) >= _LEAST_BLOCK
    )
    return is_whole and is_large_enough and geometry.depth <= _MOST_DEPTH


@attrs.define
class _Encode:
    """What one encode has been fed."""

    earlier: tuple[Plane, ...] = ()
    """These are the reference's last luma planes, the latest first."""
    errors: list[NDArray[np.float64]] = attrs.Factory(list)


class XpsnrRun:
    """A run of the kernel in c/xpsnr.c. Encodes with the same past share the blocks' weights."""

    def __init__(self, library: Kernels, format: Format, encodes: int, threads: int) -> None:
        self._geometry = geometry = format.geometry
        self._order = 1 if format.rate < _HIGH_FRAME_RATE else 2
        is_smoothed = geometry.width * geometry.height <= _MOST_SMOOTHED_PIXELS
        sides = _block_side(geometry), _cell_side(geometry)
        self._options = *sides, self._order, is_smoothed, *geometry.chroma_shift
        self._encodes = [_Encode() for _ in range(encodes)]
        self._workers = Workers(library, geometry, encodes, threads)

    def feed(self, reference: Frame | None, distorted: Sequence[Frame | None]) -> None:
        assert reference
        own = planes_of(reference, _COMPONENTS, self._geometry)
        groups: dict[tuple[int, ...], tuple[list[Plane], list[_Encode]]] = {}
        for encode, frame in zip(self._encodes, distorted, strict=True):
            if frame:
                past = tuple(map(id, encode.earlier))
                planes, takers = groups.setdefault(past, ([*own, *encode.earlier], []))
                planes += planes_of(frame, _COMPONENTS, self._geometry)
                takers.append(encode)
                encode.earlier = (own[0], *encode.earlier)[: self._order]
        for past, (planes, takers) in groups.items():
            measure = partial(self._measure, planes, len(past), len(takers))
            self._workers.submit(measure, partial(_keep, takers))

    def finish(self) -> list[FrameTable]:
        self._workers.finish()
        return [self._table(each) if each.errors else FrameTable({}) for each in self._encodes]

    def close(self) -> None:
        self._workers.close()

    def _measure(
        self, planes: list[Plane], earlier: int, encodes: int, call: Call
    ) -> NDArray[np.float64]:
        errors = np.zeros((encodes, len(_COMPONENTS)))
        call("xpsnr", planes, np.array([*self._options, earlier], np.int32), errors)
        return errors

    def _table(self, encode: _Encode) -> FrameTable:
        geometry = self._geometry
        usual_activity = math.sqrt(
            2 ** (2 * geometry.depth - 5) / math.sqrt(_share_of_uhd(geometry))
        )
        roots = np.sqrt(np.floor(np.array(encode.errors) * usual_activity + 0.5))
        peaks = [math.prod(geometry.shape(n)) * (2**geometry.depth - 1) ** 2 for n in _COMPONENTS]
        with np.errstate(divide="ignore"):
            decibels = 10 * np.log10(np.array(peaks, float) / (roots * roots))
        # The filter prints a float with six decimals.
        printed = np.char.mod("%f", decibels.astype(np.float32)).astype(float)
        return FrameTable(dict(zip(_COLUMNS, printed.T, strict=True)))


def _keep(takers: list[_Encode], errors: NDArray[np.float64]) -> None:
    for encode, row in zip(takers, errors, strict=True):
        encode.errors.append(row)


def _share_of_uhd(geometry: Geometry) -> float:
    return geometry.width * geometry.height / _UHD_PIXELS


def _block_side(geometry: Geometry) -> int:
    return 4 * int(32 * math.sqrt(_share_of_uhd(geometry)) + 0.5)


def _cell_side(geometry: Geometry) -> int:
    return 2 if geometry.width * geometry.height > _MOST_HD_PIXELS else 1
