"""The JSON file beside a model, which says how to feed it."""

import json
import math
import os
import re
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Context, ToolError, open_regular

VERSION = 1
READ_KEYS = (
    "sidecar_version", "name", "kind", "output_names", "feature_order", "features", "feature_names",
    "feature_mean", "input_mean", "feature_std", "input_std", "onnx_has_scaler", "quant_mode",
    "encoder_vocab", "codec_preset_norm", "codec_preset_value", "codec_crf_norm", "codec_crf_min",
    "codec_crf_max", "sha256", "target_sha256", "pooling", "higher_is_better", "vmaf_model",
)  # fmt: skip
# These describe a model, in VMAFx's sidecars or anyone's, and say nothing of how to feed it.
_DESCRIPTIVE = re.compile(
    r"id|notes?|comments?|description|licen[cs]e\w*|authors?|version|training|onnx|(onnx_)?opset"
    r"|(in|out)put_(names?|shape)|arch|n_params|int8_sha256|quant_accuracy_budget_plcc|corpus\w*"
    r"|codec_aware|codec_block_layout|encoder_vocab_version|gate_passed|loso_\w+|[_$].*"
)
_MAX_BYTES = 1 << 20
_MAX_ITEMS = 32
_LIKE_A_MEAN = re.compile(r"((norm|scaler|features?|inputs?|x)_)?(means?|mu)_?")


@attrs.frozen(kw_only=True)
class Sidecar:
    path: Path | None = None
    name: str | None = None
    kind: str = "fr"
    output_names: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    has_scaler: bool | None = None
    quant_mode: str = "fp32"
    encoders: tuple[str, ...] = ()
    preset_value: float | None = None
    """A preset value is a constant that the model gets in place of the preset's ordinal."""
    crf_range: tuple[float, float] | None = None
    states_codec_scaling: bool = False
    sha256: str | None = None
    target_sha256: str | None = None
    """The target's digest is that of the viewer scores that the model was fitted to."""
    vmaf_model: str | None = None
    pooling: str = "frame"
    higher_is_better: bool = True
    unknown_keys: tuple[str, ...] = ()
    unread_scaling: tuple[str, ...] = ()
    """`unread_scaling` lists keys that look like a scaling, but have no agreed meaning."""


def read_json(path: Path, context: Context, code: str) -> dict[str, Any]:
    with open_regular(context.guard.input_file(path)) as file:
        text = file.read(_MAX_BYTES + 1)
    try:
        if len(text) > _MAX_BYTES:
            raise ValueError("it is larger than 1 MiB")
        document = json.loads(text)
        if not isinstance(document, dict):
            raise ValueError("it holds no JSON object")
    except (ValueError, RecursionError) as error:
        raise ToolError(code, f"{path} cannot be read: {error}", "Mend that file.") from None
    return document


def read_sidecar(model: Path, context: Context) -> Sidecar:
    paths = [model.with_suffix(".json")]
    if model.name.endswith(".int8.onnx"):
        # A quantised copy takes its inputs as the original does.
        paths.insert(0, model.with_name(model.name.removesuffix(".int8.onnx") + ".json"))
    path = next(filter(os.path.lexists, paths), None)
    if path is None:
        return Sidecar()
    try:
        return _parsed(read_json(path, context, "invalid_sidecar"), path)
    except (ValueError, OverflowError) as error:
        raise ToolError("invalid_sidecar", f"{path}: {error}", "Mend that file.") from None


def _parsed(document: dict[str, Any], path: Path) -> Sidecar:
    def one(key: str, kind: type, default: Any = None) -> Any:
        value = document.get(key)
        return default if value is None else _typed(key, value, kind)

    def many(kind: type, *keys: str) -> tuple[Any, ...]:
        key = next((key for key in keys if document.get(key)), keys[0])
        values = one(key, list, [])
        for other in keys:
            if document.get(other) and document[other] != values:
                raise ValueError(f"{key} and {other} mean the same, and differ")
        if len(values) > _MAX_ITEMS:
            raise ValueError(f"{key} has more than {_MAX_ITEMS} items")
        return tuple(_typed(key, each, kind) for each in values)

    def norm(key: str, default: str, other: str, *needs: str) -> Any:
        chosen = one(key, str, default)
        if chosen not in (default, other):
            raise ValueError(f"{key} must be {default} or {other}")
        values = tuple(one(each, float) for each in needs) if chosen == other else None
        if values and None in values:
            raise ValueError(f"{key} {other} needs {' and '.join(needs)}")
        return values

    if one("sidecar_version", float, VERSION) > VERSION:
        raise ValueError("its sidecar_version is of a later release of vmaf-host")
    norm("pooling", "frame", "clip")
    preset = norm("codec_preset_norm", "ordinal", "constant", "codec_preset_value")
    sidecar = Sidecar(
        path=path,
        name=one("name", str),
        kind=one("kind", str, "fr"),
        output_names=many(str, "output_names"),
        features=many(str, "feature_order", "features", "feature_names"),
        mean=many(float, "feature_mean", "input_mean"),
        std=many(float, "feature_std", "input_std"),
        has_scaler=one("onnx_has_scaler", bool),
        quant_mode=one("quant_mode", str, "fp32"),
        encoders=tuple(each.lower() for each in many(str, "encoder_vocab")),
        preset_value=preset and preset[0],
        crf_range=norm("codec_crf_norm", "div63", "minmax", "codec_crf_min", "codec_crf_max"),
        states_codec_scaling=bool(document.keys() & {"codec_preset_norm", "codec_crf_norm"}),
        sha256=one("sha256", str),
        target_sha256=one("target_sha256", str),
        vmaf_model=one("vmaf_model", str),
        pooling=one("pooling", str, "frame"),
        higher_is_better=one("higher_is_better", bool, True),
        unknown_keys=tuple(
            k for k in document if not (k in READ_KEYS or _DESCRIPTIVE.fullmatch(k))
        ),
        unread_scaling=tuple(k for k in document if _LIKE_A_MEAN.fullmatch(k) and document[k]),
    )
    _check_scaling(sidecar)
    return sidecar


def _check_scaling(sidecar: Sidecar) -> None:
    if len(sidecar.mean) != len(sidecar.std) or min(sidecar.std, default=0) < 0:
        raise ValueError("the means and deviations must be as many, and no deviation negative")
    if sidecar.std and not any(sidecar.std):
        raise ValueError("every deviation is 0, so no feature would be scaled")


def _typed(key: str, value: Any, kind: type) -> Any:
    if kind is float and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    if kind is float or not isinstance(value, kind):
        wanted = {float: "a number", str: "text", bool: "true or false", list: "a list"}[kind]
        raise ValueError(f"{key} holds {repr(value)[:60]} where it needs {wanted}")
    return value
