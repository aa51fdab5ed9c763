"""A video's own samples and the light that they stand for, for metrics that work in light.

Bringing two videos to one YUV format rounds the samples of one. Such a metric has no need of that.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import attrs
import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vmaf_host import ToolError, open_regular
from vmaf_host_media.pictures import colour as colours
from vmaf_host_media.pictures.colour import Colour, Samples
from vmaf_host_media.pictures.filters import buffer_for, graph_of
from vmaf_host_media.pictures.icc import Floats, Profile
from vmaf_host_media.pictures.video import Frame, Plane, plane_of

SITINGS = {"left": (0.0, 0.5), "center": (0.5, 0.5), "topleft": (0.0, 0.0), "top": (0.5, 0.0)}
"""Each siting puts chroma this many pixels past its first luma sample, across and down."""
_STILL_FORMATS = ["JPEG", "PNG", "WEBP", "AVIF"]
_CURVE_NAMES = {"bt709": "gamma 2.4 (BT.1886)", "srgb": "the sRGB curve", "pq": "PQ", "hlg": "HLG"}


@attrs.frozen(kw_only=True)
class Light:
    """The way that one side of a pair is read in its own colour, at the compared size."""

    colour: Colour
    depth: int
    rgb: bool = False
    siting: str = "left"
    unstated: tuple[str, ...] = ()
    """The tags named here, of "matrix" and "primaries", are only what a player would guess."""
    profile: Profile | None = None
    gamma: float | None = None
    has_alpha: bool = False
    steps: tuple[str, ...] = ()
    """These filters run on the stored frame. There are none if the frame that is fed will do."""
    still: Path | None = None
    """A still picture is decoded again from this file, by its format's own library.

    Decoders differ in rounding and in chroma, and browsers use those libraries.
    """

    def __str__(self) -> str:
        colour = self.colour
        curve = _CURVE_NAMES.get(colour.transfer, f"the {colour.transfer} curve")
        curve = f"gamma {self.gamma:.3g}" if self.gamma else curve
        light = "its ICC profile" if self.profile else f"{colour.primaries} primaries and {curve}"
        return f"{'RGB' if self.rgb else f'{colour.matrix} YUV'} with {light}"

    def planes(self, frame: Frame) -> list[Plane]:
        """Return a frame's Y, U and V, or R, G and B; and then its alpha, if it has any."""
        if not self.steps:
            return [frame.plane(n) for n in range(3)]
        picture = (getattr(frame, "stored", None) or frame).as_av()
        if self.still and not frame.time:
            with open_still(self.still) as image:
                mode = "RGBA" if self.has_alpha else "RGB"
                pixels = np.asarray(image.convert(mode))
            picture = av.VideoFrame.from_ndarray(pixels, "rgba" if self.has_alpha else "rgb24")
        graph = graph_of(f"{buffer_for(picture)}:time_base=1", *self.steps)
        graph.vpush(picture)
        picture = graph.vpull()
        order = [2, 0, 1] if self.rgb else [0, 1, 2]  # FFmpeg stores G, B, R
        if self.has_alpha:
            order.append(3)
        return [plane_of(picture, n) for n in order]

    def to_signal(self) -> Floats:
        """Return the matrix that turns three samples and a 1 into R'G'B' from 0 to 1."""
        if self.rgb:
            return np.eye(3, 4) / float(2**self.depth - 1)
        return colours.rgb_matrix(self.depth, self.colour)

    def signal(self, planes: list[Plane]) -> Samples:
        """Return R'G'B' along the first axis, with chroma interpolated bilinearly."""
        full = [_enlarged(each, planes[0].shape, SITINGS[self.siting]) for each in planes[:3]]
        matrix = self.to_signal().astype(np.float32)
        mixed: Samples = np.tensordot(matrix[:, :3], np.array(full), 1) + matrix[:, 3, None, None]
        return mixed.clip(0, 1, out=mixed)

    def of_signal(self, signal: Floats) -> tuple[Floats, Floats]:
        """Return each channel's light (1 is SDR's white), and the matrix to sRGB's primaries."""
        if self.profile:
            return self.profile.read(signal)
        colour = (
            attrs.evolve(self.colour, transfer="pq")
            if self.colour.transfer == "hlg"
            else self.colour
        )
        if tag := colours.unconvertible_tag(colour, Colour(transfer="linear")):
            raise ToolError(
                "unsupported_colour",
                f"This metric works in linear light, and {tag} cannot be converted to that",
                "Convert the videos first, or mend a wrong tag.",
            )
        if self.gamma:
            light = signal**self.gamma
        elif self.colour.transfer == "hlg":
            light = colours.hlg_scene_light(signal) ** 1.2 * colours.HLG_PEAK / colours.WHITE
        else:
            light = np.array(colours.light_of(signal.copy(), colour.transfer))  # type: ignore[arg-type]
            if colour.transfer == "pq":
                light *= 10_000 / colours.WHITE
        return np.array([light] * 3), colours.gamut_map(colour.primaries, "bt709")


@contextmanager
def open_still(path: Path) -> Iterator[Image.Image]:
    with open_regular(path) as file, Image.open(file, formats=_STILL_FORMATS) as image:
        yield image


def _enlarged(plane: Plane, shape: tuple[int, ...], siting: tuple[float, float]) -> Samples:
    samples: NDArray[np.float32] = plane.astype(np.float32)
    for axis, size in enumerate(shape):
        if (count := samples.shape[axis]) != size:
            places = ((np.arange(size) - siting[1 - axis]) / 2).clip(0, count - 1)
            share = np.expand_dims(places % 1, 1 - axis).astype(np.float32)
            low, high = (samples.take(f(places).astype(int), axis) for f in (np.floor, np.ceil))
            samples = low + (high - low) * share
    return samples
