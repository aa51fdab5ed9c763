"""A connection that cannot be held open for nothing."""

import asyncio
import logging

from uvicorn.protocols.http.h11_impl import H11Protocol

_HEAD_SECONDS = 10
_QUIET_SECONDS = 60


class RepeatFilter(logging.Filter):
    """A log filter that drops repeats of a message.

    Out of descriptors, asyncio logs thousands of tracebacks a second, which anyone can cause.
    """

    _last = "", 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        text = record.getMessage().partition("\n")[0]
        last_text, last_time = self._last
        is_new = text != last_text or record.created > last_time + _QUIET_SECONDS
        if is_new:
            self._last = text, record.created
        return is_new


class Connection(H11Protocol):
    """An HTTP connection that closes if a request's head is slow to come.

    uvicorn would wait for ever, and it counts such waits towards its limit of connections.
    """

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_request()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._await_request()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._timer:
            self._timer.cancel()
        super().connection_lost(exc)

    def _await_request(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(_HEAD_SECONDS, self._end_if_idle)

    def _end_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()
