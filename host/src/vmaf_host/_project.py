"""A project's settings file, which gives commands their defaults. No server reads it."""

import argparse
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from vmaf_host._errors import ToolError, nearest
from vmaf_host._terminal import Command

FILE_NAME = "vmaf-host.toml"
_VERSION = 1
_FILE_SUFFIXES = (".json", ".toml")


@attrs.frozen
class _Setting:
    """One key of the file, as the value of one command's option."""

    key: str
    line: int
    dest: str
    value: Any


@attrs.frozen
class Project:
    """The settings that a command took from a project's file."""

    path: Path | None = None
    used: tuple[_Setting, ...] = ()

    @property
    def note(self) -> dict[str, Any]:
        """Return what a command's output says of the file, which is nothing if none was used."""
        used = {each.key: each.value for each in self.used}
        return {"file": self.path, "used": used} if used else {}

    def origins(self, error: ToolError) -> str:
        """Return a line that says where each setting is, of those that an error may be about."""

        def is_named(setting: _Setting) -> bool:
            values = setting.value if isinstance(setting.value, list) else [setting.value]
            return any(str(each) in error.message for each in (setting.dest, *values))

        suspects = list(filter(is_named, self.used)) or self.used
        places = ", ".join(f"{each.key} on line {each.line}" for each in suspects)
        return f"\n{self.path} sets {places}; --no-settings leaves it out." if places else ""


def apply_project(
    command: Command, commands: Mapping[str, Command], options: argparse.Namespace
) -> Project:
    """Fill in the options that no flag gave, from the nearest project file."""
    if not command.settings or options.no_settings:
        return Project()
    paths = (folder / FILE_NAME for folder in (Path.cwd(), *Path.cwd().parents))
    if not (path := next(filter(os.path.lexists, paths), None)):
        return Project()
    given = {name for name, value in vars(options).items() if value not in (None, [])}
    # A flag such as `--set model=auto` gives a setting too.
    given |= {pair.partition("=")[0] for pair in getattr(options, "set", None) or ()}
    found = {e.dest: e for name, e in _File(path, commands).settings() if name == command.name}
    used = [
        each for dest, each in found.items() if given.isdisjoint((dest, *command.settings[dest]))
    ]
    for each in used:
        setattr(options, each.dest, each.value)
    return Project(path, tuple(used))


class _File:
    """A reader that checks the whole file, whichever command is running."""

    def __init__(self, path: Path, commands: Mapping[str, Command]) -> None:
        import tomllib

        self._path = path
        self._keys: dict[tuple[str, str, str], str] = {}
        self._flags = {name: _flags_of(each) for name, each in commands.items() if each.settings}
        try:
            self._text = path.read_text(encoding="utf-8-sig")
            self._table = tomllib.loads(self._text)
        except OSError as error:
            message = f"{path} cannot be read: {error.strerror}"
            raise ToolError("invalid_arguments", message, "Mend it, or remove it.") from None
        except (ValueError, RecursionError) as error:
            hint = 'Save it as UTF-8, with text in straight quotes, as in model = "auto".'
            raise ToolError("invalid_arguments", f"{path} is not TOML: {error}", hint) from None

    def settings(self) -> Iterator[tuple[str, _Setting]]:
        """Yield each command's name with its settings, the general ones before its table's."""
        if self._table.pop("version", _VERSION) != _VERSION:
            cause = f"this release reads only version {_VERSION}"
            raise self._fault(self._line("", "version"), cause, "Upgrade vmaf-host.")
        tables = {name: each for name, each in self._table.items() if isinstance(each, dict)}
        for key, value in self._table.items():
            if key not in tables:
                yield from self._of_key("", key, value)
        for name, table in tables.items():
            if name not in self._flags:
                cause = f"[{name}] is no command that has settings{nearest(name, self._flags)}"
                raise self._fault(self._line("", name), cause, f"Use {', '.join(self._flags)}.")
            for key, value in table.items():
                yield from self._of_key(name, key, value)

    def _of_key(self, table: str, key: str, value: Any) -> Iterator[tuple[str, _Setting]]:
        line, spelt = self._line(table, key), key.lower().replace("-", "_")
        commands = [table] if table else list(self._flags)
        known = sorted({each for name in commands for each in self._flags[name]})
        if spelt not in known:
            cause = f"{key} cannot be set here{nearest(spelt, known)}"
            raise self._fault(line, cause, f"The keys are {', '.join(known)}.")
        for name in commands:
            if action := self._flags[name].get(spelt):
                if (earlier := self._keys.setdefault((table, name, action.dest), key)) != key:
                    raise self._fault(line, f"{key} and {earlier} are one setting", "Keep one.")
                try:
                    yield name, _Setting(key, line, action.dest, self._value(action, value))
                except (ValueError, argparse.ArgumentTypeError):
                    hint = f"Give one value, as for {action.option_strings[0]}."
                    raise self._fault(line, f"{key} cannot be {value!r}", hint) from None

    def _value(self, action: argparse.Action, value: Any) -> Any:
        """Return a value as the option's flag would have given it."""
        items = value if isinstance(value, list) else [value]
        if any(type(each) not in (str, int, float) or each == "" for each in items):
            raise ValueError
        texts = [self._from_here(str(each)) for each in items]
        if isinstance(action, argparse._AppendAction):
            return texts
        if len(texts) != 1 and not str(action.metavar).endswith(",..."):
            raise ValueError
        return action.type(",".join(texts)) if callable(action.type) else ",".join(texts)

    def _from_here(self, text: str) -> str:
        """Make a file's name start in the project's folder, wherever the command runs."""
        if not text.lower().endswith(_FILE_SUFFIXES):
            return text
        return str(self._path.parent / Path(text.removeprefix("path=")).expanduser())

    def _line(self, table: str, key: str) -> int:
        """Find where a key stands, since tomllib keeps no positions."""
        start = 0
        for name in filter(None, (table, key)):
            place = re.compile(rf"""(?m)(^|[\[{{,.])[ \t"']*{re.escape(name)}["' \t]*[=.\]]""")
            found = place.search(self._text, start)
            start = found.end() - 1 if found else start
        return self._text.count("\n", 0, start) + 1

    def _fault(self, line: int, cause: str, cure: str) -> ToolError:
        return ToolError("invalid_arguments", f"{self._path}, line {line}: {cause}", cure)


def _flags_of(command: Command) -> dict[str, argparse.Action]:
    """Return the options that a file may set, by their flags' names and by their own."""
    actions = [each for each in command.actions() if each.dest in command.settings]
    flags = {n.lstrip("-").replace("-", "_"): each for each in actions for n in each.option_strings}
    return flags | {each.dest: each for each in actions}
