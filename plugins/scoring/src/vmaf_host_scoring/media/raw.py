"""Headerless planar YUV."""

import os
import threading
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from vmaf_host import ToolError, open_regular
from vmaf_host_scoring.media.geometry import Geometry
from vmaf_host_scoring.media.guess import geometry_hint, looks_like_16_bit_words
from vmaf_host_scoring.media.identity import changed_while_read
from vmaf_host_scoring.media.video import Frames, Plane, Times, VideoInfo, plane_of


class RawVideo:
    def __init__(self, path: Path, geometry: Geometry, rate: Fraction | None = None) -> None:
        self.name = str(path)
        self.path = path
        self.faults: list[str] = []
        self._file = open_regular(path)
        self._reading = threading.Lock()
        size = os.fstat(self._file.fileno()).st_size
        self._count, spare = divmod(size, geometry.frame_bytes)
        self.info = VideoInfo(
            geometry=geometry,
            pix_fmt=geometry.pix_fmt,
            codec="raw",
            rate=rate,
            frame_count=self._count,
        )
        try:
            if spare:
                raise self._misfit(
                    f"its {size} bytes are {size / geometry.frame_bytes:.3f} frames "
                    f"of {geometry.frame_bytes} bytes"
                )
            if geometry.depth == 8 and looks_like_16_bit_words(self.read(self._count // 2, 0)):
                raise self._misfit("its samples are two bytes wide")
        except BaseException:
            self.close()
            raise

    def frames(self, first: int = 0) -> Frames:
        return self.pick(range(first, self._count))

    def pick(self, indices: Sequence[int]) -> Frames:
        for index in indices:
            yield _RawFrame(self, index, index * self.info.frame_seconds)

    def times(self) -> Times:
        return np.arange(self._count, dtype=np.float64) * self.info.frame_seconds

    def read(self, index: int, plane: int) -> Plane:
        geometry = self.info.geometry
        samples = np.empty(geometry.shape(plane), geometry.dtype)
        with self._reading:
            self._file.seek(
                index * geometry.frame_bytes + sum(map(geometry.plane_bytes, range(plane)))
            )
            got = self._file.readinto(samples.data)
        if got != samples.nbytes:
            raise changed_while_read(self.name)
        if 8 < geometry.depth < 16 and (peak := int(samples.max())) >> geometry.depth:
            raise self._misfit(f"frame {index} holds the sample value {peak}")
        return samples

    def can_seek(self) -> bool:
        return True

    def bitrate_kbps(self, frames: range | None = None) -> None:
        return None

    def close(self) -> None:
        self._file.close()

    def _misfit(self, reason: str) -> ToolError:
        geometry = self.info.geometry
        return ToolError(
            "geometry_mismatch",
            f"{self.name} is not raw {geometry}: {reason}",
            geometry_hint(self.path, geometry),
        )


class _RawFrame:
    """Reads a plane when it is first wanted: most models never look at chroma."""

    def __init__(self, video: RawVideo, index: int, time: float) -> None:
        self.time = time
        self._video = video
        self._index = index
        self._planes: dict[int, Plane] = {}

    def plane(self, index: int) -> Plane:
        if index not in self._planes:
            self._planes[index] = self._video.read(self._index, index)
        return self._planes[index]

    def as_av(self) -> av.VideoFrame:
        geometry = self._video.info.geometry
        picture = av.VideoFrame(geometry.width, geometry.height, geometry.pix_fmt)
        for index in range(3):
            plane_of(picture, index)[:] = self.plane(index)
        return picture
