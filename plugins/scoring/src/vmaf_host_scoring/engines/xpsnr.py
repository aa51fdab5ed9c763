"""XPSNR, which is FFmpeg's and not libvmaf's, measured beside any engine."""

import math
from fractions import Fraction

import av
import numpy as np

from vmaf_host_scoring.engines.engine import Column, Run, Scores
from vmaf_host_scoring.media.geometry import Geometry
from vmaf_host_scoring.media.video import Frame, plane_of

NAMES = ("xpsnr_y", "xpsnr_u", "xpsnr_v")


class WithXpsnr:
    def __init__(self, run: Run, geometry: Geometry, rate: Fraction) -> None:
        self._run = run
        self._geometry = geometry
        self._values: list[list[float]] = []
        self._fed = 0
        self._graph = av.filter.Graph()
        self._graph.threads = 1
        source = (
            f"video_size={geometry.size}:pix_fmt={geometry.pix_fmt}:time_base={1 / rate}"
            f":frame_rate={rate}:pixel_aspect=1"
        )
        # Unlike FFmpeg's other metrics, this filter takes the reference first.
        self._inputs = [self._graph.add("buffer", source) for _ in range(2)]
        metric, self._sink = self._graph.add("xpsnr"), self._graph.add("buffersink")
        for index, each in enumerate(self._inputs):
            each.link_to(metric, 0, index)
        metric.link_to(self._sink)
        self._graph.configure()

    def feed(self, reference: Frame, distorted: Frame) -> None:
        self._run.feed(reference, distorted)
        for source, frame in zip(self._inputs, (reference, distorted), strict=True):
            # A copy, without the colour tags that would make FFmpeg convert one side.
            picture = av.VideoFrame(
                self._geometry.width, self._geometry.height, self._geometry.pix_fmt
            )
            for plane in range(3):
                plane_of(picture, plane)[:] = frame.plane(plane)
            picture.pts = self._fed
            source.push(picture)
        self._fed += 1
        found = self._sink.pull().metadata
        self._values.append([float(found[f"lavfi.xpsnr.xpsnr.{plane}"]) for plane in "yuv"])

    def finish(self) -> Scores:
        scores = self._run.finish()
        columns = dict(zip(NAMES, np.array(self._values).T, strict=True))
        return Scores(scores.columns | columns, scores.aggregates)

    def close(self) -> None:
        self._run.close()


def average(decibels: Column) -> float:
    """The figure that FFmpeg prints for a whole video: it averages the root of the error."""
    error = float(np.mean(10 ** (-decibels / 20)))
    return -20 * math.log10(error) if error else math.inf
