"""What the pipeline needs of an engine."""

from typing import Protocol

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host import ToolError
from vmaf_host_scoring.engines import libvmaf
from vmaf_host_scoring.media.geometry import Geometry
from vmaf_host_scoring.media.video import Frame
from vmaf_host_scoring.metrics.recipe import Recipe

Column = NDArray[np.float64]


@attrs.frozen
class Scores:
    columns: dict[str, Column]
    """One value for each pair that was fed; NaN where subsampling skipped it."""
    aggregates: dict[str, float] = attrs.field(factory=dict)


class Run(Protocol):
    """One sequence of pairs. Motion is measured between neighbours in it."""

    def feed(self, reference: Frame, distorted: Frame) -> None: ...

    def finish(self) -> Scores: ...

    def close(self) -> None: ...


class Engine(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def version(self) -> str: ...

    @property
    def backend(self) -> str: ...

    def start(self, recipe: Recipe, geometry: Geometry, *, threads: int, subsample: int) -> Run: ...


def check_complete(recipe: Recipe, columns: dict[str, Column]) -> None:
    """libvmaf's threads drop their errors, so a failed feature is merely absent."""
    expected: dict[str, tuple[str, ...]] = {
        model.request.name: (model.request.name,) for model in recipe.models if recipe.predict
    }
    for feature in recipe.all_features() if recipe.predict else recipe.features:
        if known := libvmaf.extractors().get(feature.name):
            expected[str(feature)] = tuple(map(libvmaf.reported_name, known.provides))
    for what, stems in expected.items():
        if not any(name.startswith(stems) for name in columns):
            raise ToolError(
                "engine_failed",
                f"libvmaf could not measure {what}",
                "Check that its options suit these frames; the server's stderr may say more.",
            )
