"""Videos whose frames are arrays."""

from collections.abc import Callable, Sequence

import attrs
import av
import numpy as np

from vmaf_host import ToolError
from vmaf_host_media.geometry import Geometry
from vmaf_host_media.pictures.video import Frames, Plane, Times, VideoInfo, picture_of, read_only


class ArrayVideo:
    """A Video of `info.frame_count` frames, with each plane from `read(frame, plane)`."""

    def __init__(self, name: str, info: VideoInfo, read: Callable[[int, int], Plane]) -> None:
        self.name, self.info, self._read = name, info, read
        self.faults: list[str] = []

    def frames(self, first: int = 0) -> Frames:
        return self.pick(range(first, self.info.frame_count or 0))

    def pick(self, indices: Sequence[int]) -> Frames:
        for index in indices:
            yield ArrayFrame(self._read, index, self.info.geometry, index * self.info.frame_seconds)

    def times(self) -> Times:
        return np.arange(self.info.frame_count or 0, dtype=np.float64) * self.info.frame_seconds

    def can_seek(self) -> bool:
        return True

    def bitrate_kbps(self, frames: range | None = None) -> float | None:
        return None

    def close(self) -> None:
        """Do nothing; a subclass overrides this method to release its file."""


@attrs.define
class ArrayFrame:
    """A frame that reads each plane when it is first wanted, as most models never use chroma."""

    read: Callable[[int, int], Plane]
    number: int
    geometry: Geometry
    time: float
    planes: dict[int, Plane] = attrs.field(factory=dict)

    def plane(self, index: int) -> Plane:
        if index not in self.planes:
            plane, geometry = self.read(self.number, index), self.geometry
            if (plane.shape, plane.dtype) != (geometry.shape(index), geometry.dtype):
                raise ToolError(
                    "geometry_mismatch",
                    f"Plane {index} of frame {self.number} is {plane.dtype} {plane.shape}",
                    f"For {geometry}, give {geometry.dtype} {geometry.shape(index)}.",
                )
            self.planes[index] = read_only(plane)
        return self.planes[index]

    def as_av(self) -> av.VideoFrame:
        return picture_of(self, self.geometry)
