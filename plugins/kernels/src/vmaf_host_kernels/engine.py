"""The engine that `engine: "native"` names, and that `auto` prefers."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from vmaf_host import Check, ToolError
from vmaf_host_kernels.check import disagreement
from vmaf_host_kernels.library import COMPILED, Library, libraries
from vmaf_host_kernels.run import KERNELS, NativeRun
from vmaf_host_media.api import Geometry, code_digest
from vmaf_host_scoring.api import (
    Engine,
    Extraction,
    Format,
    PartialEngine,
    Recipe,
    Run,
)

_NAMES = {
    "vnni": "AVX-512 VNNI",
    "avx512": "AVX-512",
    "avx2": "AVX2",
    "neon": "NEON",
    "plain": "plain C",
}


class NativeEngine(PartialEngine):
    """The engine that runs this pack's C kernels in the calling process."""

    name, priority = "native", 20

    def __init__(self) -> None:
        super().__init__()
        # Without the instruction set: all give the same bits, so a cluster can mix them.
        self.identity += f" {source_digest()}"

    def covers(self, extraction: Extraction, geometry: Geometry | None) -> bool:
        return extraction.name in KERNELS and KERNELS[extraction.name].covers(extraction, geometry)

    def accept(self, recipe: Recipe, options: Any) -> Engine:
        engine = super().accept(recipe, options)
        # Only the kernels that will run, since every command pays for their check.
        checked_library(recipe.cpumask, {each.name for each in recipe.all_features()})
        return engine

    def check(self, cpumask: int, is_named: bool) -> None:
        if libraries(cpumask=cpumask)[0].name == "plain" and not is_named:
            message = "Without vector instructions the native engine may be slower than libvmaf"
            raise ToolError("engine_missing", message, 'engine: "native" runs it all the same.')

    def describe(self, cpumask: int) -> str:
        return f"native ({_NAMES[libraries(cpumask=cpumask)[0].name]})"

    def start_kernels(
        self,
        extractions: Sequence[Extraction],
        cpumask: int,
        format: Format,
        encodes: int,
        threads: int,
    ) -> Run:
        return NativeRun(libraries(cpumask=cpumask)[0], extractions, format, encodes, threads)


def health_check() -> Check:
    try:
        name = checked_library(0).name
    except ToolError as error:
        return Check(
            "native engine", "warn", f"{error.message}. libvmaf scores instead. {error.hint}"
        )
    unused = "; auto prefers libvmaf to it" if name == "plain" else ""
    built = f"built with {COMPILED.record()['compiler']}"
    return Check("native engine", "ok", f"{_NAMES[name]}, {built}; equal to libvmaf{unused}")


def checked_library(cpumask: int, features: Iterable[str] = KERNELS) -> Library:
    """Return the fastest library that is allowed, once its kernels for the features are checked."""
    library = libraries(cpumask=cpumask)[0]
    if fault := disagreement(library, frozenset(KERNELS.keys() & features)):
        raise ToolError(
            "engine_failed",
            f"The native engine's {_NAMES[library.name]} code differs from libvmaf here: {fault}",
            f"Report this. Name another compiler in CC, and {COMPILED.reinstall}",
        )
    return library


@cache
def source_digest() -> str:
    """Return a digest that changes with the kernels' code."""
    return f"{code_digest('vmaf_host_kernels')} {COMPILED.record().get('source', '')}"
