"""A tool, and what it can ask of the host while it runs."""

from __future__ import annotations

import copy
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

import attrs

from vmaf_host._advice import Advice, Advised
from vmaf_host._call_files import CallFiles
from vmaf_host._cores import usable_cores
from vmaf_host._declarations import Progress, Reply, function_of
from vmaf_host._envelope import dumps, fitted, materialised, plain
from vmaf_host._errors import ToolError, as_tool_error
from vmaf_host._files import atomic_file, trim_folder
from vmaf_host._guard import Guard, Withheld
from vmaf_host._leftovers import temporary_path
from vmaf_host._settings import Settings

_PROGRESS_INTERVAL = 0.1
_SPILL_FOLDER, _SPILL_BYTES = "outputs/replies", 200_000_000
_Item = TypeVar("_Item")
_calling: ContextVar[Context] = ContextVar("calling")

ToolFunction = Callable[[Any, "Context"], Reply | Mapping[str, Any]]


@attrs.frozen(kw_only=True)
class Tool:
    """A function that clients can call, with its arguments and its traits."""

    name: str
    description: str
    arguments: type
    """The arguments are a frozen attrs class, from which the schema and every check come."""
    run: ToolFunction | str
    """`run` is the function, or "module:function" to keep heavy imports out of the start."""
    light: bool = False
    """A light tool answers at once, so it runs in a lane that never waits behind long work."""
    inline: bool = False
    """An inline tool only waits or updates records.

    It runs in a thread of the server, with no time limit.
    """
    internal: bool = False
    """Only packs can call an internal tool."""
    app: str = ""
    """The app is the `ui://` resource that clients with MCP Apps show beside the reply."""
    app_only: bool = False
    """An app-only tool is for an MCP App to call, and models do not see it."""
    preload: bool = False
    """A new worker imports a preloaded tool's `run` while idle, to make the first call quick."""
    bulky: Mapping[str, str] = attrs.field(factory=dict)
    """Bulky keys may be left out of an oversize reply. Each maps to how to get it instead."""
    cures: Mapping[str, str] = attrs.field(factory=dict)
    """`cures` maps other tools' error codes that this tool cures to advice for their hints."""
    in_parts: str = ""
    """`in_parts` names the internal tool that splits this tool's work over a cluster."""
    sets: tuple[str, ...] = ()
    """`--tools` serves the tool under the name of each of these sets."""
    main_arguments: tuple[str, ...] = ()
    """The core set lists only these arguments, though the tool still takes the others."""
    read_only: bool = True
    """This and the next three are MCP's annotations. A tool that writes sets this to False."""
    destructive: bool = False
    idempotent: bool = True
    open_world: bool = False

    def function(self) -> ToolFunction:
        found: ToolFunction = function_of(self.run)
        return found


class Toolbox(Protocol):
    """What a context needs of the loaded packs."""

    @property
    def loaded(self) -> Mapping[str, object]: ...

    @property
    def tools(self) -> Mapping[str, Tool]: ...

    @property
    def commands(self) -> Mapping[str, Advised]: ...

    def tool(self, name: str, *, internal: bool = False) -> Tool: ...

    def call_hook(self, name: str, /, **arguments: Any) -> list[Any]: ...


