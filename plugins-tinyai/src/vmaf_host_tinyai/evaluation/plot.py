"""Predictions against viewers' scores, a panel for each model."""

import io
from collections.abc import Callable, Sequence

import attrs
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vmaf_host_tinyai.models.model import Floats

_SIDE, _MARGIN, _ACROSS = 440, 56, 3
_MOST_PANELS, _MOST_DOTS = 6, 1500


@attrs.frozen
class Panel:
    title: str
    predicted: Floats
    mapping: Callable[[Floats], Floats] | None


def scatter_plot(panels: Sequence[Panel], target: Floats, target_name: str) -> bytes:
    shown = panels[:_MOST_PANELS]
    size = _SIDE * min(_ACROSS, len(shown)), _SIDE * -(-len(shown) // _ACROSS)
    sheet = Image.new("RGB", size, "white")
    for index, panel in enumerate(shown):
        corner = index % _ACROSS * _SIDE, index // _ACROSS * _SIDE
        sheet.paste(_drawn(panel, target, target_name), corner)
    file = io.BytesIO()
    sheet.save(file, "png")
    return file.getvalue()


def _drawn(panel: Panel, target: Floats, target_name: str) -> Image.Image:
    image = Image.new("RGB", (_SIDE, _SIDE), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(13)
    near, far = _MARGIN, _SIDE - _MARGIN // 2
    spans = [(each.min(), each.max()) for each in (panel.predicted, target)]

    def placed(x: Floats, y: Floats) -> list[tuple[float, float]]:
        across = np.interp(x, spans[0], (near, far))
        return list(zip(across, np.interp(y, spans[1], (_SIDE - near, near)), strict=True))

    def write(x: float, y: float, text: str, anchor: str) -> None:
        draw.text((x, y), "".join(filter(str.isprintable, text))[:62], "#212529", font, anchor)

    xs, ys = (np.linspace(*span, 5) for span in spans)
    for x, y, (across, down) in zip(xs, ys, placed(xs, ys), strict=True):
        draw.line([(across, near), (across, _SIDE - near)], "#e9ecef")
        draw.line([(near, down), (far, down)], "#e9ecef")
        write(across, _SIDE - near + 8, f"{x:.3g}", "ma")
        write(near - 8, down, f"{y:.3g}", "rm")
    some = np.random.default_rng(0).permutation(len(target))[:_MOST_DOTS]
    for across, down in placed(panel.predicted[some], target[some]):
        draw.ellipse((across - 2, down - 2, across + 2, down + 2), "#1f6fc4")
    if panel.mapping:
        xs = np.linspace(*spans[0], 80)
        draw.line(placed(xs, panel.mapping(xs)), "#d9480f", 2)
    write(near, 10, panel.title, "la")
    write(8, near - 24, target_name, "la")
    write((near + far) / 2, _SIDE - 26, "prediction; the line is the logistic mapping", "ma")
    return image
