"""A caller's arrays as a video, which can be read only once."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from vmaf_host import ToolError
from vmaf_host_media.geometry import CHROMA_FORMATS, DEPTHS, Geometry
from vmaf_host_media.pictures.arrays import ArrayFrame, ArrayVideo
from vmaf_host_media.pictures.video import Frames, Plane, VideoInfo, planar_geometry

_SHAPES = "Give a sequence of frames: each a 2-D array of luma, or a tuple of its Y, U and V."


class StreamedVideo(ArrayVideo):
    """Frames from an iterable, each checked against the first."""

    def __init__(self, name: str, frames: Iterable[Any], depth: int | None, rate: Fraction | None):
        self.name = name
        items = iter(frames)
        if (first := next(items, None)) is None:
            raise self._refusal("has no frames", _SHAPES)
        planes = self._planes(first)
        if hasattr(first, "as_av"):
            own = planar_geometry(first.as_av()).depth
            if depth not in (None, own):
                raise self._refusal(f"has {own}-bit frames, not {depth}", "Leave out bitdepth.")
            depth = own
        elif planes[0].dtype == np.uint8:
            depth = depth or 8
        if depth not in DEPTHS or planes[0].dtype.kind != "u":
            hint = "Give uint8; or uint16, with bitdepth 10, 12 or 16."
            raise self._refusal(f"holds {planes[0].dtype} samples, and bitdepth is {depth}", hint)
        height, width = planes[0].shape
        luma_only = len(planes) == 1
        if width <= 4 < height and luma_only and not hasattr(first, "as_av"):
            raise self._refusal("looks like one RGB picture, read as a frame for each row", _SHAPES)
        layouts = [Geometry(width, height, each, depth) for each in CHROMA_FORMATS]
        fitting = [each for each in layouts if not luma_only and each.shape(1) == planes[1].shape]
        geometry = fitting[0] if fitting else layouts[0]
        info = VideoInfo(
            geometry=geometry,
            pix_fmt=geometry.pix_fmt,
            codec="raw",
            rate=rate,
            luma_only=luma_only,
        )
        super().__init__(name, info, lambda frame, plane: planes[plane])
        self._items, self._count = chain([first], items), 0
        self.peak = 0
        self._peers: Sequence[StreamedVideo] = ()

    @staticmethod
    def pair_up(videos: Sequence["StreamedVideo"]) -> None:
        """Require videos to agree in format and length, as none can be converted or reread."""
        if len({(each.info.geometry, each.info.luma_only) for each in videos}) > 1:
            listed = (
                f"{v.name} is {v.info.geometry}" + (", luma only" if v.info.luma_only else "")
                for v in videos
            )
            raise ToolError("geometry_mismatch", "; ".join(listed), "Give both in one format.")
        for video in videos:
            video._peers = videos

    def frames(self, first: int = 0) -> Frames:
        assert first == self._count
        for item in self._items:
            # The caller may fill the same buffer again.
            planes = [np.array(each) for each in self._planes(item)]
            self.peak = max(self.peak, *(int(each.max()) for each in planes))
            if self.peak >> self.info.geometry.depth:
                raise self._refusal(
                    f"has samples over {self.info.geometry.depth} bits", "Check bitdepth."
                )
            number = self._count
            self._count += 1
            time = number * self.info.frame_seconds
            yield ArrayFrame(partial(self._plane, planes), number, self.info.geometry, time)
        for other in self._peers:
            if (length := other._count + sum(1 for _ in other._items)) != self._count:
                message = f"{self.name} has {self._count} frames and {other.name} {length}"
                raise ToolError("length_mismatch", message, "Give as many of each.")

    def can_seek(self) -> bool:
        return False

    def _planes(self, frame: Any) -> list[Plane]:
        if hasattr(frame, "plane"):
            return [frame.plane(index) for index in range(3)]
        is_split = isinstance(frame, tuple | list) or (np.ndim(frame) == 3 and len(frame) == 3)
        planes = [np.asarray(each) for each in (frame if is_split else [frame])]
        if len(planes) not in (1, 3) or any(each.ndim != 2 or not each.size for each in planes):
            raise self._refusal(f"has a frame of shape {[p.shape for p in planes][:3]}", _SHAPES)
        return planes

    def _plane(self, planes: list[Plane], frame: int, index: int) -> Plane:
        if index >= len(planes):
            raise self._refusal("has luma alone, and this metric reads colour", _SHAPES)
        return planes[index]

    def _refusal(self, what: str, hint: str) -> ToolError:
        return ToolError("invalid_arguments", f"{self.name} {what}", hint)
