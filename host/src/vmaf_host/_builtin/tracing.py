"""A span for each call, where a collector is named and the `otel` extra is installed."""

import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from vmaf_host import Host, StartError, ToolError, hookimpl

_ENDPOINTS = (
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "VMAFX_OTEL_ENDPOINT",
    "OTEL_EXPORTER_OTLP_ENDPOINT",
)
_EXPORT_SECONDS = 3


@hookimpl
def vmaf_host_running(host: Host) -> AbstractContextManager[None]:
    return _traced(host)


@contextmanager
def _traced(host: Host) -> Iterator[None]:
    variable = next((name for name in _ENDPOINTS if os.environ.get(name)), None)
    wanted = _is_on("VMAFX_OTEL_ENABLED") and _is_on("VMAFX_OTEL_EXPORT_TRACES")
    if not (variable and wanted) or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        yield
        return
    try:
        provider = _provider(variable)
    except ImportError:
        logging.getLogger(__name__).warning("%s is ignored without the otel extra", variable)
        yield
        return
    from opentelemetry import trace

    trace.set_tracer_provider(provider)
    tracer = provider.get_tracer("vmaf-host")

    @contextmanager
    def span(tool: str) -> Iterator[None]:
        # An error's text names the user's files, so only its code leaves.
        with tracer.start_as_current_span(
            tool, record_exception=False, set_status_on_exception=False
        ) as current:
            try:
                yield
            except ToolError as error:
                current.set_attribute("error.type", error.code)
                current.set_status(trace.StatusCode.ERROR)
                raise

    host.observe(span)
    try:
        yield
    finally:
        provider.shutdown()


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("0", "false")


def _provider(variable: str) -> Any:
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider, sampling
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    facts = {"service.name": os.environ.get("OTEL_SERVICE_NAME") or "vmaf-host"}
    for key in ("name", "version", "namespace"):
        if value := os.environ.get(f"VMAFX_OTEL_SERVICE_{key.upper()}"):
            facts[f"service.{key}"] = value
    try:
        ratio = os.environ.get("VMAFX_OTEL_SAMPLE_RATIO")
        sampler = sampling.ParentBasedTraceIdRatio(float(ratio)) if ratio else None
    except ValueError:
        raise StartError(["VMAFX_OTEL_SAMPLE_RATIO must be a number from 0 to 1"]) from None
    provider = TracerProvider(sampler, Resource.create(facts))
    provider.add_span_processor(BatchSpanProcessor(_exporter(variable)))
    return provider


def _exporter(variable: str) -> Any:
    # The exporters read the standard variables themselves.
    endpoint = os.environ[variable] if variable.startswith("VMAFX") else None
    if os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL", "").startswith("http"):
        from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

        url = endpoint and f"{endpoint.rstrip('/')}/v1/traces"
        return over_http.OTLPSpanExporter(url, timeout=_EXPORT_SECONDS)
    from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

    insecure = _is_on("VMAFX_OTEL_INSECURE") if endpoint else None
    return over_grpc.OTLPSpanExporter(endpoint, insecure, timeout=_EXPORT_SECONDS)
