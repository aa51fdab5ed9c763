"""Choosing the metrics that a call's arguments need, and the column that decides."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache

import attrs

from vmaf_host import Context, ToolError, nearest
from vmaf_host_media import class_name, collect_from_hook
from vmaf_host_scoring.hooks import no_onnx_pack
from vmaf_host_scoring.metrics import libvmaf
from vmaf_host_scoring.metrics.grammar import Feature, parse_feature
from vmaf_host_scoring.metrics.presets import NEG
from vmaf_host_scoring.metrics.protocol import Metric, Scale, Selection
from vmaf_host_scoring.metrics.vmaf import LibvmafFeature, Vmaf
from vmaf_host_scoring.metrics.xpsnr import Xpsnr
from vmaf_host_scoring.notices import is_inner

ALIASES = {"ms_ssim": "float_ms_ssim"} | {f"integer_{n}": n for n in ("adm", "vif", "motion")}


@cache
def own_metrics() -> list[Metric]:
    return [Vmaf(), *map(LibvmafFeature, libvmaf.EXTRACTOR_NAMES), Xpsnr()]


def catalogue(context: Context) -> dict[str, Metric]:
    """Return every metric by name. A pack's may replace one that needs an external program."""
    found: dict[str, Metric] = {}
    metrics = collect_from_hook("scoring__metrics", own_metrics, context, "spec")
    for metric in sorted(metrics, key=lambda each: each not in own_metrics()):
        name = metric.spec.name
        if name in found and not is_external(found[name]):
            owners = " and ".join(map(class_name, (found[name], metric)))
            message = f"The metric {name!r} is offered twice, by {owners}"
            raise ToolError("invalid_feature", message, "Uninstall one, or rename its metric.")
        found[name] = metric
    return found


def is_external(metric: Metric) -> bool:
    return isinstance(metric, LibvmafFeature) and metric.spec.name not in libvmaf.extractors()


def choose_metrics(
    selection: Selection, may_exist: Callable[[str], bool], columns: Iterable[str] = ()
) -> tuple[list[Metric], str | None]:
    """Return the metrics that a call needs, and the column that it names to decide.

    `may_exist` says whether an engine might know a name that no pack lists.
    """
    _check_onnx_pack(selection)
    known = catalogue(selection.context)
    by_column = {name: each.spec for each in known.values() for name in each.spec.columns}
    wanted = selection.options.metric
    if wanted and wanted not in by_column and (feature := known.get(ALIASES.get(wanted, wanted))):
        wanted = _main_column(feature) or wanted
    selection = attrs.evolve(selection, known=by_column)
    parsed = map(parse_feature, dict.fromkeys(selection.options.feature))
    features = [Feature(ALIASES.get(each.name, each.name), each.options) for each in parsed]
    _add_unlisted(features, known, may_exist)
    _check_option_names(features, known)
    choices = [known[each.name].select(each, selection) for each in features]
    named = {each.name: choice for each, choice in zip(features, choices, strict=True)}
    unnamed = [known[name].select(None, selection) for name in known if name not in named]
    chosen = list(filter(None, unnamed + choices))

    def provide(column: str, may_be_renamed: bool = False) -> str:
        if any(column in each.spec.columns for each in chosen):
            return column
        name = next((name for name in known if column in known[name].spec.columns), None)
        if may_be_renamed and name and (own := named.get(name)):
            # Options change the names of libvmaf's columns, and the caller means those.
            prefix = f"{column}_"
            if renamed := next((c for c in own.spec.columns if c.startswith(prefix)), None):
                return renamed
        options = attrs.evolve(selection.options, neg=selection.options.neg or column == NEG)
        added = name and known[name].select(Feature(name), attrs.evolve(selection, options=options))
        if added and column in added.spec.columns:
            # The call's VMAF models are one metric, so one with NEG takes the other's place.
            _add_metric(chosen, added, replaces=isinstance(known[str(name)], Vmaf))
            return column
        scales = {c: s for each in (*chosen, *known.values()) for c, s in each.spec.columns.items()}
        deciding = (c for c, scale in scales.items() if scale.higher_is_better is not None)
        raise no_such_column(column, [c for c in deciding if c != column and not is_inner(c)])

    column = wanted and provide(wanted, may_be_renamed=True)
    for name in columns:
        provide(name)
    for metric in chosen:  # which grows, since an input may have inputs
        for name in metric.spec.inputs:
            provide(name)
    return chosen, column


def _main_column(metric: Metric) -> str | None:
    """Return the first of a metric's columns that says how good a picture is."""
    scales = metric.spec.columns
    return next((name for name in scales if scales[name].higher_is_better is not None), None)


def _check_onnx_pack(selection: Selection) -> None:
    if (given := selection.tiny.given()) and not selection.context.has_pack("tinyai"):
        raise no_onnx_pack(", ".join(given))


def _add_unlisted(
    features: Iterable[Feature], known: dict[str, Metric], may_exist: Callable[[str], bool]
) -> None:
    """Add to `known` the features that no pack lists, or refuse one that no engine may have."""
    for name in (each.name for each in features):
        if name in known:
            continue
        if not may_exist(name):
            raise ToolError(
                "invalid_feature",
                f"There is no feature {name!r}{nearest(name, filter(None, known))}",
                "list_features gives the names. An external vmaf program (VMAF_BIN) may add more.",
            )
        known[name] = LibvmafFeature(name)


def _add_metric(chosen: list[Metric], added: Metric, *, replaces: bool) -> None:
    """Add a metric to those chosen; with `replaces`, in place of any of the same name."""
    places = [n for n, each in enumerate(chosen) if each.spec.name == added.spec.name]
    if places and replaces:
        chosen[places[0]] = added
    else:
        chosen.append(added)


def _check_option_names(features: Iterable[Feature], known: Mapping[str, Metric]) -> None:
    """Refuse an option that a metric does not list. libvmaf's features check their own."""
    for feature in features:
        metric = known[feature.name]
        if isinstance(metric, LibvmafFeature) or not (listed := metric.spec.options):
            continue
        for key in feature.options:
            if key not in listed:
                message = f"{feature.name} has no option {key!r}{nearest(key, listed)}"
                raise ToolError("invalid_feature", message, f"It has {', '.join(listed)}.")


def check_decides(column: str, scales: Mapping[str, Scale]) -> None:
    if column not in scales:
        raise no_such_column(column, scales)
    if scales[column].higher_is_better is None:
        raise ToolError(
            "invalid_arguments",
            f"{column} does not say how good a picture is, so it cannot decide",
            "Name a column such as vmaf, psnr_y or float_ssim.",
        )


def no_such_column(name: str, columns: Iterable[str]) -> ToolError:
    names = [each for each in dict.fromkeys(columns) if "_num" not in each and "_den" not in each]
    return ToolError(
        "invalid_arguments",
        f"There is no metric {name[:80]!r} here{nearest(name, names)}",
        f"The columns are {', '.join(names)}.",
    )
