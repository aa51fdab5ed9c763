"""Comparing a kernel with the code that it stands in for, before it is trusted."""

from collections.abc import Iterator
from contextlib import closing
from functools import cache

import numpy as np

from vmaf_host_kernels.library import Library
from vmaf_host_kernels.run import NativeRun
from vmaf_host_kernels.xpsnr import XpsnrRun
from vmaf_host_media.api import ArrayVideo, Frame, Geometry, VideoInfo
from vmaf_host_scoring.api import Column, Extraction, Feature, Format, Metric, Run, libvmaf_columns

_FEATURES = (
    Feature("vif"),
    Feature("vif", {"vif_enhn_gain_limit": "1"}),
    Feature("adm"),
    Feature("adm", {"adm_enhn_gain_limit": "1"}),
    Feature("motion"),
    Feature("cambi", {"window_size": "127"}),
    Feature("psnr"),
    Feature("float_ssim", {"scale": "3"}),
    Feature("float_ms_ssim"),
)
_TOLERANCE, _OF_FLOAT_FEATURES = 1e-9, 1e-6
_WIDTH, _HEIGHT, _FIVE_SCALES_HIGH = 219, 35, 176
_Pairs = list[tuple[Frame, Frame]]


@cache
def disagreement(library: Library, kernels: frozenset[str]) -> str | None:
    """Describe the first column in which some kernels differ from libvmaf, or return None.

    A difference would mean a faulty compiler or processor.
    """
    features = [each for each in _FEATURES if each.name in kernels]
    for format, pairs in _trials(_FIVE_SCALES_HIGH if "float_ms_ssim" in kernels else _HEIGHT):
        ours = _columns(NativeRun(library, [*map(Extraction.of, features)], format, 1, 1), pairs)
        if fault := _difference(ours, libvmaf_columns(features, format, pairs), format):
            return fault
    return None


@cache
def xpsnr_disagreement(library: Library, filter: Metric) -> str | None:
    """Describe the first column in which the XPSNR kernel differs from FFmpeg, or return None."""
    for format, pairs in _trials(_HEIGHT):
        ours = _columns(XpsnrRun(library, format, 1, 1), pairs)
        if fault := _difference(ours, _columns(filter.start(format, 1, 1), pairs), format):
            return fault
    return None


def _columns(run: Run, pairs: _Pairs) -> dict[str, Column]:
    with closing(run):
        for reference, distorted in pairs:
            run.feed(reference, [distorted])
        return run.finish()[0].columns


def _difference(ours: dict[str, Column], expected: dict[str, Column], format: Format) -> str | None:
    for name, column in expected.items():
        gap = np.abs(ours[name] - column).max()
        if not gap <= (_OF_FLOAT_FEATURES if name.startswith("float_") else _TOLERANCE):
            return f"{name} is {gap:.3g} off at {format.geometry.depth} bits"
    return None


def _trials(height: int) -> Iterator[tuple[Format, _Pairs]]:
    for depth in (8, 10):
        geometry = Geometry(_WIDTH, height, "420", depth)
        yield Format(geometry), list(_pairs(geometry))


def _pairs(geometry: Geometry) -> Iterator[tuple[Frame, Frame]]:
    """Return pairs of a banded ramp, whose busy half has more contrast and noise in the encode."""

    def samples(number: int, plane: int) -> np.ndarray:
        rows, columns = np.indices(geometry.shape(plane))
        frame, is_distorted = divmod(number, 2)
        contrast = 49 if is_distorted else 40
        detail = np.sin((columns + frame) ** 2 / 90) * np.cos(rows**2 / 40) * contrast
        if is_distorted:
            detail += 4 * np.sin(rows * columns)
        levels = np.rint(60 + (columns + rows) // 9 + detail * (columns > columns.max() // 2))
        return np.array(levels * 2 ** (geometry.depth - 8), geometry.dtype)

    info = VideoInfo(geometry=geometry, pix_fmt=geometry.pix_fmt, codec="raw", frame_count=4)
    frames = ArrayVideo("the check", info, samples).frames()
    return zip(frames, frames, strict=True)
