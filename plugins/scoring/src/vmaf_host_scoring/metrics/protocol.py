"""What a metric is. docs/extending/scoring.md shows how to write one."""

import math
import traceback
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, closing
from fractions import Fraction
from typing import Any, Protocol

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host import Context, ToolError
from vmaf_host_media import class_name, pack_fault
from vmaf_host_media.api import ASSUMED_RATE, HDR_CURVES, Colour, Frame, Geometry, Light
from vmaf_host_scoring.arguments import DEFAULT_MODEL, MetricOptions, TinyOptions
from vmaf_host_scoring.metrics.grammar import Feature, parse_model
from vmaf_host_scoring.notices import Notice

Column = NDArray[np.float64]
"""A column has one score for each frame."""
Columns = dict[str, Column]


@attrs.frozen
class Scale:
    """How the numbers of one column are read."""

    label: str
    """Sentences and plots call the column this, and follow a score with its `unit`."""
    range: tuple[float, float] | None
    """The range is the lowest and highest score, if any. An infinite score counts as that end."""
    higher_is_better: bool | None
    """The direction is None for a column that says nothing of quality, such as motion."""
    unit: str = ""
    point: float = attrs.field()
    """A difference of this size matters about as much as one point of VMAF."""
    is_vmaf: bool = False
    norm: float = 1
    """Frames are averaged by this norm of their distance from the top of the range."""
    lag: int = 0
    """A score is mostly about the frame this many before its own."""

    @point.default
    def _hundredth(self) -> float:
        return (self.range[1] - self.range[0]) / 100 if self.range else 0.1

    @property
    def sign(self) -> int:
        """Return 1 or -1, so that a score times the sign is higher where it is better."""
        return -1 if self.higher_is_better is False else 1

    def text(self, value: float, fewer_digits: int = 0) -> str:
        digits = max(2, 1 - math.floor(math.log10(self.point)))
        if self.is_vmaf:
            digits -= fewer_digits
        return f"{value:.{digits}f} {self.unit}".rstrip()

    def mean(self, scores: Column, weights: NDArray[Any] | None = None) -> float:
        if self.norm == 1 or not self.range:
            return float(np.average(scores, weights=weights))
        losses = (self.range[1] - scores).clip(0) ** self.norm
        return self.range[1] - float(np.average(losses, weights=weights) ** (1 / self.norm))

    def influence(self, scores: Column) -> Column:
        """Return values whose plain mean varies from sample to sample as `mean` does."""
        if self.norm == 1 or not self.range or not (loss := self.range[1] - self.mean(scores)):
            return scores
        return np.asarray(((self.range[1] - scores).clip(0) / loss) ** self.norm * loss / self.norm)

    def finite(self, scores: Column) -> Column:
        """Replace infinite scores, such as the decibels of equal frames, with the range's ends."""
        ends = self.range or (math.nan, math.nan)
        return np.nan_to_num(scores, nan=math.nan, neginf=ends[0], posinf=ends[1])


@attrs.frozen(kw_only=True)
class MetricSpec:
    """All that the core may ask of a metric before it runs."""

    name: str
    """The argument `feature` knows the metric by this name."""
    columns: Mapping[str, Scale] = attrs.field(
        validator=attrs.validators.deep_mapping(
            value_validator=attrs.validators.instance_of(Scale),
            key_validator=attrs.validators.instance_of(str),
            mapping_validator=attrs.validators.instance_of(Mapping),  # type: ignore[type-abstract]
        )
    )
    """Each column has its scale here. No two columns of a call may share a name."""
    identity: str = ""
    """The cache's identity changes with anything outside the metric's module that moves a score."""
    options: tuple[str, ...] = ()
    """These option names are listed, and any other is refused."""
    inputs: tuple[str, ...] = ()
    """`derive` reads these columns of other metrics."""
    needs_reference: bool = True
    """Without this, the metric also runs with no reference.

    Its Run then gets None as the reference, and `measure` gets the distorted frame twice.
    """
    least_size: tuple[int, int] = (1, 1)
    """Smaller frames are refused."""
    least_depth: int = 8
    """Both videos are promoted to this depth, for every metric of the call."""
    neighbours: tuple[int, int] = (0, 0)
    """A frame's score depends on this many pairs before it and after it."""
    reference_neighbours_only: bool = False
    """A metric that reads only the reference's neighbours can be sampled by an estimate."""
    splittable: bool = True
    """A metric that is not splittable must see the whole video in one run."""
    exclusive: bool = False
    """An exclusive metric holds a device, so its chunks are long and run one at a time."""
    heavy: bool = False
    """A heavy metric costs far more than reading its frames.

    So encodes take turns, and a sample reads its frames' neighbours.
    """
    writes_files: bool = False
    """Such a metric is never cached, and `publish` is called once the score is final."""
    suits_hdr: bool = False
    """A metric that is calibrated for HDR gets no `hdr_uncalibrated` warning."""
    installed: bool = True
    """A metric that lacks something it needs is not installed, and is in no list of features."""

    @property
    def is_vmaf(self) -> bool:
        """Return whether one of the metric's columns is a VMAF model's score."""
        return any(each.is_vmaf for each in self.columns.values())

    @property
    def rates_hdr(self) -> bool:
        """Return whether the metric suits HDR, and has a column with its own scale to go by."""
        return self.suits_hdr and any(each.range for each in self.columns.values())


