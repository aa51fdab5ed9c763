"""A span for each call, where a collector is named and the `otel` extra is installed."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import attrs

from vmaf_host import Host, StartError, ToolError, hookimpl, variable

_TRACES_ENDPOINT = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
_VMAFX_ENDPOINT, _COMMON_ENDPOINT = "VMAFX_OTEL_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"
_EXPORT_SECONDS = 3


@attrs.frozen
class _TraceSettings:
    traces_endpoint: str = variable(_TRACES_ENDPOINT)
    vmafx_endpoint: str = variable(_VMAFX_ENDPOINT)
    common_endpoint: str = variable(_COMMON_ENDPOINT)
    protocol: str = variable("OTEL_EXPORTER_OTLP_PROTOCOL")
    insecure: str = variable("VMAFX_OTEL_INSECURE")
    enabled: str = variable("VMAFX_OTEL_ENABLED")
    export_traces: str = variable("VMAFX_OTEL_EXPORT_TRACES")
    sdk_disabled: str = variable("OTEL_SDK_DISABLED")
    sample_ratio: str = variable("VMAFX_OTEL_SAMPLE_RATIO")
    name: str = variable("VMAFX_OTEL_SERVICE_NAME", "OTEL_SERVICE_NAME", default="vmaf-host")
    version: str = variable("VMAFX_OTEL_SERVICE_VERSION")
    namespace: str = variable("VMAFX_OTEL_SERVICE_NAMESPACE")

    @property
    def endpoint_variable(self) -> str | None:
        """Return the name of the variable that says where traces go, if any does."""
        endpoints = {
            _TRACES_ENDPOINT: self.traces_endpoint,
            _VMAFX_ENDPOINT: self.vmafx_endpoint,
            _COMMON_ENDPOINT: self.common_endpoint,
        }
        return next(filter(endpoints.get, endpoints), None)


@hookimpl
def vmaf_host_running(host: Host) -> AbstractContextManager[None]:
    return _traced(host)


@contextmanager
def _traced(host: Host) -> Iterator[None]:
    settings = _TraceSettings()
    wanted = _is_on(settings.enabled) and _is_on(settings.export_traces)
    if not (settings.endpoint_variable and wanted) or settings.sdk_disabled.lower() == "true":
        yield
        return
    try:
        provider = _provider(settings)
    except ImportError:
        message = "%s is ignored without the otel extra"
        logging.getLogger(__name__).warning(message, settings.endpoint_variable)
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


def _is_on(switch: str) -> bool:
    return switch.lower() not in ("0", "false")


def _provider(settings: _TraceSettings) -> Any:
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider, sampling
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    service = {"name": settings.name, "version": settings.version, "namespace": settings.namespace}
    facts = {f"service.{key}": value for key, value in service.items() if value}
    try:
        ratio = settings.sample_ratio
        sampler = sampling.ParentBasedTraceIdRatio(float(ratio)) if ratio else None
    except ValueError:
        raise StartError(["VMAFX_OTEL_SAMPLE_RATIO must be a number from 0 to 1"]) from None
    provider = TracerProvider(sampler, Resource.create(facts))
    provider.add_span_processor(BatchSpanProcessor(_exporter(settings)))
    return provider


def _exporter(settings: _TraceSettings) -> Any:
    # The exporters read the standard variables themselves.
    endpoint = settings.vmafx_endpoint if settings.endpoint_variable == _VMAFX_ENDPOINT else None
    if settings.protocol.startswith("http"):
        from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

        url = endpoint and f"{endpoint.rstrip('/')}/v1/traces"
        return over_http.OTLPSpanExporter(url, timeout=_EXPORT_SECONDS)
    from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

    insecure = _is_on(settings.insecure) if endpoint else None
    return over_grpc.OTLPSpanExporter(endpoint, insecure, timeout=_EXPORT_SECONDS)
