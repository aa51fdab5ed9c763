"""Which engine serves a call. A GPU is used only when it is asked for."""

from typing import cast

import attrs

from vmaf_host import Context, ToolError, nearest
from vmaf_host_media import class_name, collect_from_hook, pack_fault
from vmaf_host_scoring.arguments import Backend, MetricOptions
from vmaf_host_scoring.engines.builtin import BuiltinEngine
from vmaf_host_scoring.engines.external import GPU_INSTALL, ExternalEngine
from vmaf_host_scoring.engines.program import GPU_BACKENDS
from vmaf_host_scoring.metrics.recipe import Engine, Recipe

_FAULTS = ("engine_not_built", "engine_failed")
"""A reply tells of an engine that was passed over for an error with one of these codes."""


def own_engines() -> list[Engine]:
    return [BuiltinEngine(), ExternalEngine()]


def engines_for(options: MetricOptions, context: Context) -> list[Engine]:
    """Return the engines that the call allows, best first."""
    every = collect_from_hook("scoring__engines", own_engines, context, "name")
    allowed = [each for each in every if options.engine.strip().lower() in ("auto", each.name)]
    if not allowed:
        names = ["auto", *(each.name for each in every)]
        raise ToolError(
            "invalid_arguments",
            f"engine: there is no {options.engine[:60]!r}{nearest(options.engine, names)}",
            f"Give one of {', '.join(names)}.",
        )
    return sorted(allowed, key=lambda each: -each.priority)


def with_engine(recipe: Recipe, options: MetricOptions, context: Context) -> Recipe:
    refusals: dict[str, ToolError] = {}
    offers = engines_for(options, context)
    is_named = options.engine.strip().lower() != "auto"
    if is_named and options.backend == "auto" and offers[0].backend != "cpu":
        options = attrs.evolve(options, backend=cast(Backend, offers[0].backend))
    backend = options.backend_and_device()[0]
    if backend not in ("cpu", *GPU_BACKENDS):
        # The external program cannot have it, so only the refusal of an engine for it can help.
        offers = [each for each in offers if each.backend == backend]
    if not offers:
        message = "The gpu backend runs only on the engine of the gpu pack"
        raise ToolError("backend_unavailable", message, f"Leave out `engine`. {GPU_INSTALL}")
    for offer in offers:
        try:
            engine = offer.accept(recipe, options)
            if engine is None:
                raise pack_fault(f"{class_name(offer)}.accept returned no engine")
            if engine.backend == backend:
                faults = (each.message for each in refusals.values() if each.code in _FAULTS)
                return attrs.evolve(recipe, engine=engine, engine_note=next(faults, None))
            message = f"The {engine.name} engine cannot use the {backend} backend"
            raise ToolError("backend_unavailable", message, "list_backends shows what can.")
        except ToolError as error:
            refusals[offer.name] = error
    # Where none will do, the program is what the caller can get.
    raise refusals.get(ExternalEngine.name) or next(iter(refusals.values()))
