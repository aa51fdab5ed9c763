"""A small line chart, on matplotlib, which is imported only when one is drawn."""

import io
import math
import unicodedata
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any

from vmaf_host import MAX_IMAGE_BYTES
from vmaf_host_scoring.metrics.protocol import Scale
from vmaf_host_scoring.metrics.scales import VMAF
from vmaf_host_scoring.render.fonts import fonts_for

COLOURS = ("#1f6fc4", "#d9480f", "#2b8a3e", "#862e9c", "#b08900", "#0b7285", "#c2255c", "#495057")
"""Charts draw their series in these colours."""
Point = tuple[float, float]

_WIDTH, _HEIGHT, _DPI = 1100, 460, 72
"""At 72 dots an inch, a point is a pixel."""
_ON_A_PAGE = {"narrow": (350, 280), "medium": (660, 340), "wide": (_WIDTH, 400)}
"""page.css shows the one that fits the window, so that no lettering is scaled far down."""
_STYLE = {
    "font.size": 12, "text.parse_math": False, "axes.grid": True, "grid.color": "#e9ecef",
    "axes.axisbelow": True, "axes.spines.top": False, "axes.spines.right": False,
    "axes.edgecolor": "#868e96", "axes.formatter.useoffset": False, "svg.fonttype": "none",
}  # fmt: skip
_LEGEND_LETTERS = 130
_LABEL_PLACES = sorted(
    product((9, -9, 40, -40, 90, -90), [sign * n for n in range(12, 300, 15) for sign in (-1, 1)]),
    key=lambda offset: math.hypot(*offset),
)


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
        self.title, self._log_x = _printable(title), log_x
        self._axes: dict[str, Any] = {"xlim": x_span, "ylim": y_span}
        self._axes |= {"xlabel": _printable(x_label), "ylabel": _printable(y_label)}
        self._strokes: list[Callable[[Any], object]] = []
        self._dots: list[Point] = []
        self.labels: list[tuple[Point, str]] = []
        self.keys: list[tuple[str, str]] = []
        """The legend has a text and a colour for each key."""

    def line(self, points: Sequence[Point], colour: str, width: float = 1.5) -> None:
        if len(points) > 1:
            self._plot(points, color=colour, linewidth=width)
        else:
            self.dots(points, colour)

    def dots(
        self, points: Sequence[Point], colour: str, radius: float = 3, *, hollow: bool = False
    ) -> None:
        self._dots += points
        face = "white" if hollow else colour
        self._plot(points, ls="", marker="o", ms=2 * radius - 1, mew=1.5, mec=colour, mfc=face)

    def band(self, start: float, end: float, colour: str) -> None:
        self._strokes.append(lambda axes: axes.axvspan(start, end, color=colour, zorder=0))

    def label(self, point: Point, text: str) -> None:
        self.labels.append((point, _printable(text)))

    def legend(self, text: str, colour: str) -> None:
        self.keys.append((_printable(text), colour))

    def png(self) -> bytes:
        from PIL import Image

        with self._styled() as lacking:
            self.figure(lacking).savefig(
                file := io.BytesIO(), format="png", metadata={"Software": None}
            )
        if file.tell() > MAX_IMAGE_BYTES // 2:  # a palette serves a chart, in a third of the bytes
            picture = Image.open(file).convert("RGB").quantize(64, Image.Quantize.MAXCOVERAGE)
            picture.save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    def drawings(self) -> dict[str, str]:
        """Return an SVG element for each width of a page, with neither title nor legend.

        Their text stays text, which the browser sets in its own fonts. The narrow one has
        numbers for labels.
        """
        drawings = {}
        for name, size in _ON_A_PAGE.items():
            labels = [
                (point, str(number) if name == "narrow" else text)
                for number, (point, text) in enumerate(self.labels, 1)
            ]
            with self._styled():
                figure, axes = self._plotted(size, str)
                self._place_labels(figure, axes, labels)
                unnamed = dict.fromkeys(("Creator", "Date", "Format", "Type"))
                figure.savefig(
                    file := io.StringIO(), format="svg", transparent=True, metadata=unnamed
                )
            drawings[name] = "<svg" + file.getvalue().partition("<svg")[2]
        return drawings

    def figure(self, lacking: Collection[str] = ()) -> Any:
        """Draw the chart as a matplotlib Figure. Letters that are `lacking` become their codes."""
        from matplotlib.patches import Patch

        def spelt(text: str) -> str:
            return "".join(f"\\u{ord(each):04x}" if each in lacking else each for each in text)

        figure, axes = self._plotted((_WIDTH, _HEIGHT), spelt)
        axes.set_title(spelt(self.title), loc="left", fontsize=15)
        if self.keys:
            names, keys = [spelt(n) for n, _ in self.keys], [Patch(color=c) for _, c in self.keys]
            fits = sum(len(name) + 7 for name in names) <= _LEGEND_LETTERS
            across = len(names) if fits else max(1, _LEGEND_LETTERS // (7 + max(map(len, names))))
            place: Any = "outside lower center"
            figure.legend(keys, names, loc=place, ncols=across, frameon=False, handlelength=1)
        self._place_labels(figure, axes, [(point, spelt(text)) for point, text in self.labels])
        return figure

    @contextmanager
    def _styled(self) -> Iterator[set[str]]:
        """Set the style and the fonts, and yield the letters that no font has."""
        from matplotlib import style

        texts = [self.title, self._axes["xlabel"], self._axes["ylabel"]]
        texts += [text for _, text in self.labels] + [text for text, _ in self.keys]
        families, lacking = fonts_for(frozenset("".join(texts)))
        own = _STYLE | {"font.family": families}
        with style.context(["default", own]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # which a page's reader may have a font for
            yield lacking

    def _plotted(self, size: tuple[int, int], spelt: Callable[[str], str]) -> tuple[Any, Any]:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        figure = Figure((size[0] / _DPI, size[1] / _DPI), _DPI, layout="constrained")
        FigureCanvasAgg(figure)
        axes = figure.subplots()
        if self._log_x:
            _logarithmic(axes, *self._axes["xlim"], is_narrow=size[0] < _WIDTH)
        axes.set(**self._axes | {name: spelt(self._axes[name]) for name in ("xlabel", "ylabel")})
        for stroke in self._strokes:
            stroke(axes)
        return figure, axes

    def _plot(self, points: Sequence[Point], **style: object) -> None:
        xs, ys = ([point[n] for point in points] for n in (0, 1))
        is_inside = all(self._axes["ylim"][0] <= y <= self._axes["ylim"][1] for y in ys)
        # A score at the very top of its scale would lose half of its stroke.
        is_inside &= all(self._axes["xlim"][0] <= x <= self._axes["xlim"][1] for x in xs)
        self._strokes.append(lambda axes: axes.plot(xs, ys, clip_on=not is_inside, **style))

    def _place_labels(self, figure: Any, axes: Any, labels: Sequence[tuple[Point, str]]) -> None:
        """Put each label at the nearest place that is clear of the dots and of other labels."""
        from matplotlib.transforms import Bbox

        if not labels:
            return
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        taken = [Bbox([at - 6, at + 6]) for at in map(axes.transData.transform, self._dots)]
        for point, text in labels:
            trial = axes.text(0, 0, text, size=11)
            width, height = trial.get_window_extent().size
            trial.remove()
            x, y = axes.transData.transform(point)
            boxes, costs = {}, {}
            for dx, dy in _LABEL_PLACES:
                left = x + dx - width if dx < 0 else x + dx
                box = boxes[dx, dy] = Bbox.from_bounds(left, y + dy - height / 2, width, height)
                costs[dx, dy] = box.padded(1).count_overlaps(taken)
                if axes.bbox.count_contains(box.corners()) < 4:
                    costs[dx, dy] += 100
            dx, dy = min(costs, key=costs.__getitem__)
            taken.append(boxes[dx, dy])
            leader = {"arrowstyle": "-", "color": "#868e96", "relpos": (dx < 0, 0.5), "shrinkA": 0}
            axes.annotate(
                text, point, (dx, dy), textcoords="offset points", size=11,
                ha="right" if dx < 0 else "left", va="center",
                arrowprops=leader | {"shrinkB": 5} if math.hypot(dx, dy) > 20 else None,
            )  # fmt: skip


def score_span(low: float, high: float, scale: Scale = VMAF) -> Point:
    """Return an axis's span: twenty points or more, so that small wobbles do not look large."""
    step = 10 * scale.point
    top = max(math.ceil(high / step), 2 if low >= 0 else -math.inf) * step
    return min(math.floor(low / step) * step, top - 2 * step), top


def axis_label(scale: Scale) -> str:
    """Return the label of an axis of scores."""
    notes = [scale.unit] if scale.unit else []
    if scale.higher_is_better is False:
        notes.append("lower is better")
    return ", ".join([scale.label[:60], *notes])


def _logarithmic(axes: Any, low: float, high: float, *, is_narrow: bool) -> None:
    from matplotlib import ticker

    axes.set_xscale("log")
    steps: tuple[float, ...] = (1, 2, 5) if high > 30 * low else (1, 1.5, 2, 3, 4, 5, 7)
    if is_narrow:
        steps = (1, 3) if high > 30 * low else (1, 2, 5)
    axes.xaxis.set_major_locator(
        ticker.LogLocator(subs=steps)
        if high > (6 if is_narrow else 3) * low
        else ticker.MaxNLocator(4 if is_narrow else 8)
    )
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_locator(ticker.NullLocator())


def _printable(text: str) -> str:
    """Replace control characters. Wide spaces and joiners, which some scripts need, stay."""

    def stays(letter: str) -> bool:
        is_space = unicodedata.category(letter) == "Zs"
        return letter.isprintable() or is_space or letter in "\u200c\u200d"

    return "".join(each if stays(each) else "?" for each in text)
