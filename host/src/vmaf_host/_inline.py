"""The context of a tool that runs in the server itself."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

from vmaf_host._context import Context, Toolbox
from vmaf_host._declarations import Progress, Reply
from vmaf_host._errors import cancelled
from vmaf_host._settings import Settings


class InlineContext(Context):
    """A context that can be cancelled in a pause, and runs other tools through the host."""

    def __init__(
        self,
        settings: Settings,
        packs: Toolbox,
        *,
        reply_limit: int,
        progress: Progress,
        cancel: threading.Event,
        call_in_worker: Callable[[str, Mapping[str, Any] | None], Reply],
    ) -> None:
        def send(message: dict[str, Any]) -> None:
            if "progress" in message:
                progress(*message["progress"])

        super().__init__(settings, packs, send=send, reply_limit=reply_limit)
        self._cancel = cancel
        self._call_in_worker = call_in_worker

    def call(self, tool: str, arguments: Mapping[str, Any] | None = None) -> Reply:
        return self._call_in_worker(tool, arguments)

    def pause(self, seconds: float) -> None:
        if self._cancel.wait(seconds):
            raise cancelled()
