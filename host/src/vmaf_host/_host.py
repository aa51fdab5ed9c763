"""The one path of every call: arguments, allowlist, worker."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Self

import attrs

from vmaf_host._declarations import Reply
from vmaf_host._errors import StartError, from_os_error
from vmaf_host._guard import Guard
from vmaf_host._lane import Lane, Progress
from vmaf_host._packs import Packs
from vmaf_host._process import remove_orphaned_scratch
from vmaf_host._settings import Settings


class Host:
    """The loaded packs and their workers. Safe to call from several threads."""

    def __init__(self, settings: Settings, _packs: Packs | None = None) -> None:
        self.settings = settings
        self.guard = Guard(settings)
        self._packs = _packs or Packs(settings.packs)
        # A pack that is installed later must not appear in new workers alone.
        pinned = attrs.evolve(settings, packs=tuple(self._packs.loaded))
        self._lanes = {light: Lane(pinned, light=light) for light in (False, True)}

    def call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        progress: Progress = lambda done, total, message: None,
        cancel: threading.Event | None = None,
        timeout: float | None = None,
        reply_limit: int = 0,
    ) -> Reply:
        """Run a tool in a worker and wait for it. Raises ToolError."""
        from vmaf_host._arguments import parse_arguments

        declared = self._packs.tool(tool)
        given = dict(arguments or {})
        # Checked here for a quick refusal, and again in the worker after any wait.
        parse_arguments(declared.arguments, given, self.guard)
        try:
            return self._lanes[declared.light].run(
                {"tool": tool, "arguments": given, "reply_limit": reply_limit},
                progress,
                cancel or threading.Event(),
                timeout or self.settings.timeout,
            )
        except OSError as error:
            raise from_os_error(error) from None

    def warm_up(self) -> None:
        """Start a worker in each lane ahead of the first call."""
        remove_orphaned_scratch()
        for lane in self._lanes.values():
            lane.keep_warm()

    @contextmanager
    def services(self) -> Iterator[None]:
        """Start the packs' services, and stop those that started, in reverse order."""
        with ExitStack() as started:
            faults = []
            for pack in self._packs.loaded:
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

    def _stop_service(self, pack: str) -> None:
        try:
            self._packs.call_pack(pack, "vmaf_host_stop", host=self)
        except Exception:
            logging.getLogger(__name__).exception("pack %r: its service did not stop", pack)
