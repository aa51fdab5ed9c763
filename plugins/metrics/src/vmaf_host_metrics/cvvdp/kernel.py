"""Calling the ColorVideoVDP kernel. c/cvvdp.c has the other side."""

import ctypes
import threading
from collections.abc import Sequence

import numpy as np

from vmaf_host_media.api import Plane
from vmaf_host_metrics.cvvdp import vision
from vmaf_host_metrics.cvvdp.displays import Display, shown_on
from vmaf_host_metrics.library import PICTURE, KernelFunction, KernelPicture
from vmaf_host_scoring.api import Format

Pair = Sequence[Sequence[Plane]]
"""A pair has the reference's three planes, and then the encode's."""

_POINTERS = "pictures", "scored", "filters", "sensitivities", "scratch", "sums", "bases"
_DISPLAY = np.dtype([("to_opponent", "f4", (3, 4)), ("system_gamma", "f4")])
_VIEWING = np.dtype(
    [*((name, np.intp) for name in _POINTERS), ("sizes", "i4", 6), ("displays", _DISPLAY, 2)],
    align=True,
)
_OCTAVES, _STEPS = np.arange(-7, 14), 128
_LUMINANCES = np.outer(2.0**_OCTAVES, 1 + (np.arange(_STEPS) + 0.5) / _STEPS).ravel()
"""The kernel looks up a sensitivity for the nearest of these."""
_OF_A_STILL = np.array([[1], [1], [1], [0]], np.float32)


class CvvdpKernel:
    """A scorer of frames of one format on one display, which any thread may call."""

    def __init__(self, library: ctypes.CDLL, display: Display, format: Format) -> None:
        self._library, self._local = library, threading.local()
        self._size = height, width = format.geometry.shape(0)
        self._sides = [shown_on(display, each) for each in format.lights()]
        self._filters = vision.temporal_filters(float(format.rate)).astype(np.float32, order="C")
        self.taps = self._filters.shape[1]
        frequencies = vision.band_frequencies(min(width, height), display.pixels_a_degree)
        tables = [vision.band_sensitivities(each, _LUMINANCES) for each in frequencies]
        self._sensitivities = np.array(tables, np.float32)
        levels = range(len(frequencies) + 1)
        self._pixels = np.array([-(-height >> n) * -(-width >> n) for n in levels])

    def __call__(
        self, pairs: Sequence[Pair], scored: Sequence[int], *, is_still: bool = False
    ) -> list[float]:
        """Return the scores of some of a run of frames. The first stands for any before it."""
        if not hasattr(self._local, "function"):
            self._local.function = KernelFunction(self._library, "cvvdp")
        kept_alive: list[object] = []
        described = [
            KernelPicture(planes, side.light).described(
                self._size, side.curves, np.eye(3), kept_alive
            )
            for pair in pairs
            for planes, side in zip(pair, self._sides, strict=True)
        ]
        filters, bands = _OF_A_STILL if is_still else self._filters, len(self._sensitivities)
        sums = np.zeros((len(scored), bands, vision.CHANNELS))
        bases = np.zeros((len(scored), 2, vision.CHANNELS, self._pixels[-1]), np.float32)
        arrays = {
            "pictures": np.array(described, PICTURE),
            "scored": np.array(scored, np.int32),
            "filters": filters,
            "sensitivities": self._sensitivities,
            "sums": sums,
            "bases": bases,
        }
        job = np.zeros((), _VIEWING)
        for name, array in arrays.items():
            job[name] = array.ctypes.data
        job["sizes"] = *self._size[::-1], bands, filters.shape[1], len(pairs), len(scored)
        job["displays"] = [(each.to_opponent, each.system_gamma) for each in self._sides]
        self._local.function(job)
        frames = zip(sums / self._pixels[:-1, None], bases.astype(float), strict=True)
        return [vision.jod_of(*each, is_still=is_still) for each in frames]
