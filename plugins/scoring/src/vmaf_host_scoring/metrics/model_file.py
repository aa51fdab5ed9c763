"""Checking a VMAF model's JSON. libvmaf names no cause, and scores with some broken ones."""

import json
import math
import re
from pathlib import Path
from typing import Any

from vmaf_host import ToolError, open_regular
from vmaf_host_scoring.metrics.conversion_target import ConversionTarget

_MAX_BYTES = 20_000_000
_CHOICES = {
    "model_type": ("LIBSVMNUSVR", "BOOTSTRAP_LIBSVMNUSVR", "RESIDUEBOOTSTRAP_LIBSVMNUSVR"),
    "norm_type": ("linear_rescale", "none"),
    "svm_type": ("nu_svr", "epsilon_svr"),
    "kernel_type": ("rbf", "linear", "polynomial", "sigmoid"),
}
_FIELDS = {
    "chroma_correction_parameter", "conversion_target", "feature_dict", "feature_names",
    "feature_opts_dicts", "intercepts", "model", "model_type", "norm_type", "score_clip",
    "score_transform", "slopes",
}  # fmt: skip
_DESCRIPTIVE = re.compile(
    r"_.*|author|comment|date|description|licen[cs]e|metadata|name|notes?|version"
)
_SVM_NUMBERS = ("degree", "gamma", "coef0", "nr_class", "total_sv", "rho", "probA")
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def read_definition(path: Path) -> dict[str, Any]:
    with open_regular(path) as file:
        text = file.read(_MAX_BYTES)
    try:
        definition = json.loads(text)
        _require(isinstance(definition, dict), "it holds no JSON object")
        _require(definition.keys() & {"model_dict", "0"}, "it lacks 'model_dict'")
        for part in [definition] if "model_dict" in definition else definition.values():
            _require(isinstance(part["model_dict"], dict), "model_dict must be an object")
            _check_details(part["model_dict"])
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ToolError(
            "invalid_model",
            f"{path} is not a VMAF model in JSON that can be used: {cause}",
            "Give a JSON model as in libvmaf's model folder.",
            {"tiny_model": "ONNX models go in tiny_model."},
        ) from None
    return dict(definition)


def _check_details(details: dict[str, Any]) -> None:
    for key in details:
        _require(key in _FIELDS or _DESCRIPTIVE.fullmatch(key), _unknown(key))
    if "conversion_target" in details:
        ConversionTarget.parse(details["conversion_target"])
    names = details["feature_names"]
    is_listed = isinstance(names, list) and all(isinstance(name, str) for name in names)
    _require(names and is_listed, "feature_names must list names")
    _require(isinstance(details["model"], str), "model must be a libsvm model")
    _check_choice("norm_type", details["norm_type"])
    _check_choice("model_type", details.get("model_type", "LIBSVMNUSVR"))
    if details["norm_type"] != "none":
        for key in ("slopes", "intercepts"):
            problem = f"{key} must have one number more than feature_names"
            _require(_are_numbers(details[key], len(names) + 1), problem)
        _require(details["slopes"][0], "the first of the slopes, which scales the score, is 0")
    clip = details.get("score_clip", [0, 1])
    _require(_are_numbers(clip, 2) and clip[0] < clip[1], "score_clip must be [lowest, highest]")
    _check_transform(details.get("score_transform", {}))
    options = details.get("feature_opts_dicts") or [{}] * len(names)
    is_each = len(options) == len(names) and all(isinstance(each, dict) for each in options)
    _require(is_each, "feature_opts_dicts must match feature_names")
    for key, value in (pair for each in options for pair in each.items()):
        _require(not key.endswith("path"), "a model may not name other files")
        _require(isinstance(value, str | int | float), f"the option {key[:40]} has no plain value")
    _check_svm(details["model"], len(names))


def _check_transform(transform: Any) -> None:
    _require(isinstance(transform, dict), "score_transform must be an object")
    for key, value in transform.items():
        fits = {
            **dict.fromkeys(("p0", "p1", "p2"), value is None or _are_numbers([value], 1)),
            **dict.fromkeys(("out_lte_in", "out_gte_in"), value in ("true", "false")),
            "enabled": isinstance(value, bool),
            "knots": value is None
            or (isinstance(value, list) and all(_are_numbers(each, 2) for each in value)),
        }
        _require(key in fits or _DESCRIPTIVE.fullmatch(key), _unknown(f"score_transform.{key}"))
        _require(fits.get(key, True), f"score_transform's {key} cannot be {json.dumps(value)[:40]}")


def _check_svm(text: str, features: int) -> None:
    head, found, body = re.sub(r"[ \t\r]+\n", "\n", text).partition("\nSV\n")
    _require(found, "its libsvm model has no line SV, with support vectors after it")
    header = dict(line.strip().partition(" ")[::2] for line in head.splitlines() if line.strip())
    for key in ("svm_type", "kernel_type", "nr_class", "total_sv", "rho"):
        _require(key in header, f"its libsvm model lacks {key}")
    _require("gamma" in header or header["kernel_type"] == "linear", "its libsvm model lacks gamma")
    for key, value in header.items():
        if key in _CHOICES:
            _check_choice(key, value)
        else:
            is_known = key in _SVM_NUMBERS and re.fullmatch(_NUMBER, value)
            _require(is_known, f"its libsvm model has the line {f'{key} {value}'[:60]!r}")
    _require(header["nr_class"] == "2", "its libsvm model must have nr_class 2")
    vectors = [line.split() for line in body.splitlines() if line.strip()]
    problem = f"its libsvm model has {len(vectors)} support vectors, not {header['total_sv']}"
    _require(str(len(vectors)) == header["total_sv"], problem)
    for number, (weight, *values) in enumerate(vectors, 1):
        slots = [re.fullmatch(rf"(\d+):{_NUMBER}", each) for each in values]
        _require(
            re.fullmatch(_NUMBER, weight) and all(slots), f"support vector {number} is garbled"
        )
        problem = f"support vector {number} has more features than the {features} that are named"
        _require(all(slot and 1 <= int(slot[1]) <= features for slot in slots), problem)


def _unknown(field: str) -> str:
    return f"its field {field[:60]!r} is not implemented, and may be meant to change the score"


def _check_choice(key: str, value: object) -> None:
    problem = f"{key} is {repr(value)[:40]}, and must be {' or '.join(_CHOICES[key])}"
    _require(value in _CHOICES[key], problem)


def _are_numbers(values: object, count: int) -> bool:
    if not isinstance(values, list) or len(values) != count:
        return False
    return all(type(each) in (int, float) and math.isfinite(each) for each in values)


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)
