"""JSON Schema from an arguments class: inline, with one `type` each, as clients need it."""

import json
import typing
from pathlib import PurePath
from typing import Any, Literal

import attrs

from vmaf_host._fields import PATH_TYPES, fields_of, item_type, value_type

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}


def schema_of(cls: type) -> dict[str, Any]:
    """Return a class's JSON Schema, or raise TypeError if the host cannot check or list it."""
    if not attrs.has(cls):
        raise TypeError(f"{cls!r} is not an attrs class")
    properties = {}
    fields = fields_of(cls)
    for field in fields:
        try:
            of_type = _schema_of_type(field.type)
        except TypeError as error:
            raise TypeError(f"argument {field.name!r}: {error}") from None
        schema = of_type | dict(field.keywords)
        if "description" in of_type.keys() & field.keywords:
            schema["description"] += f". {of_type['description']}"
        default = field.default
        if not (field.required or default in (None, ()) or hasattr(default, "factory")):
            if field.type in PATH_TYPES:
                raise TypeError(f"argument {field.name!r}: a default path would skip the guard")
            schema["default"] = default
        if field.listed:
            properties[field.name] = schema
    required = [field.name for field in fields if field.required]
    whole: dict[str, Any] = {"type": "object", "properties": properties}
    if required:
        whole["required"] = required
    return whole


def _schema_of_type(annotation: Any) -> dict[str, Any]:
    if annotation in PATH_TYPES:
        return {"type": "string"}
    if annotation in _SCALARS:
        return {"type": _SCALARS[annotation]}
    if typing.get_origin(annotation) is Literal:
        choices = typing.get_args(annotation)
        if len({type(choice) for choice in choices}) > 1:
            raise TypeError("the choices of a Literal must have one type")
        return {**_schema_of_type(type(choices[0])), **_among(choices)}
    if (item := item_type(annotation)) is not None:
        return {"type": "array", "items": _schema_of_type(item)}
    if (value := value_type(annotation)) is not None:
        extra = {} if value is Any else {"additionalProperties": _schema_of_type(value)}
        return {"type": "object", **extra}
    if isinstance(annotation, type) and attrs.has(annotation):
        return schema_of(annotation)
    if isinstance(annotation, type) and issubclass(annotation, PurePath):
        raise TypeError("a bare Path is not guarded; use InputFile, InputFolder or OutputFile")
    raise TypeError(f"{annotation!r} has no JSON Schema with a single type")


def _among(choices: tuple[Any, ...]) -> dict[str, Any]:
    """State a Literal's choices. Some clients refuse every tool if one has an enum of numbers."""
    if isinstance(choices[0], str):
        return {"enum": list(choices)}
    said: dict[str, Any] = {"description": f"One of {', '.join(map(json.dumps, choices))}"}
    if isinstance(choices[0], bool):
        return said
    return {"minimum": min(choices), "maximum": max(choices)} | said