class Context:
    """One call's allowlist, home, cores and progress, and its way to other packs."""

    _of_process: ClassVar[Context | None] = None
    """A worker or a server sets a context for its threads, which inherit no context variable."""
    _of_script: ClassVar[Callable[[], Context]]
    """Code outside any call gets its context from a function that `_packs` provides."""

    def __init__(
        self,
        settings: Settings,
        packs: Toolbox,
        *,
        send: Callable[[dict[str, Any]], None] = lambda message: None,
        cores: Callable[[], int] = usable_cores,
        reply_limit: int = 0,
        lasting: bool = False,
    ) -> None:
        self.guard = Guard(settings)
        self.home = settings.home
        self.reply_limit = reply_limit
        """The reply limit is the characters of JSON that the caller can take, or 0 for any."""
        self.lasting = lasting
        """What a lasting call, such as a job, stores must never be evicted."""
        self._packs = packs
        self._send = send
        self._cores = cores
        self._last_progress = 0.0

    @staticmethod
    def current() -> Context:
        """Return the running call's context.

        A script gets one with every pack, which may read any file.
        """
        return _calling.get(None) or Context._of_process or Context._of_script()

    @property
    def cores(self) -> int:
        """Return this call's share of the cores, which changes as other calls start and end."""
        return self._cores()

    def progress(self, done: float, total: float | None = None, message: str = "") -> None:
        """Report progress. This is cheap enough for a tight loop, as notifications are thinned."""
        now = time.monotonic()
        if now - self._last_progress >= _PROGRESS_INTERVAL or done == total:
            self._last_progress = now
            self._send({"progress": [done, total, message]})

    def part(self, index: int, count: int) -> Context:
        """Return a context for one of `count` equal steps, whose progress fills that share."""

        def within(done: float, total: float | None, text: str) -> None:
            share = min(1, done / total) if total else 0
            self._send({"progress": [index + share, count, f"{index + 1} of {count}: {text}"]})

        return self.reporting_to(within)

    def reporting_to(self, listener: Progress) -> Context:
        """Return a context whose progress goes to a function, and no longer to the caller."""

        def send(message: dict[str, Any]) -> None:
            if "progress" in message:
                listener(*message["progress"])
            else:
                self._send(message)

        part = copy.copy(self)
        part._send = send
        return part

    def write(self, path: str | Path, *, overwrite: bool = False) -> AbstractContextManager[Path]:
        """Guard an output, and yield a temporary name that becomes `path` on success."""
        target = self.guard.output_file(path, overwrite=overwrite)
        return self._written(target, overwrite or self.guard._is_own(target), self._publishing)

    def store(
        self, folder: str, name: str, *, overwrite: bool = True
    ) -> AbstractContextManager[Path]:
        """Yield a temporary name that becomes `folder/name` in the home on success."""
        target = self.home / folder / name
        if self.home not in target.parents or ".." in target.parts:
            raise ValueError(f"{folder}/{name} would leave the home")
        target = target.parent.resolve() / target.name
        return self._written(
            target, overwrite, lambda *_: self.guard._publishing(target, is_cached=True)
        )

    def call(self, tool: str, arguments: Mapping[str, Any] | None = None) -> Reply:
        """Run any tool in this process, behind the same checks. Raises its ToolError."""
        declared = self._packs.tool(tool, internal=True)
        try:
            return materialised(run_tool(self, tool, arguments or {}))
        except ToolError as error:
            raise error if declared.internal else error.for_arguments(declared.arguments) from None

    def tool(self, name: str) -> Tool:
        """Return a tool's declaration."""
        return self._packs.tool(name)

    def check(self, tool: str, arguments: Mapping[str, Any]) -> Any:
        """Return a tool's checked and guarded arguments, without running it."""
        from vmaf_host._arguments import parse_arguments

        declared = self._packs.tool(tool, internal=True)
        return parse_arguments(declared.arguments, arguments, self._for_one_call().guard)

    def pause(self, seconds: float) -> None:
        """Sleep; a cancel ends the call here."""
        time.sleep(seconds)

    def leading(self, items: Iterable[_Item], spare: int = 400) -> list[_Item]:
        """Return as many items as fit in the reply, at least one, leaving `spare` characters."""
        fitting: list[_Item] = []
        room = self.reply_limit - spare
        for item in items:
            room -= len(dumps(plain(item))) + 1
            if self.reply_limit and room < 0 and fitting:
                break
            fitting.append(item)
        return fitting

    def has_pack(self, name: str) -> bool:
        """Return whether a pack of that name is loaded."""
        return name in self._packs.loaded

    def call_hook(self, name: str, /, **arguments: Any) -> list[Any]:
        """Call a pack's own hook, and return the results that are not None."""
        return self._packs.call_hook(name, **arguments)

    def in_flags(self, command: str) -> Callable[[str], str]:
        """Return a function that spells advice in a command's flags, as a page should."""
        commands = self._packs.commands
        return self._advice(commands[command]) if command in commands else str

    def _advice(self, command: Advised) -> Advice:
        files = self.guard._call.inputs.values() if self.guard._call else ()
        return Advice(command, self._packs.commands.values(), self._packs.tools, files)

    def _for_one_call(self) -> Context:
        """Return this context, or if it outlasts calls, a copy that lists one call's files."""
        if self.guard._call:
            return self
        own = copy.copy(self)
        own.guard = copy.copy(self.guard)
        own.guard._call = CallFiles()
        return own

    @contextmanager
    def _written(
        self,
        target: Path,
        overwrite: bool,
        publisher: Callable[[Path, Path], AbstractContextManager[object]],
    ) -> Iterator[Path]:
        own = self.guard._call.own if self.guard._call else set()
        with atomic_file(
            target,
            overwrite=overwrite,
            keeper=partial(temporary_path, self.home),
            publisher=partial(publisher, target),
        ) as temporary:
            own.add(temporary)
            yield temporary
        own.add(target)

    @contextmanager
    def _publishing(self, target: Path, temporary: Path) -> Iterator[None]:
        """Around an output's rename, note all that must be known of it later."""
        if self.guard._call:
            self.guard._call.note_output(target)  # it may have been read since the first check
        with self.guard._publishing(target, is_cached=False):
            if self.guard._journal:
                self.guard._journal.note_write(target, temporary)
            yield

    def _spill(self, content: bytes, suffix: str) -> Path:
        """Store a part of a reply that is too long to send, and return its path."""
        if self.guard._call:
            # A list of jobs or reports tells of files that the call never opened.
            self.guard._call.sources.update(self.guard.access.read_roots)
        path = self.home / _SPILL_FOLDER / f"{secrets.token_hex(8)}.{suffix}"
        with self.store(_SPILL_FOLDER, path.name) as temporary:
            temporary.write_bytes(content)
        trim_folder(path.parent, _SPILL_BYTES, keep=[path])
        return path


