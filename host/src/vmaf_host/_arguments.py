"""The conversion of a caller's JSON to a checked, guarded arguments object."""

import json
import math
import re
import typing
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from functools import cache, partial
from pathlib import PurePath
from typing import Any, Literal

import attrs
import cattrs

from vmaf_host._errors import ARGUMENTS_HINT, ToolError, nearest, shortened
from vmaf_host._fields import (
    PATH_TYPES,
    Field,
    InputFile,
    InputFolder,
    InputSource,
    OutputFile,
    OutputFolder,
    fields_of,
    item_type,
    value_type,
)
from vmaf_host._guard import Guard

MAX_NESTING = 50
MAX_ITEMS = 20_000
_FAULTS_SHOWN = 20
# Building a converter costs more than using it, so there is one, and this is each call's guard.
_path_checks: ContextVar[dict[Any, Callable[[str], object]]] = ContextVar("path_checks")


class _Faults(Exception):
    """Errors, each with its place in the arguments."""

    def __init__(self, found: list[tuple[str, ToolError]]) -> None:
        self.found = found


def parse_arguments(cls: type, raw: Mapping[str, Any], guard: Guard) -> Any:
    """Build `cls`, or raise one ToolError that names every bad argument."""
    if _too_deep(raw, MAX_NESTING):
        raise _invalid(f"The arguments are nested more than {MAX_NESTING} levels deep.")
    overwrite = _decoded(raw.get("overwrite")) is True
    _path_checks.set(
        {
            InputFile: guard.input_file,
            InputSource: guard.input_source,
            InputFolder: guard.input_folder,
            OutputFile: partial(guard.output_file, overwrite=overwrite),
            OutputFolder: guard.output_folder,
        }
    )
    try:
        return _converter().structure(raw, cls)
    except _Faults as faults:
        raise _combined(faults.found) from None


@cache
def _converter() -> cattrs.BaseConverter:
    converter = cattrs.BaseConverter()

    def register(applies: Callable[[Any], object], hook: Callable[..., Any]) -> None:
        converter.register_structure_hook_func(
            lambda annotation: bool(applies(annotation)), partial(hook, converter)
        )

    for scalar in (str, int, float, bool):
        converter.register_structure_hook(scalar, _scalar)
    register(attrs.has, _instance)
    register(item_type, _sequence)
    register(value_type, _mapping)
    register(lambda annotation: typing.get_origin(annotation) is Literal, _choice)
    register(PATH_TYPES.__contains__, _path)
    return converter


def _path(_: cattrs.BaseConverter, value: Any, kind: Any) -> object:
    return _path_checks.get()[kind](_scalar(value, str))


def _scalar(value: Any, kind: type) -> Any:
    if kind is str:
        if type(value) in (int, float) or isinstance(value, PurePath):
            return str(value)
        if not isinstance(value, str):
            raise _expected("text", value)
        if "\0" in value:
            raise _invalid("holds a NUL character")
        return value
    decoded = _decoded(value)
    if kind is bool:
        if not isinstance(decoded, bool):
            raise _expected("true or false", value)
        return decoded
    if type(decoded) not in (int, float) or not abs(decoded) < 2**64 or math.isnan(decoded):
        raise _expected("an integer" if kind is int else "a number", value)
    if kind is int and decoded != int(decoded):
        raise _expected("an integer", value)
    return kind(decoded)


def _choice(_: cattrs.BaseConverter, value: Any, annotation: Any) -> Any:
    choices = typing.get_args(annotation)
    try:
        if (chosen := _scalar(value, type(choices[0]))) in choices:
            return chosen
        for choice in choices:
            if str(choice).lower() == str(chosen).strip().lower():
                return choice
    except ToolError:
        pass
    error = _expected("one of " + ", ".join(map(str, choices)), value)
    names = [each for each in choices if isinstance(each, str)]
    raise _invalid(error.message + nearest(str(value), names))


def _sequence(converter: cattrs.BaseConverter, value: Any, annotation: Any) -> Any:
    items = _decoded(value)
    if not isinstance(items, list | tuple):
        example = json.dumps([value] if isinstance(value, str) and len(value) < 80 else ["a", "b"])
        raise _expected(f"a JSON array, such as {example}", value)
    if len(items) > MAX_ITEMS:
        raise _invalid(f"has {len(items)} items; the most is {MAX_ITEMS}")
    kind = item_type(annotation)
    steps = ((f"[{n}]", partial(converter.structure, item, kind)) for n, item in enumerate(items))
    return typing.get_origin(annotation)(_collect(steps))


