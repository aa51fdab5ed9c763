"""Headerless YUV."""

import os
import threading
from fractions import Fraction
from pathlib import Path

import attrs
import numpy as np

from vmaf_host import ToolError, open_regular
from vmaf_host_media.geometry import DEPTHS, Geometry
from vmaf_host_media.identity import changed_while_read
from vmaf_host_media.pictures.arrays import ArrayVideo
from vmaf_host_media.pictures.guess import (
    doubt_about,
    doubt_about_format,
    geometry_hint,
    looks_like_16_bit_words,
)
from vmaf_host_media.pictures.packing import PACKINGS
from vmaf_host_media.pictures.video import Plane, VideoInfo
from vmaf_host_media.raw_side import RawSide


class RawVideo(ArrayVideo):
    """A headerless video file. An unusual depth is raised to the next usual one, without loss."""

    def __init__(self, path: Path, raw: RawSide) -> None:
        self.path, self._raw = path, raw
        self._packing = packing = PACKINGS.get(raw.pixfmt)
        chroma = packing.chroma if packing else raw.pixfmt
        self._stored = stored = Geometry(raw.width, raw.height, chroma, raw.bitdepth)
        geometry = attrs.evolve(stored, depth=next(n for n in DEPTHS if n >= stored.depth))
        self._frame_bytes = packing.frame_bytes(stored) if packing else stored.frame_bytes
        self._file = open_regular(path)
        self._reading = threading.Lock()
        size = os.fstat(self._file.fileno()).st_size
        count, spare = divmod(size, self._frame_bytes)
        rate = Fraction(raw.fps).limit_denominator(1001) if raw.fps else None
        info = VideoInfo(
            geometry=geometry, pix_fmt=geometry.pix_fmt, codec="raw", rate=rate, frame_count=count
        )
        super().__init__(str(path), info, self.read)
        try:
            if spare:
                raise self._mismatch(
                    f"its {size} bytes are {size / self._frame_bytes:.3f} frames "
                    f"of {self._frame_bytes} bytes"
                )
            if geometry.depth == 8 and looks_like_16_bit_words(self.read(count // 2, 0)):
                raise self._mismatch("its samples are two bytes wide")
        except BaseException:
            self.close()
            raise

    def doubt(self) -> str | None:
        """Say why a geometry that fits the file may still be wrong, and what may be right."""
        middle = [self.read((self.info.frame_count or 0) // 2, plane) for plane in range(3)]
        doubt = None if self._packing else doubt_about(self.path, self._stored)
        doubt = doubt or doubt_about_format(middle, self.info.geometry.depth)
        return doubt and f"{doubt}. {self._hint()}"

    @property
    def stated(self) -> str:
        return f"{self._stored.size} {self._raw.pixfmt} {self._stored.depth}-bit"

    def read(self, index: int, plane: int) -> Plane:
        stored, start = self._stored, index * self._frame_bytes
        if packing := self._packing:
            frame = np.empty(self._frame_bytes, np.uint8)
            self._fill(frame, start)
            samples = np.ascontiguousarray(packing.plane(frame.data, stored, plane))
            if packing.is_in_high_bits and 8 < stored.depth < 16:
                samples = self._from_high_bits(samples, index)
        else:
            samples = np.empty(stored.shape(plane), stored.dtype)
            self._fill(samples, start + sum(map(stored.plane_bytes, range(plane))))
        if 8 < stored.depth < 16 and (peak := int(samples.max())) >> stored.depth:
            raise self._mismatch(f"frame {index} holds the sample value {peak}")
        spare_bits = self.info.geometry.depth - stored.depth
        return samples << spare_bits if spare_bits else samples

    def close(self) -> None:
        self._file.close()

    def _fill(self, samples: Plane, start: int) -> None:
        with self._reading:
            self._file.seek(start)
            got = self._file.readinto(samples.data)
        if got != samples.nbytes:
            raise changed_while_read(self.name)

    def _from_high_bits(self, words: Plane, index: int) -> Plane:
        spare = 16 - self._stored.depth
        # Writers may leave anything in the low bits, but not with every high bit empty as well.
        if not int(words.max()) >> self._stored.depth and (words & (1 << spare) - 1).any():
            raise self._mismatch(f"frame {index} has its samples in the low bits of their words")
        return words >> spare

    def _mismatch(self, reason: str) -> ToolError:
        message = f"{self.name} is not raw {self.stated}: {reason}"
        return ToolError("geometry_mismatch", message, self._hint())

    def _hint(self) -> str:
        planar = geometry_hint(self.path, None if self._packing else self._stored)
        return f"{planar} It may also be in a format such as nv12, p010, uyvy422 or v210."