def run_tool(context: Context, name: str, arguments: Mapping[str, Any]) -> Reply:
    context = context._for_one_call()
    checked = context.check(name, arguments)
    earlier = _calling.set(context)
    try:
        result = context._packs.tool(name, internal=True).function()(checked, context)
    finally:
        _calling.reset(earlier)
    reply = result if isinstance(result, Reply) else Reply(result)
    if not isinstance(reply.data, Mapping):
        raise TypeError(f"a tool must return a dict or a Reply, not {type(reply.data).__name__}")
    return reply


def call_tool(
    tool: str, arguments: Mapping[str, Any], progress: Progress | None = None
) -> Mapping[str, Any]:
    """Run a tool for a library's function, in this process, and return its reply's data.

    An error's hint becomes a note, so that a traceback shows it.
    """
    context = Context.current()
    try:
        return (context.reporting_to(progress) if progress else context).call(tool, arguments).data
    except ToolError as error:
        error.add_note(error.hint)
        raise


def answer(context: Context, name: str, arguments: Mapping[str, Any]) -> Reply:
    """Run a tool, and fit its reply to the caller. Every failure becomes a ToolError."""
    context = context._for_one_call()
    try:
        reply = run_tool(context, name, arguments)
        bulky = context._packs.tool(name, internal=True).bulky
        return fitted(reply, bulky, context.reply_limit, context._spill)
    except Withheld as withheld:
        raise withheld.as_error() from None
    except (Exception, SystemExit) as error:
        raise as_tool_error(name, error) from None