@attrs.frozen
class Format:
    """The frames that a run is fed."""

    geometry: Geometry
    rate: Fraction = ASSUMED_RATE
    matrix: str | None = None
    full_range: bool = False
    transfer: str | None = None
    luma_only: bool = False
    step: int = 1
    """Of each encode's frames, only the first and every step-th after it need a score."""
    sides: tuple[Light, Light] | None = attrs.field(default=None, eq=False)
    stored: tuple[tuple[Light, Geometry], ...] | None = attrs.field(default=None, eq=False)

    def as_stored(self) -> tuple[tuple[Light, Geometry], ...]:
        """Return how to read the reference and the encode unscaled, and their geometry then."""
        return self.stored or tuple((light, self.geometry) for light in self.lights())

    def lights(self) -> tuple[Light, Light]:
        """Return how to read the reference and the encode, each in its own colour."""
        curve = self.transfer if self.transfer in HDR_CURVES else None
        colour = Colour(self.full_range, self.matrix or "bt709", transfer=curve or "bt709")
        plain = Light(colour=colour, depth=self.geometry.depth)
        return self.sides or (plain, plain)


@attrs.frozen
class FrameTable:
    """A table with a value in each column for each frame that was fed, or NaN if it was skipped."""

    columns: Columns
    aggregates: dict[str, float] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class Provenance:
    """What a report says of how a metric was measured."""

    engine: str
    version: str
    backend: str = "cpu"
    model: str | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[Notice, ...] = ()
    model_caveat: str | None = None
    engine_note: str | None = None
    tiny_model: Mapping[str, Any] | None = None


@attrs.frozen
class Selection:
    """What one call asks to have measured."""

    options: MetricOptions
    tiny: TinyOptions
    context: Context
    known: Mapping[str, MetricSpec] = attrs.field(factory=dict)
    """Every column that some metric gives is listed here, with that metric's spec."""

    def scores_with(self, model: str | None) -> bool:
        """Return whether the call's VMAF model is this one. None stands for the default."""
        own = self.options.model or DEFAULT_MODEL
        return parse_model(own) == parse_model(model or DEFAULT_MODEL)


class Run(Protocol):
    """A metric's pass over the reference's frames, and each encode's frame for them or None."""

    def feed(self, reference: Frame | None, distorted: Sequence[Frame | None]) -> None: ...

    def finish(self) -> list[FrameTable]: ...

    def close(self) -> None: ...


class PairRun(Protocol):
    """A metric's pass over the pairs of frames of one encode and its reference."""

    def feed(self, reference: Frame, distorted: Frame) -> None: ...

    def finish(self) -> FrameTable: ...

    def close(self) -> None: ...


