"""The layout of a planar YUV frame."""

import attrs
import numpy as np

from vmaf_host import ToolError

CHROMA_FORMATS = ("420", "422", "444")
DEPTHS = (8, 10, 12, 16)
MAX_SIDE = 16384
MAX_PIXELS = 8192 * 8192


@attrs.frozen
class Geometry:
    """A frame's size, chroma format and bit depth."""

    width: int
    height: int
    chroma: str = "420"
    depth: int = 8

    def __attrs_post_init__(self) -> None:
        if max(self.width, self.height) > MAX_SIDE or self.width * self.height > MAX_PIXELS:
            raise ToolError(
                "frame_too_large",
                f"{self.size} is over the limit of {MAX_SIDE} a side and 8192x8192 in all",
                "Check the size, or scale the videos down first.",
            )

    def __str__(self) -> str:
        return f"{self.size} {self.chroma} {self.depth}-bit"

    @property
    def size(self) -> str:
        return f"{self.width}x{self.height}"

    @property
    def pix_fmt(self) -> str:
        return f"yuv{self.chroma}p" + (f"{self.depth}le" if self.depth > 8 else "")

    @property
    def dtype(self) -> np.dtype[np.unsignedinteger]:
        return np.dtype("<u2" if self.depth > 8 else "u1")

    @property
    def chroma_shift(self) -> tuple[int, int]:
        """Return how many times chroma is halved, horizontally and vertically."""
        return int(self.chroma != "444"), int(self.chroma == "420")

    def shape(self, plane: int) -> tuple[int, int]:
        """Return a plane's rows and columns. Chroma rounds up, as FFmpeg stores it."""
        across, down = self.chroma_shift if plane else (0, 0)
        return -(-self.height >> down), -(-self.width >> across)

    def plane_bytes(self, plane: int) -> int:
        rows, columns = self.shape(plane)
        return rows * columns * self.dtype.itemsize

    @property
    def frame_bytes(self) -> int:
        return sum(map(self.plane_bytes, range(3)))