def _mapping(converter: cattrs.BaseConverter, value: Any, annotation: Any) -> Any:
    given, kind = _object(value), value_type(annotation)
    if len(given) > MAX_ITEMS:
        raise _invalid(f"has {len(given)} items; the most is {MAX_ITEMS}")
    if kind is Any and _too_deep(given, MAX_NESTING):  # it may have come as a string
        raise _invalid(f"is nested more than {MAX_NESTING} levels deep")
    steps = (
        (f".{shortened(key, 60)}", partial(converter.structure, given[key], kind)) for key in given
    )
    return dict(zip(given, _collect(steps), strict=True))


def _instance(converter: cattrs.BaseConverter, value: Any, cls: type) -> Any:
    given = _object(value)
    fields = {field.name: field for field in fields_of(cls)}

    def build(name: str) -> Any:
        if name not in fields:
            raise _invalid("unknown argument" + nearest(name, fields))
        if given.get(name) is None:
            raise _invalid("is required")
        return _bounded(converter.structure(given[name], fields[name].type), fields[name])

    unknown = [name for name in given if name not in fields][: _FAULTS_SHOWN + 1]
    wanted = [name for name, f in fields.items() if f.required or given.get(name) is not None]
    names = unknown + wanted
    values: dict[str, Any] = {}
    found: list[tuple[str, ToolError]] = []
    for name in names:
        try:
            (values[name],) = _collect([(f".{shortened(name, 60)}", partial(build, name))])
        except _Faults as faults:
            found += faults.found
    if all(name in values for name, field in fields.items() if field.required):
        try:
            instance = cls(**values)
        except ToolError as error:
            found.append(("", error))
        except ValueError as error:
            # A rule about a field that has failed would only miss it.
            failed = set(names) - set(values)
            rules = (r for r in str(error).split("; ") if not failed & set(re.findall(r"\w+", r)))
            found += [("", _invalid(rule)) for rule in rules]
    if found:
        raise _Faults(found)
    return instance


def _bounded(value: Any, field: Field) -> Any:
    bounds = field.keywords
    if "minimum" in bounds and value < bounds["minimum"]:
        raise _expected(f"at least {bounds['minimum']}", value)
    if "maximum" in bounds and value > bounds["maximum"]:
        raise _expected(f"at most {bounds['maximum']}", value)
    if "minItems" in bounds and len(value) < bounds["minItems"]:
        raise _invalid(f"needs at least {bounds['minItems']} item(s)")
    if "maxItems" in bounds and len(value) > bounds["maxItems"]:
        raise _invalid(f"has {len(value)} items; the most is {bounds['maxItems']}")
    return value


def _collect(steps: Iterable[tuple[str, Callable[[], Any]]]) -> list[Any]:
    values, found = [], []
    for place, step in steps:
        try:
            values.append(step())
        except ToolError as error:
            found.append((place, error))
        except _Faults as inner:
            found += [(place + deeper, error) for deeper, error in inner.found]
        if len(found) > _FAULTS_SHOWN:
            break
    if found:
        raise _Faults(found)
    return values


def _combined(found: list[tuple[str, ToolError]]) -> ToolError:
    shown = found[:_FAULTS_SHOWN]
    lines = [f"{place[1:]}: {error}" if place else str(error) for place, error in shown]
    if len(found) > len(shown):
        lines.append("and more")
    codes = {error.code for _, error in found}
    return ToolError(
        codes.pop() if len(codes) == 1 else "invalid_arguments",
        "; ".join(lines),
        " ".join(dict.fromkeys(error.hint for _, error in shown)),
        {names: cure for _, error in shown for names, cure in error.advice.items()},
    )


def _object(value: Any) -> Mapping[str, Any]:
    decoded = _decoded(value)
    if not isinstance(decoded, Mapping):
        raise _expected("a JSON object", value)
    return decoded


def _decoded(value: Any) -> Any:
    """Decode a string of JSON, since clients often send numbers, booleans and arrays as strings."""
    if isinstance(value, str):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def _too_deep(value: Any, levels: int) -> bool:
    children = value.values() if isinstance(value, Mapping) else value
    if not isinstance(value, Mapping | list | tuple):
        return False
    return levels == 0 or any(_too_deep(child, levels - 1) for child in children)


def _expected(what: str, value: Any) -> ToolError:
    return _invalid(f"must be {what}, not {shortened(repr(value), 80)}")


def _invalid(message: str) -> ToolError:
    return ToolError("invalid_arguments", message, ARGUMENTS_HINT)