class SeparateRuns(ExitStack):
    """A Run for metrics that share no work between encodes: `start(threads)` for each one."""

    def __init__(self, start: Callable[[int], PairRun], encodes: int, threads: int) -> None:
        super().__init__()
        with ExitStack() as started:
            runs = (closing(start(-(-threads // encodes))) for _ in range(encodes))
            self._runs = [started.enter_context(run) for run in runs]
            self.push(started.pop_all())
        self._fed: set[int] = set()

    def feed(self, reference: Frame | None, distorted: Sequence[Frame | None]) -> None:
        for index, frame in enumerate(distorted):
            if frame:
                self._runs[index].feed(reference or frame, frame)
                self._fed.add(index)

    def finish(self) -> list[FrameTable]:
        runs = enumerate(self._runs)
        return [run.finish() if index in self._fed else FrameTable({}) for index, run in runs]


class Metric:
    """The base class of metrics.

    Set `spec`, and override `measure`; or `start`, if frames depend on each other.
    """

    spec: MetricSpec

    def select(self, feature: Feature | None, selection: Selection) -> "Metric | None":
        """Return this metric under the options of `feature`, or None if it is not to run.

        `feature` is None if the call does not name the metric.
        """
        if feature and feature.options:
            message = f"{self.spec.name} takes no options"
            raise ToolError("invalid_feature", message, "Give the name alone.")
        return self if feature else None

    def fit(self, format: Format, encoded: Geometry) -> "Metric":
        """Return this metric for one pair, whose encode is stored as `encoded`, or refuse it."""
        check_size(f"The feature {self.spec.name}", self.spec.least_size, format.geometry)
        return self

    def only(self, columns: Collection[str]) -> "Metric | None":
        """Return as little of this metric as gives its share of the columns, or None."""
        return self if self.spec.columns.keys() & columns else None

    def measure(self, reference: Frame, distorted: Frame, format: Format) -> Any:
        """Return one frame's score, or one for each column."""
        raise TypeError(f"the metric {self.spec.name!r} overrides neither measure nor start")

    def start(self, format: Format, encodes: int, threads: int) -> Run:
        """Return a Run, in which the encodes may share the work on the reference."""
        return SeparateRuns(lambda _: _FrameByFrame(self, format), encodes, threads)

    def derive(self, inputs: Columns) -> Columns:
        """Return the scores of a metric that reads the columns in `spec.inputs`."""
        return {}

    def aggregate(self, columns: Columns) -> dict[str, float]:
        """Return figures for the whole video, beside the usual pooling."""
        return {}

    def provenance(self) -> Provenance:
        """Return the reply's `engine` and `version`, and any notes and warnings."""
        package = type(self).__module__.partition(".")[0]
        return Provenance(engine=package, version=self.spec.identity or "unknown")

    def publish(self, context: Context) -> None:
        """Write the metric's files once the score is final, if `spec.writes_files`."""


@attrs.define
class _FrameByFrame:
    """The PairRun of a metric that has only `measure`."""

    metric: Metric
    format: Format
    rows: list[Any] = attrs.field(factory=list)

    def feed(self, reference: Frame, distorted: Frame) -> None:
        if len(self.rows) % self.format.step:
            self.rows.append(np.full(len(self.metric.spec.columns), math.nan))
            return
        try:
            scores = self.metric.measure(reference, distorted, self.format)
            self.rows.append(np.array(scores, np.float64).reshape(len(self.metric.spec.columns)))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            line = traceback.extract_tb(error.__traceback__)[-1]
            what = f"raised {error!r} at {line.filename}:{line.lineno}"
            if line.filename == __file__ and line.name == "feed":
                what = f"must return one number for each of {list(self.metric.spec.columns)}"
            raise pack_fault(f"{class_name(self.metric)}.measure {what}") from error

    def finish(self) -> FrameTable:
        values = np.array(self.rows, np.float64).T
        return FrameTable(dict(zip(self.metric.spec.columns, values, strict=True)))

    def close(self) -> None:
        self.rows.clear()


def check_size(what: str, least: tuple[int, int], geometry: Geometry, longer: int = 0) -> None:
    width, height = geometry.width, geometry.height
    if width < least[0] or height < least[1] or max(width, height) < longer:
        needed = f"{least[0]}x{least[1]}"
        if longer > max(least):
            needed += f", with one side of {longer} or more"
        raise ToolError(
            "frame_too_small",
            f"{what} needs frames of at least {needed}; these are {geometry.size}",
            "Measure something else: vmaf_v0.6.1 works from 33x33, and PSNR from 2x2.",
            {"scale_to": "scale_to can scale both videos up."},
        )
