"""A command's flags and help, from the class of its tool's arguments."""

from __future__ import annotations

import argparse
import math
import re
import typing
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal

import attrs

from vmaf_host._fields import PATH_TYPES, Field, Flag, fields_of, item_type, value_type


@attrs.frozen(kw_only=True)
class Flags:
    """A flag for each of a tool's arguments, but for those that are objects.

    The help lists a flag if its argument has a description or a `Flag`.
    """

    arguments: type = attrs.field(kw_only=False)
    without: Collection[str] = ()
    """`without` names the arguments that the command fills in itself, or has no use for."""
    spelt: Mapping[str, Flag] = attrs.Factory(dict)
    """`spelt` holds the flags that this command spells or explains in a way of its own."""

    def add_to(self, parser: argparse._ActionsContainer) -> None:
        """Add the flags to a parser, such as `--page-size` for `page_size`."""
        for field, flag in self._flags():
            names, dest, about = _names(field, flag), flag.dest or field.name, _help(field, flag)
            parser.add_argument(*names, dest=dest, default=None, help=about, **_syntax(field, flag))

    def names(self) -> dict[str, str]:
        """Return the flag of each argument, but for the switches that turn something off."""
        flags = ((field, flag) for field, flag in self._flags() if field.default is not True)
        return {field.name: _names(field, flag)[-1] for field, flag in flags}

    def given(self, options: argparse.Namespace) -> dict[str, Any]:
        """Return the arguments whose flags were given."""
        found = {}
        for field, flag in self._flags():
            if (value := getattr(options, flag.dest or field.name)) is None:
                continue
            if flag.separator:
                value = value.split(flag.separator)
            elif value_type(field.type):
                value = dict(each.partition("=")[::2] for each in value)
            found[field.name] = value
        return found

    def _flags(self) -> Iterator[tuple[Field, Flag]]:
        for field in fields_of(self.arguments):
            if field.listed and field.name not in self.without and not attrs.has(field.type):
                yield field, self.spelt.get(field.name) or field.flag or _UNSTATED


_UNSTATED = Flag()


def finite_number(text: str) -> float:
    """Parse a flag's value, for argparse's `type`."""
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise argparse.ArgumentTypeError(f"{text!r} is not a number")


def _names(field: Field, flag: Flag) -> tuple[str, ...]:
    dashed = field.name.replace("_", "-")
    return flag.names or (f"--no-{dashed}" if field.default is True else f"--{dashed}",)


def _syntax(field: Field, flag: Flag) -> dict[str, Any]:
    """Say how the flag takes its value. Bounds and choices are left to the tool's own checks."""
    kind = field.type
    if kind is bool:
        return {"action": "store_false" if field.default is True else "store_true"}
    if flag.separator:
        return {"metavar": flag.metavar}
    if value_type(kind):
        return {"action": "append", "metavar": flag.metavar or "KEY=VALUE"}
    if item_type(kind):
        return {"action": "append", "metavar": flag.metavar}
    metavar = "PATH" if kind in PATH_TYPES else None
    if typing.get_origin(kind) is Literal:
        choices = typing.get_args(kind)
        kind, metavar = type(choices[0]), f"{{{','.join(map(str, choices))}}}"
    parse = {int: int, float: finite_number}.get(kind, str)
    return {"type": parse, "metavar": flag.metavar or metavar}


def _help(field: Field, flag: Flag) -> str:
    description = field.keywords.get("description", "")
    if flag is _UNSTATED and not description:
        return argparse.SUPPRESS
    # The help's other lines begin in lower case, but an initialism stays as it is.
    if not re.match(r".[A-Z:]", description):
        description = description[:1].lower() + description[1:]
    parts = [flag.help or description]
    default = field.keywords.get("default", field.default)
    if type(default) in (str, int, float) and "default" not in parts[0]:
        parts.append(f"default: {default}")
    if (item_type(field.type) or value_type(field.type)) and not flag.separator:
        parts.append("repeatable")
    return "; ".join(filter(None, parts)).replace("%", "%%")
