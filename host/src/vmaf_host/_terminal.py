"""A command, and what it can ask of the host."""

from __future__ import annotations

import json
import shutil
import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import attrs

from vmaf_host._context import Context
from vmaf_host._declarations import Progress, Reply
from vmaf_host._envelope import dumps, plain
from vmaf_host._errors import ToolError
from vmaf_host._fields import InputFile, InputSource, fields_of, item_type
from vmaf_host._host import Host
from vmaf_host._pipes import PipeSpool

if TYPE_CHECKING:
    from tqdm import tqdm

_WITH_AN_END = "[{bar:24}] {percentage:3.0f}% {remaining} left, {desc}"
_STYLE: dict[str, Any] = {"ascii": " #", "leave": False, "smoothing": 0}


class Terminal:
    """The only way to stdout: a bare `print` goes to stderr, like all other output of packs."""

    def __init__(
        self,
        host: Host,
        stdout: BinaryIO,
        command: Command,
        project: Mapping[str, Any] = {},
    ) -> None:
        self._untold_project = project
        """The first output names the project's settings `file`, and what was `used` of it."""
        self.host = host
        self._stdout = stdout
        self._spool = PipeSpool(host.settings.home)
        self._context = Context(host.settings, host._packs)._for_one_call()
        self.guard = self._context.guard
        """The guard knows what the command's calls have read, and lets none of it be an output."""
        self._advice = self._context._advice(command)

    def close(self) -> None:
        self._spool.close()

    def files(self, *names: str) -> list[str]:
        """Return the paths, with `-` and each pipe replaced by a copy that lasts until the end."""
        if self.host.guard.trusted:
            self._spool.save(names)
        return [str(self._spool.copies.get(name, name)) for name in names]

    def write(self, path: str | Path, *, overwrite: bool = False) -> AbstractContextManager[Path]:
        """Guard an output, and yield a temporary name that becomes `path` on success."""
        return self._context.write(path, overwrite=overwrite)

    def print(self, text: str = "") -> None:
        if project := self._untold_project:
            self._untold_project = {}
            used = ", ".join(f"{key} = {dumps(value)}" for key, value in project["used"].items())
            text = f"From {project['file']}: {used}\n{text}"
        self._stdout.write(text.encode("utf-8", "replace") + b"\n")
        self._stdout.flush()

    def print_json(self, data: Any) -> None:
        if (project := self._untold_project) and isinstance(data, Mapping):
            data = {**data, "project_settings": project}
        self._untold_project = {}
        self.print(dumps(self._advice.reply(plain(data)), indent=2))

    def in_flags(self, text: str) -> str:
        """Return a tool's advice, with its arguments spelt as this command's flags for them."""
        return self._advice(text)

    def arguments(self, tool: str, pairs: Iterable[str]) -> dict[str, Any]:
        """Parse `key=value` words as arguments.

        A list is given as JSON, or by repeating its key.
        """
        lists = [
            each.name for each in fields_of(self.host.tool(tool).arguments) if item_type(each.type)
        ]
        arguments: dict[str, Any] = {}
        for key, equals, value in (pair.partition("=") for pair in pairs):
            if equals and key in lists:
                arguments.setdefault(key, []).extend(_items(value))
            elif not equals or key in arguments:
                problem = "is given twice" if equals else "has no value"
                raise ToolError(
                    "invalid_arguments", f"{key!r} {problem}", "Write key=value, once each."
                )
            else:
                arguments[key] = value
        return arguments

    @contextmanager
    def progress_bar(self) -> Iterator[Progress]:
        """Yield a function that shows work done, its total and a message, if a person watches."""
        with closing(_Bar()) as bar:
            yield bar.show

    def call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        journal: Path | None = None,
        progress: Progress | None = None,
    ) -> Reply:
        """Run a tool, with a progress bar if a person is watching. Raises ToolError.

        With a `journal`, the call may replace what an earlier call with that journal wrote.
        `progress` hears the call's progress in place of the bar.
        """
        arguments = dict(arguments or {})
        fields = fields_of(self.host._packs.tool(tool, internal=True).arguments)
        inputs = (each.name for each in fields if each.type in (InputFile, InputSource))
        paths = {name: path for name in inputs if isinstance(path := arguments.get(name), str)}
        arguments |= zip(paths, self.files(*paths.values()), strict=True)
        self.guard.protect(paths.values())
        access = attrs.evolve(self.guard.access, journal=journal) if journal else None
        with self.progress_bar() as show:
            reply = self.host.call(tool, arguments, progress=progress or show, access=access)
        self.guard.protect(reply._inputs)
        return attrs.evolve(reply, data=self._advice.reply(reply.data))


@attrs.frozen(kw_only=True)
class Command:
    """A subcommand of `vmaf-host`. `run` returns the exit status."""

    name: str
    help: str
    run: Callable[[Namespace, Terminal], int]
    configure: Callable[[ArgumentParser], object] = lambda parser: None
    guarded: bool = False
    """A guarded command serves other people, so the allowlist and the time-out apply."""
    settings: Mapping[str, tuple[str, ...]] = attrs.field(factory=dict)
    """A project's file may set these options, each unless it or one of its rivals is given."""
    tools: tuple[str, ...] = ()
    """The command stands for these tools, so the advice in its replies names flags and commands."""
    spelt: Mapping[str, str] = attrs.field(factory=dict)
    """Advice spells these arguments so, which have no flag of their name. "" is for a file."""

    def actions(self) -> list[Action]:
        """Return argparse's account of the command's own arguments."""
        parser = ArgumentParser(add_help=False)
        self.configure(parser)
        return parser._actions


def _items(value: str) -> list[Any]:
    try:
        decoded = json.loads(value)
    except ValueError:
        return [value]
    return decoded if isinstance(decoded, list) else [value]


class _Bar:
    """A progress bar on stderr, with the time left, which appears at the first report."""

    def __init__(self) -> None:
        self._bar: tqdm[Any] | None = None

    def show(self, done: float, total: float | None, message: str) -> None:
        if not sys.stderr.isatty():
            return
        from tqdm import tqdm

        # Work that has gone back, or has no known end, has no pace to go by.
        if self._bar is None or done < self._bar.n or bool(total) != bool(self._bar.total):
            self.close()
            layout = _WITH_AN_END if total else "{n:g} {desc}"
            # tqdm's own guess shows nothing on a terminal that states no size.
            columns, rows = shutil.get_terminal_size()
            shape: dict[str, Any] = {"bar_format": layout, "ncols": columns - 1, "nrows": rows}
            self._bar = tqdm(desc=message, total=total, initial=done, **_STYLE, **shape)
        self._bar.n = done
        self._bar.total = max(total, done) if total else total
        self._bar.set_description_str(message)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
