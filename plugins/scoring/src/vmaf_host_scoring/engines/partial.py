"""An engine that computes some features, while libvmaf adds the rest in the same pass."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

import attrs

from vmaf_host import ToolError
from vmaf_host_media.api import Frame, Geometry
from vmaf_host_scoring.arguments import MetricOptions
from vmaf_host_scoring.engines.builtin import BuiltinEngine, check_within_libvmaf, with_predictions
from vmaf_host_scoring.metrics import libvmaf
from vmaf_host_scoring.metrics.extraction import Extraction, extractions_of
from vmaf_host_scoring.metrics.protocol import Format, FrameTable, Run
from vmaf_host_scoring.metrics.recipe import Engine, Recipe
from vmaf_host_scoring.metrics.scales import columns_of

_FROM_ALL_FRAMES = ("integer_motion2", "integer_motion3")


class PartialEngine(Engine):
    """An engine that computes some features, and leaves the rest and the models to libvmaf.

    Set `name`, and override `covers` and `start_kernels`.
    """

    def __init__(self) -> None:
        self._libvmaf = BuiltinEngine()
        self.version, self.identity = self._libvmaf.version, self._libvmaf.identity

    def covers(self, extraction: Extraction, geometry: Geometry | None) -> bool:
        """Return whether the engine gives libvmaf's columns for an extraction.

        With no geometry, it is enough that it does so at some size.
        """
        return False

    def start_kernels(
        self,
        extractions: Sequence[Extraction],
        cpumask: int,
        format: Format,
        encodes: int,
        threads: int,
    ) -> Run:
        """Return a Run that gives the extractions' columns, under libvmaf's names."""
        raise TypeError(f"the engine {self.name!r} does not override start_kernels")

    def check(self, cpumask: int, is_named: bool) -> None:
        """Raise a ToolError if the engine must not run here. `is_named` is false under "auto"."""

    def describe(self, cpumask: int) -> str:
        """Return what a reply calls the engine."""
        return self.name

    def accept(self, recipe: Recipe, options: MetricOptions) -> Engine:
        if (asked := options.backend_and_device()[0]) != self.backend:
            message = f"The {self.name} engine cannot use the {asked} backend"
            raise ToolError("engine_missing", message, "Leave out `engine` or `backend`.")
        check_within_libvmaf(recipe, attrs.evolve(options, backend="cpu"), self.name)
        own, others = self._split(recipe, None)
        if not own:
            features = ", ".join(str(each.feature) for each in others)
            message = f"The {self.name} engine does not compute {features}"
            hint = 'Give backend: "cpu", and leave out `engine`.'
            raise ToolError("engine_missing", message, hint)
        self.check(recipe.cpumask, options.engine.strip().lower() == self.name)
        return self

    def fit(self, recipe: Recipe, geometry: Geometry) -> Recipe:
        own, others = self._split(recipe, geometry)
        safe = recipe.safe_for([each.feature for each in others], geometry)
        if not own:
            note = f"The {self.name} engine does not compute {_listed(others)} at {geometry.size}"
            return attrs.evolve(safe, engine=self._libvmaf, engine_note=note)
        note = f"{self.describe(recipe.cpumask)}: {_listed(own)}"
        if others:
            note += f"; libvmaf: {_listed(others, own)}"
        return attrs.evolve(recipe, notes=safe.notes, engine_note=note)

    def start(self, recipe: Recipe, format: Format, encodes: int, threads: int) -> Run:
        own, others = self._split(recipe, format.geometry)
        if not own:  # a part of a recipe, such as CAMBI alone, may have nothing for the kernels
            return self.fit(recipe, format.geometry).start(format, encodes, threads)
        rest = tuple(each.feature for each in others)
        # libvmaf has one cpumask for the whole process, so its models get its features' mask too.
        safe = recipe.safe_for(rest, format.geometry)
        joint = _JointRun(safe, format)
        with ExitStack() as started:
            started.push(joint)
            joint.add(self.start_kernels(own, recipe.cpumask, format, encodes, threads))
            if rest:
                alone = attrs.evolve(safe, models=(), features=rest)
                joint.add(self._libvmaf.start(alone, format, encodes, threads))
            started.pop_all()
        return joint

    def _split(
        self, recipe: Recipe, geometry: Geometry | None
    ) -> tuple[list[Extraction], list[Extraction]]:
        every = extractions_of(recipe.all_features())
        own = [each for each in every if self.covers(each, geometry)]
        return own, [each for each in every if each not in own]


class _JointRun(ExitStack):
    """Runs that are fed the same frames, and whose columns then feed the models."""

    def __init__(self, recipe: Recipe, format: Format) -> None:
        super().__init__()
        self._recipe, self._format = recipe, format
        self._runs: list[Run] = []
        every = extractions_of(recipe.all_features())
        self._names = [_names_of(each) for each in every]

    def add(self, run: Run) -> None:
        self._runs.append(self.enter_context(closing(run)))

    def feed(self, reference: Frame | None, distorted: Sequence[Frame | None]) -> None:
        for run in self._runs:
            run.feed(reference, distorted)

    def finish(self) -> list[FrameTable]:
        return [*map(self._joined, zip(*(run.finish() for run in self._runs), strict=True))]

    def _joined(self, parts: Sequence[FrameTable]) -> FrameTable:
        found = {name: column for each in parts for name, column in each.columns.items()}
        columns = {name: found[name] for name in sorted(found, key=self._place)}
        if columns and self._recipe.model_columns():
            columns = with_predictions(self._recipe, self._format, columns)
        return FrameTable(columns, {k: v for each in parts for k, v in each.aggregates.items()})

    def _place(self, column: str) -> tuple[bool, int]:
        """Return a column's place in libvmaf's order, which programs may rely on in an export."""
        owners = (n for n, names in enumerate(self._names) if column in names)
        return column.startswith(_FROM_ALL_FRAMES), next(owners, len(self._names))


def _names_of(extraction: Extraction) -> set[str]:
    """Return the names of an extraction's columns, and those that libvmaf stores them by.

    libvmaf reports a few columns under their stored names.
    """
    stored = libvmaf.extractors()[extraction.name].provides
    return {*columns_of(extraction.feature), *(each + extraction.suffix for each in stored)}


def _listed(extractions: Sequence[Extraction], elsewhere: Sequence[Extraction] = ()) -> str:
    """List the extractors, with the options of any that also runs elsewhere."""
    twice = {each.name for each in elsewhere}
    return ", ".join(sorted({str(e.feature) if e.name in twice else e.name for e in extractions}))
