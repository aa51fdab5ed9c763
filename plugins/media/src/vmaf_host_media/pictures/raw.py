"""Headerless planar YUV."""

import os
import threading
from fractions import Fraction
from pathlib import Path

import numpy as np

from vmaf_host import ToolError, open_regular
from vmaf_host_media.geometry import Geometry
from vmaf_host_media.identity import changed_while_read
from vmaf_host_media.pictures.arrays import ArrayVideo
from vmaf_host_media.pictures.guess import geometry_hint, looks_like_16_bit_words
from vmaf_host_media.pictures.video import Plane, VideoInfo


class RawVideo(ArrayVideo):
    """A headerless video file, which holds its planes one after another."""

    def __init__(self, path: Path, geometry: Geometry, rate: Fraction | None = None) -> None:
        self.path = path
        self._file = open_regular(path)
        self._reading = threading.Lock()
        size = os.fstat(self._file.fileno()).st_size
        count, spare = divmod(size, geometry.frame_bytes)
        info = VideoInfo(
            geometry=geometry, pix_fmt=geometry.pix_fmt, codec="raw", rate=rate, frame_count=count
        )
        super().__init__(str(path), info, self.read)
        try:
            if spare:
                raise self._mismatch(
                    f"its {size} bytes are {size / geometry.frame_bytes:.3f} frames "
                    f"of {geometry.frame_bytes} bytes"
                )
            if geometry.depth == 8 and looks_like_16_bit_words(self.read(count // 2, 0)):
                raise self._mismatch("its samples are two bytes wide")
        except BaseException:
            self.close()
            raise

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
            raise self._mismatch(f"frame {index} holds the sample value {peak}")
        return samples

    def close(self) -> None:
        self._file.close()

    def _mismatch(self, reason: str) -> ToolError:
        geometry = self.info.geometry
        return ToolError(
            "geometry_mismatch",
            f"{self.name} is not raw {geometry}: {reason}",
            geometry_hint(self.path, geometry),
        )
