"""The size and colour that a model asks its frames to have, and a run that converts to them."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

import attrs
import av

from vmaf_host import ToolError
from vmaf_host_media.api import (
    DEPTHS,
    HDR_CURVES,
    Colour,
    DecodedFrame,
    Frame,
    Geometry,
    Light,
    Plane,
    Recolouring,
    plane_of,
    scaling_filter,
    unconvertible_tag,
)
from vmaf_host_scoring.metrics.protocol import Format, FrameTable, Run

_CHOICES: dict[str, dict[Any, Any]] = {
    "colorspace.range": {"limited": False, "full": True},
    "colorspace.matrix": {"bt709": "bt709", "bt2020nc": "bt2020", "ictcp": "ictcp"},
    "colorspace.primaries": {"bt709": "bt709", "bt2020": "bt2020", "smpte432": "p3"},
    "colorspace.trc": {"bt709": "bt709", "smpte2084": "pq"},
    "pixel_format": {name: name for name in ("420", "422", "444")},
    "bit_depth": {depth: depth for depth in DEPTHS},
    "resolution.display": {side: side for side in (1080, 2160)},
}
_WIDEST_SHAPE = 4
_BYTES_IN_FLIGHT, _BYTES_FOR_A_PIXEL = 2 << 30, 64


@attrs.frozen
class ConversionTarget:
    """A model's `conversion_target`. What it leaves as None stays as the reference has it."""

    colour: Colour
    chroma: str | None
    depth: int | None
    short_side: int | None

    @classmethod
    def parse(cls, stated: dict[str, Any]) -> Self:
        """Read a model's field, or raise ValueError for a part that we do not implement."""
        given: dict[str, Any] = {}
        for key, value in stated.items():
            parts = {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, dict) else None
            given |= parts or {key: value}
        for name, value in given.items():
            if isinstance(value, list | dict) or value not in _CHOICES.get(name, ()):
                known = " or ".join(map(repr, _CHOICES.get(name, ())))
                raise ValueError(
                    f"conversion_target.{name[:40]} is {repr(value)[:40]}"
                    + (
                        f", and only {known} is implemented"
                        if known
                        else ", which is not implemented"
                    )
                )
        values = [choices.get(given.get(name)) for name, choices in _CHOICES.items()]
        if None in values[:4]:
            raise ValueError("conversion_target.colorspace needs range, primaries, trc and matrix")
        colour = Colour(*values[:4])  # type: ignore[arg-type]
        if colour.matrix == "ictcp" and (colour.primaries, colour.transfer) != ("bt2020", "pq"):
            raise ValueError("conversion_target's ictcp is implemented for bt2020 and smpte2084")
        return cls(colour, *values[4:])

    @property
    def is_hdr(self) -> bool:
        return self.colour.transfer in HDR_CURVES

    def format_for(self, format: Format) -> Format:
        """Return the format of a pair's converted frames, or refuse a pair that has none."""
        (_, stored), _ = sides = format.as_stored()
        for light, _ in sides:
            self._check(light)
        shape = stored if self.short_side else format.geometry
        width, height = shape.width, shape.height
        if self.short_side and (short := min(width, height)) != self.short_side:
            if max(width, height) > _WIDEST_SHAPE * short:
                message = f"The model scales frames of up to 4:1, and these are {stored.size}"
                raise ToolError("invalid_model", message, "Crop them, or use another model.")
            width, height = (
                (side * self.short_side + short) // (2 * short) * 2 for side in (width, height)
            )
        chroma, depth = self.chroma or format.geometry.chroma, self.depth or format.geometry.depth
        colour = self.colour
        changes: dict[str, Any] = {"matrix": colour.matrix, "full_range": colour.full_range}
        geometry = Geometry(width, height, chroma, depth)
        return attrs.evolve(format, geometry=geometry, sides=None, stored=None, **changes)

    def in_words(self, format: Format) -> str:
        target, colour = self.format_for(format).geometry, self.colour
        ways = []
        for light, stored in format.as_stored():
            ways.append(light.colour.transfer.upper() if self.is_hdr else light.colour.matrix)
            if stored.size != target.size:
                ways[-1] += f" at {stored.size} ({scaling_filter(stored, target)})"
        return (
            f"for VMAF and libvmaf's features, both were converted as the model asks, straight "
            f"from {' and '.join(dict.fromkeys(ways))} to {target}, {colour.matrix} with "
            f"{colour.primaries} primaries, the {colour.transfer} curve and "
            f"{'full' if colour.full_range else 'limited'} range"
        )

    def _check(self, light: Light) -> None:
        own = light.colour
        if (own.transfer in HDR_CURVES) != self.is_hdr:
            kinds = ("HDR", "not tagged PQ or HLG") if self.is_hdr else ("SDR", "HDR")
            raise ToolError(
                "invalid_model",
                f"The model is for {kinds[0]}, and the video is {kinds[1]}",
                "Use another model, or mend a wrong tag.",
                {"reference_transfer": "reference_transfer and distorted_transfer overrule a tag."},
            )
        is_there = attrs.evolve(own, full_range=self.colour.full_range) == self.colour
        linear = Colour(transfer="linear")
        readable = attrs.evolve(own, transfer="pq") if self.is_hdr else own
        if not is_there and (tag := unconvertible_tag(readable, linear)):
            message = f"The model needs another colour, and {tag} cannot be converted"
            raise ToolError(
                "unsupported_colour", message, "Convert the videos, or mend a wrong tag."
            )


class ConvertedRun:
    """A run that is fed converted frames. Several threads convert, and the order is kept."""

    def __init__(self, run: Run, target: ConversionTarget, format: Format, threads: int) -> None:
        self._run, self._geometry = run, target.format_for(format).geometry
        sides = format.as_stored()
        self._sides = [
            (light, Recolouring(light, stored, target.colour, self._geometry, sides[0][0].siting))
            for light, stored in sides
        ]
        pixels = max(each.width * each.height for each in (self._geometry, sides[0][1]))
        self._threads = max(1, min(threads, _BYTES_IN_FLIGHT // (pixels * _BYTES_FOR_A_PIXEL)))
        self._pool = ThreadPoolExecutor(self._threads)
        self._waiting: deque[list[Future[Frame] | None]] = deque()

    def feed(self, reference: Frame | None, distorted: Sequence[Frame | None]) -> None:
        converting: list[Future[Frame] | None] = []
        for place, frame in enumerate((reference, *distorted)):
            light, recolouring = self._sides[min(place, 1)]
            work = frame and (self._converted, recolouring, light.planes(frame), frame.time)
            converting.append(self._pool.submit(*work) if work else None)
        self._waiting.append(converting)
        self._hand_on(-(-self._threads // len(converting)))

    def finish(self) -> list[FrameTable]:
        self._hand_on(0)
        return self._run.finish()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._run.close()

    def _converted(self, recolouring: Recolouring, planes: list[Plane], time: float) -> Frame:
        geometry = self._geometry
        picture = av.VideoFrame(geometry.width, geometry.height, geometry.pix_fmt)
        for index, plane in enumerate(recolouring(planes)):
            plane_of(picture, index)[:] = plane
        return DecodedFrame(picture, time)

    def _hand_on(self, most_left: int) -> None:
        while len(self._waiting) > most_left:
            reference, *others = (
                each.result() if each else None for each in self._waiting.popleft()
            )
            self._run.feed(reference, others)
