"""Predictions against viewers' scores, a panel for each model."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from vmaf_host_tinyai.models.model import Floats

_SIDE, _DPI, _ACROSS = 440, 80, 3
_STYLE = {
    "text.parse_math": False,
    "axes.grid": True,
    "grid.color": "#e9ecef",
    "axes.axisbelow": True,
}
_MOST_PANELS, _MOST_DOTS = 6, 1500


@attrs.frozen
class Panel:
    """One model's predictions, and their mapping to the viewers' scale."""

    title: str
    predicted: Floats
    mapping: Callable[[Floats], Floats] | None


def scatter_plot(panels: Sequence[Panel], target: Floats, target_name: str) -> bytes:
    from matplotlib import style
    from matplotlib.figure import Figure

    shown = panels[:_MOST_PANELS]
    across, down = min(_ACROSS, len(shown)), -(-len(shown) // _ACROSS)
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        figure = Figure((across * _SIDE / _DPI, down * _SIDE / _DPI), _DPI, layout="constrained")
        for place, panel in enumerate(shown, 1):
            _draw(figure.add_subplot(down, across, place), panel, target, target_name)
        figure.savefig(file := io.BytesIO(), format="png", metadata={"Software": None})
    return file.getvalue()


def _draw(axes: Any, panel: Panel, target: Floats, target_name: str) -> None:
    some = np.random.default_rng(0).permutation(len(target))[:_MOST_DOTS]
    axes.plot(panel.predicted[some], target[some], ".", color="#1f6fc4", alpha=0.7)
    if panel.mapping:
        xs = np.linspace(panel.predicted.min(), panel.predicted.max(), 80)
        axes.plot(xs, panel.mapping(xs), color="#d9480f", linewidth=2)
    axes.set_title(textwrap.fill(_printable(panel.title), 48, max_lines=3), loc="left", size=11)
    note = "; the line is the logistic mapping" if panel.mapping else ""
    axes.set_xlabel(f"prediction{note}")
    axes.set_ylabel(_printable(target_name)[:50])


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))
