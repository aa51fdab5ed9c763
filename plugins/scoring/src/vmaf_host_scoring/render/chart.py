"""A small line chart, drawn large and shrunk to smooth it."""

import math
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from vmaf_host_scoring.metrics.protocol import Scale
from vmaf_host_scoring.metrics.scales import VMAF
from vmaf_host_scoring.render.sheet import encoded

COLOURS = ("#1f6fc4", "#d9480f", "#2b8a3e", "#862e9c", "#b08900", "#0b7285", "#c2255c", "#495057")
Point = tuple[float, float]

_ZOOM = 2
_WIDTH, _HEIGHT = 1100, 460
_LEFT, _RIGHT, _TOP, _BOTTOM = 66, 30, 62, 52


class Chart:
    """Axes with a grid, to draw on in the units of the data."""

    def __init__(
        self,
        title: str,
        x_label: str,
        y_label: str,
        x_span: Point,
        y_span: Point,
        *,
        log_x: bool = False,
    ) -> None:
        self._image = Image.new("RGB", (_WIDTH * _ZOOM, _HEIGHT * _ZOOM), "white")
        self._draw = ImageDraw.Draw(self._image)
        self._log_x = log_x
        self._x_span, self._y_span = x_span, y_span
        self._labels: list[Point] = []
        for x in _log_ticks(*x_span) if log_x else _ticks(*x_span):
            self.line([(x, y_span[0]), (x, y_span[1])], "#e9ecef", 1)
            self._text((self._place((x, 0))[0], _HEIGHT - _BOTTOM + 6), f"{x:g}", "ma")
        for y in _ticks(*y_span):
            self.line([(x_span[0], y), (x_span[1], y)], "#e9ecef", 1)
            self._text((_LEFT - 8, self._place((x_span[0], y))[1]), f"{y:g}", "rm")
        self._text((_LEFT, 10), title, "la", size=17)
        self._text((_WIDTH / 2, _HEIGHT - 22), x_label, "ma")
        self._legend_at = max(_LEFT, 30 + self._text((6, _TOP - 24), y_label, "la"))

    def line(self, points: Sequence[Point], colour: str, width: float = 1.5) -> None:
        path = [tuple(n * _ZOOM for n in self._place(point)) for point in points]
        if len(path) > 1:
            self._draw.line(path, colour, round(width * _ZOOM))
        else:
            self.dots(points, colour)

    def dots(
        self, points: Sequence[Point], colour: str, radius: float = 3, *, hollow: bool = False
    ) -> None:
        for x, y in map(self._place, points):
            box = [n * _ZOOM for n in (x - radius, y - radius, x + radius, y + radius)]
            self._draw.ellipse(box, "white" if hollow else colour, colour, 2 * _ZOOM)

    def band(self, start: float, end: float, colour: str) -> None:
        (left, top), (right, bottom) = map(
            self._place, ((start, self._y_span[1]), (end, self._y_span[0]))
        )
        self._draw.rectangle([n * _ZOOM for n in (left, top, max(right, left + 1), bottom)], colour)

    def label(self, point: Point, text: str) -> None:
        x, y = self._place(point)
        while any(abs(x - other[0]) < 90 and abs(y - other[1]) < 13 for other in self._labels):
            y += 13
        self._labels.append((x, y))
        is_near_right = x > _WIDTH * 0.8
        self._text(
            (x + (-7 if is_near_right else 7), y + 5),
            text,
            "ra" if is_near_right else "la",
            size=12,
        )

    def legend(self, text: str, colour: str) -> None:
        box = self._legend_at, 40, self._legend_at + 12, 52
        self._draw.rectangle([n * _ZOOM for n in box], colour)
        self._legend_at += self._text((self._legend_at + 17, 46), text, "lm") + 36

    def png(self) -> bytes:
        return encoded(self._image.reduce(_ZOOM))

    def _place(self, point: Point) -> Point:
        x, left, right = (
            math.log(max(n, 1e-9)) if self._log_x else n for n in (point[0], *self._x_span)
        )
        low, high = self._y_span
        return (
            _LEFT + (x - left) / (right - left) * (_WIDTH - _LEFT - _RIGHT),
            _TOP + (high - point[1]) / (high - low) * (_HEIGHT - _TOP - _BOTTOM),
        )

    def _text(self, at: Point, text: str, anchor: str, size: int = 13) -> float:
        font = ImageFont.load_default(size * _ZOOM)
        text = "".join(each if each.isprintable() else "?" for each in text)
        self._draw.text((at[0] * _ZOOM, at[1] * _ZOOM), text, "#212529", font, anchor)
        return self._draw.textlength(text, font) / _ZOOM


def score_span(low: float, high: float, scale: Scale = VMAF) -> Point:
    """At least twenty points, so that small wobbles do not look large."""
    step = 10 * scale.point
    top = max(math.ceil(high / step), 2 if low >= 0 else -math.inf) * step
    return min(math.floor(low / step) * step, top - 2 * step), top


def axis_label(scale: Scale) -> str:
    notes = filter(None, (scale.unit, "lower is better" * (scale.higher_is_better is False)))
    return ", ".join([scale.label[:60], *notes])


def _ticks(low: float, high: float) -> list[float]:
    rough = (high - low) / 8
    power = 10 ** math.floor(math.log10(rough))
    step = next(n * power for n in (1, 2, 5, 10) if n * power >= rough)
    return [round(n * step, 9) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _log_ticks(low: float, high: float) -> list[float]:
    ticks = [
        n * 10.0**power for power in range(-1, 8) for n in (1, 2, 5) if low <= n * 10**power <= high
    ]
    return ticks if len(ticks) > 2 else _ticks(low, high)
