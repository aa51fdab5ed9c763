"""Showing each part of a video in its own shape, within the one frame that a player has."""

from collections.abc import Sequence
from fractions import Fraction

import av

from vmaf_host_media.parts import ClockPart
from vmaf_host_media.pictures.filters import buffer_for, graph_of

SAME_SHAPE = 0.03
"""Shapes within this share of each other count as the same.

Encoders round sizes, and broadcast's 704 and 720 columns show the same picture.
"""


def is_same_shape(one: float, other: float) -> bool:
    return abs(one / other - 1) <= SAME_SHAPE


def shapes_in(parts: Sequence[ClockPart], origin: float) -> tuple[tuple[float, float], ...]:
    """Return each shape that the parts show, as its start in seconds and its aspect ratio."""
    found: list[tuple[float, float]] = []
    for part in parts:
        for stamp, shape in part.shapes:
            if not (found and is_same_shape(shape, found[-1][1])):
                found.append((stamp * part.tick + part.shift - origin if found else 0.0, shape))
    return tuple(found)


class ShapeCanvas:
    """A frame with the first picture's size and the widest shape. Other shapes get black bars."""

    def __init__(
        self, size: tuple[int, int], aspect: Fraction | None, parts: Sequence[ClockPart]
    ) -> None:
        self._size = self._last_size = width, height = size
        self._changes = {stamp: shape for part in parts for stamp, shape in part.shapes}
        stated = [shape for part in parts for _, shape in part.shapes]
        self.changes = not all(is_same_shape(each, stated[0]) for each in stated)
        own = float(width * (aspect or 1) / height)
        self._shape = stated[0] if self.changes else own
        self._whole = max(stated) if self.changes else own
        widened = Fraction(self._whole * height / width).limit_denominator(2000)
        self.pixel_aspect = widened if self.changes else aspect
        self._graphs: dict[object, av.filter.Graph] = {}

    def begin(self, picture: av.VideoFrame, aspect: Fraction | None) -> None:
        """Take the shape of a picture that begins a container, or that has a new size."""
        self._last_size = picture.width, picture.height
        self._shape = float(picture.width * (aspect or 1) / picture.height)

    def fit(self, picture: av.VideoFrame, stream: av.VideoStream) -> av.VideoFrame:
        if (picture.width, picture.height) != self._last_size:
            self.begin(picture, stream.codec_context.sample_aspect_ratio)
        if self.changes and picture.key_frame and picture.pts is not None:
            self._shape = self._changes.get(picture.pts, self._shape)
        if is_same_shape(self._shape, self._whole):
            return picture
        width, height = self._size
        share = self._shape / self._whole
        if share < 1:
            inner = max(2, round(width * share / 4) * 4), height
        else:
            inner = width, max(2, round(height / share / 4) * 4)
        source = f"{buffer_for(picture)}:time_base={picture.time_base or 1}"
        if (source, inner) not in self._graphs:
            self._graphs[source, inner] = graph_of(
                source,
                f"scale={inner[0]}:{inner[1]}:flags=bicubic:interl=-1",
                f"pad={width}:{height}:-1:-1:black",
            )
        self._graphs[source, inner].vpush(picture)
        return self._graphs[source, inner].vpull()
