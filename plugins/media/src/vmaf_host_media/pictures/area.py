"""The part of a displayed picture that counts: a crop, or what lies inside black bars."""

import re
from collections.abc import Iterable
from fractions import Fraction

import attrs
import numpy as np

from vmaf_host import ToolError
from vmaf_host_media.pictures.conversion import Box, Conformed, Conversion
from vmaf_host_media.pictures.video import Frame, Video, rotated_size, spread_frames

_BLACK = 24


@attrs.frozen
class View:
    """One video as it is displayed."""

    video: Video
    orientation: tuple[str, ...]
    crop: Box | None = None

    @property
    def whole(self) -> Box:
        stored = self.video.info.geometry
        return Box(*rotated_size((stored.width, stored.height), self.orientation))

    @property
    def size(self) -> tuple[int, int]:
        box = self.crop or self.whole
        return box.width, box.height

    @property
    def shape(self) -> float:
        aspect = self.video.info.pixel_aspect or Fraction(1)
        across, down = rotated_size((aspect.numerator, aspect.denominator), self.orientation)
        return self.size[0] * across / (self.size[1] * down)

    def __str__(self) -> str:
        return f"{self.size[0]}x{self.size[1]} (shape {self.shape:.2f}:1)"


def find_picture(view: View, samples: Iterable[Frame] | None = None) -> Box:
    """Return the area inside any black bars, judged on frames from all over the video."""
    whole, info = view.whole, view.video.info
    target = attrs.evolve(info.geometry, width=whole.width, height=whole.height, depth=8)
    conversion = Conversion(
        target=target, orientation=view.orientation, matrix="bt709" if info.rgb else None
    )
    video = Conformed(view.video, conversion)
    rows, columns = np.zeros(whole.height), np.zeros(whole.width)
    stored = samples or [run[0] for run in spread_frames(view.video.frames, view.video)]
    for frame in video.convert(each for each in stored):
        rows = np.maximum(rows, frame.plane(0).mean(axis=1))
        columns = np.maximum(columns, frame.plane(0).mean(axis=0))
    lit_rows, lit_columns = np.flatnonzero(rows > _BLACK), np.flatnonzero(columns > _BLACK)
    if not (lit_rows.size and lit_columns.size):
        return whole
    x, y = int(lit_columns[0]), int(lit_rows[0])
    return Box(int(lit_columns[-1]) + 1 - x, int(lit_rows[-1]) + 1 - y, x, y)


def area_of(video: Video, crop: str) -> Box:
    """Return the area that a `crop` argument leaves of the displayed picture."""
    view = View(video, video.info.orientation)
    if crop != "auto":
        return cropped_view(view, crop).crop or view.whole
    # Every frame counts: what is cut off an encode cannot be had back.
    return find_picture(view, video.frames())


def cropped_view(view: View, text: str | None) -> View:
    if text in (None, "auto"):
        return view
    whole = view.whole
    found = re.fullmatch(r"(\d{1,5})[x:](\d{1,5})(?:[+:](\d{1,5})[+:](\d{1,5}))?", str(text))
    if found:
        width, height = int(found[1]), int(found[2])
        x = int(found[3] or (whole.width - width) // 2)
        y = int(found[4] or (whole.height - height) // 2)
        if 0 <= x < x + width <= whole.width and 0 <= y < y + height <= whole.height:
            return attrs.evolve(view, crop=Box(width, height, x, y))
    raise ToolError(
        "invalid_arguments",
        f"The crop {str(text)[:60]!r} is not an area of {view.video.name}, "
        f"which is {whole.width}x{whole.height}",
        "Write W:H:X:Y in displayed pixels, W:H for the centre, or auto.",
    )
