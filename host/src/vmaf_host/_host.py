"""The one path of every call: arguments, allowlist, worker."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any, Self

import attrs

from vmaf_host._context import Context, Tool, answer
from vmaf_host._declarations import Progress, Reply
from vmaf_host._errors import StartError, ToolError, busy, from_os_error
from vmaf_host._guard import Guard, Withheld
from vmaf_host._inline import InlineContext
from vmaf_host._lane import MAX_WAITING, Lane
from vmaf_host._leftovers import remove_leftovers
from vmaf_host._packs import Packs
from vmaf_host._settings import Access, Settings, make_private

Observer = Callable[[str], AbstractContextManager[object]]


class Host:
    """The loaded packs and their workers. Several threads may call a host at once."""

    def __init__(self, settings: Settings, _packs: Packs | None = None) -> None:
        self.settings = settings
        self.guard = Guard(settings)
        self._packs = _packs or Packs(settings.packs)
        # A pack that is installed later must not appear in new workers alone.
        pinned = attrs.evolve(settings, packs=tuple(self._packs.loaded))
        self._lanes = {light: Lane(pinned, light=light) for light in (False, True)}
        # For each tool, so that those who wait for a job cannot keep out the call that ends it.
        self._inline_slots: dict[str, threading.Semaphore] = {}
        self._observers: list[Observer] = []
        make_private(settings.home)
        remove_leftovers(settings.home)

    def tool(self, name: str) -> Tool:
        """Return the declaration of a tool that clients may call, or raise ToolError."""
        return self._packs.tool(name)

    def check(
        self, tool: str, arguments: Mapping[str, Any], *, access: Access | None = None
    ) -> Any:
        """Return a tool's checked and guarded arguments, without running it."""
        return Context(self._settings_for(access), self._packs).check(tool, arguments)

    def call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        progress: Progress = lambda done, total, message: None,
        cancel: threading.Event | None = None,
        timeout: float | None = None,
        reply_limit: int = 0,
        access: Access | None = None,
        lasting: bool = False,
    ) -> Reply:
        """Run a tool and wait for it. `access` narrows the allowlist. Raises ToolError."""
        declared = self._packs.tool(tool, internal=True)
        given = dict(arguments or {})
        cancel = cancel or threading.Event()
        with self._observed(tool), self._explained(declared):
            if declared.inline:
                return self._inline(tool, given, progress, cancel, reply_limit, access)
            # Checked here for a quick refusal, and again in the worker after any wait.
            self.check(tool, given, access=access)
            call = {"tool": tool, "arguments": given, "reply_limit": reply_limit}
            call |= {"access": access and attrs.asdict(access), "lasting": lasting}
            lane = self._lanes[declared.light]
            return lane.run(call, progress, cancel, timeout or self.settings.timeout)

    def observe(self, observer: Observer) -> None:
        """Wrap every later call in `observer(tool)`, to count it or to time it."""
        self._observers.append(observer)

    def warm_up(self) -> None:
        """Start a worker in each lane ahead of the first call."""
        for lane in self._lanes.values():
            lane.keep_warm()

    @contextmanager
    def services(self) -> Iterator[None]:
        """Start the packs' services, and stop those that started, in reverse order."""
        with ExitStack() as started:
            # Nothing in a server may get a script's freedom from the allowlist.
            started.callback(setattr, Context, "_of_process", Context._of_process)
            Context._of_process = Context(self.settings, self._packs)
            faults = []
            for pack in self._packs.plugins:
                try:
                    self._packs.call_pack(pack, "vmaf_host_start", host=self)
                except Exception as error:
                    faults.append(f"pack {pack!r}: its service did not start: {error}")
                else:
                    started.callback(self._stop_service, pack)
            if faults:
                raise StartError(faults)
            yield

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _settings_for(self, access: Access | None) -> Settings:
        return self.settings.within(access) if access else self.settings

    def _inline(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        progress: Progress,
        cancel: threading.Event,
        reply_limit: int,
        access: Access | None,
    ) -> Reply:
        context = InlineContext(
            self._settings_for(access),
            self._packs,
            reply_limit=reply_limit,
            progress=progress,
            cancel=cancel,
            call_in_worker=partial(self.call, progress=progress, cancel=cancel, access=access),
        )
        slots = self._inline_slots.setdefault(tool, threading.Semaphore(MAX_WAITING))
        if not slots.acquire(blocking=False):
            raise busy(MAX_WAITING)
        try:
            return answer(context, tool, arguments)
        finally:
            slots.release()

    @contextmanager
    def _observed(self, tool: str) -> Iterator[None]:
        with ExitStack() as observers:
            for observer in self._observers:
                observers.enter_context(observer(tool))
            yield

    @contextmanager
    def _explained(self, called: Tool) -> Iterator[None]:
        try:
            yield
        except Withheld as withheld:
            raise withheld.as_error() from None
        except OSError as error:
            raise from_os_error(error) from None
        except ToolError as error:
            cures = (tool.cures.get(error.code, "") for tool in self._packs.tools.values())
            hint = " ".join([*(cure for cure in cures if cure not in error.hint), error.hint])
            cured = ToolError(error.code, error.message, hint, error.advice)
            raise cured if called.internal else cured.for_arguments(called.arguments) from None

    def _stop_service(self, pack: str) -> None:
        try:
            self._packs.call_pack(pack, "vmaf_host_stop", host=self)
        except Exception:
            logging.getLogger(__name__).exception("pack %r: its service did not stop", pack)
