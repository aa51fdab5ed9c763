"""Comparing the kernels with libvmaf's scalar code, before they are trusted."""

from collections.abc import Iterator
from contextlib import closing
from functools import cache

import numpy as np

from vmaf_host_kernels.library import Library
from vmaf_host_kernels.run import NativeRun
from vmaf_host_media.api import ArrayVideo, Frame, Geometry, VideoInfo
from vmaf_host_scoring.api import Extraction, Feature, Format, libvmaf_columns

TOLERANCE = 1e-9
_FEATURES = (
    Feature("vif"),
    Feature("vif", {"vif_enhn_gain_limit": "1"}),
    Feature("adm"),
    Feature("adm", {"adm_enhn_gain_limit": "1"}),
    Feature("motion"),
    Feature("cambi", {"window_size": "127"}),
)
_WIDTH, _HEIGHT = 219, 35


@cache
def disagreement(library: Library) -> str | None:
    """Describe the first column in which a library differs from libvmaf, or return None.

    A difference would mean a faulty compiler or processor.
    """
    for depth in (8, 10):
        format = Format(Geometry(_WIDTH, _HEIGHT, "420", depth))
        pairs = list(_pairs(format.geometry))
        with closing(NativeRun(library, [*map(Extraction.of, _FEATURES)], format, 1, 1)) as run:
            for reference, distorted in pairs:
                run.feed(reference, [distorted])
            ours = run.finish()[0].columns
        for name, expected in libvmaf_columns(_FEATURES, format, pairs).items():
            if not (gap := np.abs(ours[name] - expected).max()) <= TOLERANCE:
                return f"{name} is {gap:.3g} off at {depth} bits"
    return None


def _pairs(geometry: Geometry) -> Iterator[tuple[Frame, Frame]]:
    """Return pairs of a banded ramp, whose busy half has more contrast and noise in the encode."""
    rows, columns = np.mgrid[:_HEIGHT, :_WIDTH]

    def luma(number: int, plane: int) -> np.ndarray:
        frame, is_distorted = divmod(number, 2)
        contrast = 49 if is_distorted else 40
        detail = np.sin((columns + frame) ** 2 / 90) * np.cos(rows**2 / 40) * contrast
        if is_distorted:
            detail += 4 * np.sin(rows * columns)
        levels = np.rint(60 + (columns + rows) // 9 + detail * (columns > _WIDTH // 2))
        return np.array(levels * 2 ** (geometry.depth - 8), geometry.dtype)

    info = VideoInfo(geometry=geometry, pix_fmt=geometry.pix_fmt, codec="raw", frame_count=4)
    frames = ArrayVideo("the check", info, luma).frames()
    return zip(frames, frames, strict=True)
