"""XPSNR, from FFmpeg's filter."""

import math

import attrs
import av
import numpy as np

from vmaf_host import ToolError
from vmaf_host_media.api import Frame, Geometry
from vmaf_host_scoring.metrics.protocol import (
    Columns,
    Format,
    FrameTable,
    Metric,
    MetricSpec,
    Provenance,
    Run,
    SeparateRuns,
)
from vmaf_host_scoring.metrics.scales import DECIBELS

_NAMES = ("xpsnr_y", "xpsnr_u", "xpsnr_v")
_MOST_HD_PIXELS = 2048 * 1152
_MOST_DEPTH = 14
"""The filter keeps samples in signed 16-bit numbers, which the brightest of 16 bits overflow."""


class Xpsnr(Metric):
    """PSNR weighted by how much detail and motion hide the error."""

    spec = MetricSpec(
        name="xpsnr",
        columns={name: attrs.evolve(DECIBELS, label=name) for name in _NAMES},
        identity=av.ffmpeg_version_info,
        neighbours=(2, 0),
    )

    def fit(self, format: Format, encoded: Geometry) -> Metric:
        width, height = format.geometry.width, format.geometry.height
        if width * height > _MOST_HD_PIXELS and (width % 2 or height % 2):
            raise ToolError(
                "odd_frame_size",
                f"xpsnr takes large frames in squares of 2x2, and these are {width}x{height}",
                "Leave out xpsnr, or cut both videos to an even size.",
            )
        return super().fit(format, encoded)

    def start(self, format: Format, encodes: int, threads: int) -> Run:
        return SeparateRuns(lambda _: _XpsnrGraph(format), encodes, threads)

    def aggregate(self, columns: Columns) -> dict[str, float]:
        """Return FFmpeg's figures for a whole video, which average the root of the error."""
        errors = {name: float(np.mean(10 ** (-columns[name] / 20))) for name in _NAMES}
        return {name: -20 * math.log10(e) if e else math.inf for name, e in errors.items()}

    def provenance(self) -> Provenance:
        return Provenance(engine="ffmpeg", version=av.ffmpeg_version_info)


class _XpsnrGraph:
    """One filter graph, for one encode."""

    def __init__(self, format: Format) -> None:
        geometry = format.geometry
        self._spare_bits = max(0, geometry.depth - _MOST_DEPTH)
        pix_fmt = geometry.pix_fmt.replace("16", str(_MOST_DEPTH))
        # Above 8 bits the filter ignores the padding of the encode's rows. These frames have none.
        self._unpadded = av.VideoCodecContext.create("rawvideo", "r")
        self._unpadded.width, self._unpadded.height = geometry.width, geometry.height
        self._unpadded.pix_fmt = pix_fmt
        self._values: list[list[float]] = []
        self._graph = av.filter.Graph()
        self._graph.threads = 1
        source = (
            f"video_size={geometry.size}:pix_fmt={pix_fmt}:time_base={1 / format.rate}"
            f":frame_rate={format.rate}:pixel_aspect=1"
        )
        # Unlike FFmpeg's other metrics, this filter takes the reference first.
        self._inputs = [self._graph.add("buffer", source) for _ in range(2)]
        metric, self._sink = self._graph.add("xpsnr"), self._graph.add("buffersink")
        for index, each in enumerate(self._inputs):
            each.link_to(metric, 0, index)
        metric.link_to(self._sink)
        self._graph.configure()

    def feed(self, reference: Frame, distorted: Frame) -> None:
        for source, frame in zip(self._inputs, (reference, distorted), strict=True):
            # A copy also has no colour tags, which would make FFmpeg convert one side.
            samples = np.concatenate([frame.plane(n) for n in range(3)], axis=None)
            (picture,) = self._unpadded.decode(av.Packet((samples >> self._spare_bits).tobytes()))
            picture.pts = len(self._values)
            source.push(picture)
        found = self._sink.pull().metadata
        self._values.append([float(found[f"lavfi.xpsnr.xpsnr.{plane}"]) for plane in "yuv"])

    def finish(self) -> FrameTable:
        return FrameTable(dict(zip(_NAMES, np.array(self._values).T, strict=True)))

    def close(self) -> None:
        self._values.clear()
