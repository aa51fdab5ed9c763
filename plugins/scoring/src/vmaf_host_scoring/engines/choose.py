"""Which engine serves a call. A GPU is used only when it is asked for."""

from vmaf_host import ToolError, nearest
from vmaf_host_scoring.arguments import MetricOptions
from vmaf_host_scoring.engines import libvmaf
from vmaf_host_scoring.engines.builtin import BuiltinEngine
from vmaf_host_scoring.engines.engine import Engine
from vmaf_host_scoring.engines.external import ExternalEngine
from vmaf_host_scoring.engines.program import find_program, optional_program
from vmaf_host_scoring.metrics.recipe import Recipe


def choose_engine(options: MetricOptions, recipe: Recipe) -> Engine:
    backend, device = _backend_and_device(options)
    reason = _reason_for_program(options, recipe, backend)
    if reason is None:
        return BuiltinEngine()
    if options.engine == "builtin":
        raise ToolError(
            "engine_missing",
            f"{reason} needs an external vmaf program, but engine is builtin",
            "Leave out engine, and set VMAF_BIN if the program is not on PATH.",
        )
    try:
        program = find_program(reason)
    except ToolError as error:
        raise (
            error
            if backend == "cpu"
            else ToolError("backend_unavailable", error.message, error.hint)
        ) from None
    if backend not in ("cpu", *program.gpu_backends):
        raise ToolError(
            "backend_unavailable",
            f"{program.path} cannot use the {backend} backend on this machine",
            f'Use backend: "cpu", or point VMAF_BIN at a vmaf program built with {backend}.',
        )
    if backend == "cuda" and options.gpumask:
        raise _contradiction("A gpumask other than 0 turns CUDA off")
    return ExternalEngine(program, backend, device, options.gpumask)


def _backend_and_device(options: MetricOptions) -> tuple[str, int | None]:
    given = {"sycl": options.sycl_device, "hip": options.hip_device, "metal": options.metal_device}
    backend: str = options.backend
    for name, device in given.items():
        if device is not None:
            if backend not in ("auto", name):
                raise _contradiction(f"{name}_device does not go with the {backend} backend")
            backend = name
    return "cpu" if backend == "auto" else backend, given.get(backend)


def _reason_for_program(options: MetricOptions, recipe: Recipe, backend: str) -> str | None:
    if backend != "cpu":
        return f"The {backend} backend"
    known = libvmaf.extractors()
    for feature in recipe.all_features():
        if feature.name not in known:
            can_exist = feature.name in libvmaf.EXTRACTOR_NAMES
            if can_exist or (options.engine != "builtin" and optional_program()):
                return f"The feature {feature.name}"
            raise ToolError(
                "invalid_feature",
                f"There is no feature {feature.name!r}{nearest(feature.name, [*known, 'xpsnr'])}",
                "list_features gives the names. An external vmaf program (VMAF_BIN) may add more.",
            )
    if options.gpumask:
        return "gpumask"
    return 'engine: "cli"' if options.engine == "cli" else None


def _contradiction(message: str) -> ToolError:
    return ToolError("invalid_arguments", message, "Leave one of them out.")
