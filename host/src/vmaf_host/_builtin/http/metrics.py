"""Prometheus metrics of every call. A pack's own, in the default registry, are served too."""

from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import Counter, Gauge, Histogram

from vmaf_host import ToolError

_CALLS = Counter("vmaf_host_calls_total", "Tool calls, by ok or error code", ["tool", "code"])
_OPEN = Gauge("vmaf_host_open_calls", "Tool calls that run or wait")
_SECONDS = Histogram(
    "vmaf_host_call_seconds",
    "Time from a call to its answer",
    ["tool"],
    buckets=(0.01, 0.1, 1, 10, 60, 600),
)


@contextmanager
def counted(tool: str) -> Iterator[None]:
    code = "internal_error"
    try:
        with _OPEN.track_inprogress(), _SECONDS.labels(tool).time():
            yield
        code = "ok"
    except ToolError as error:
        code = error.code
        raise
    finally:
        _CALLS.labels(tool, code).inc()
