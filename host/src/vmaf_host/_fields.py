"""The vocabulary of an arguments class."""

import types
import typing
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NewType

import attrs

InputFile = NewType("InputFile", Path)
"""An argument of this type is an existing file that has passed the allowlist."""
InputSource = NewType("InputSource", Path)
"""This is an InputFile that may also be `FILE#PART` or `f%04d.png`.

Use it for a video that you open as a Source, which guards each member.
"""
InputFolder = NewType("InputFolder", Path)
"""An argument of this type is an existing folder that has passed the allowlist."""
OutputFile = NewType("OutputFile", Path)
"""An argument of this type is a file that the caller may write."""
OutputFolder = NewType("OutputFolder", Path)
"""An argument of this type is a folder that the caller may write in."""
PATH_TYPES = (InputFile, InputSource, InputFolder, OutputFile, OutputFolder)

_SCHEMA = "vmaf_host.schema"
_UNLISTED = "vmaf_host.unlisted"
_FLAG = "vmaf_host.flag"


@attrs.frozen(kw_only=True)
class Flag:
    """How a command spells an argument, where its name and description alone will not do."""

    names: tuple[str, ...] = ()
    """The name defaults to the argument's with dashes, after `no-` if that defaults to true."""
    metavar: str | None = None
    help: str | None = None
    separator: str | None = None
    """A separator parts a list's items in one word. Without one, the flag is given for each."""
    dest: str | None = None
    """`dest` renames the parsed option, where a flag of the host has the argument's name."""


def argument(
    description: str = "",
    *,
    default: Any = attrs.NOTHING,
    minimum: float | None = None,
    maximum: float | None = None,
    min_items: int | None = None,
    max_items: int | None = None,
    shown_default: object = None,
    listed: bool = True,
    flag: Flag | None = None,
    metadata: Mapping[str, Any] | None = None,
) -> Any:
    """Declare a field; one with no default is required.

    `shown_default` is for a field that defaults to None because the tool must know whether it
    was given. `listed=False` accepts an argument without advertising it.
    """
    keywords = {
        "description": description or None,
        "minimum": minimum,
        "maximum": maximum,
        "minItems": min_items,
        "maxItems": max_items,
        "default": shown_default,
    }
    stated = {key: value for key, value in keywords.items() if value is not None}
    return attrs.field(
        default=default,
        kw_only=True,
        metadata={**(metadata or {}), _SCHEMA: stated, _UNLISTED: not listed, _FLAG: flag},
    )


@attrs.frozen
class Field:
    """One argument of a tool, as its schema and its checks see it."""

    name: str
    type: Any
    default: Any
    keywords: Mapping[str, Any]
    listed: bool
    flag: Flag | None

    @property
    def required(self) -> bool:
        return self.default is attrs.NOTHING


@cache
def fields_of(cls: type) -> list[Field]:
    attrs.resolve_types(cls)
    return [
        Field(
            field.name,
            _without_none(field.type),
            field.default,
            field.metadata.get(_SCHEMA, {}),
            not field.metadata.get(_UNLISTED),
            field.metadata.get(_FLAG),
        )
        for field in attrs.fields(cls)
    ]


def item_type(annotation: Any) -> Any:
    """Return X for `list[X]` and `tuple[X, ...]`, else None."""
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is list or (origin is tuple and members[1:] == (...,)):
        return members[0]
    return None


def value_type(annotation: Any) -> Any:
    """Return X for `dict[str, X]`, else None."""
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    return members[1] if origin in (dict, Mapping) and members[0] is str else None


def _without_none(annotation: Any) -> Any:
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        members = [each for each in typing.get_args(annotation) if each is not types.NoneType]
        if len(members) == 1:
            return members[0]
    return annotation
