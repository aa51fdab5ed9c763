"""`vmaf-host controller`: the embedded controller behind a gRPC port."""

import hashlib
import hmac
import logging
import re
import secrets
import signal
import ssl
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2

from vmaf_host import Host, StartError, ToolError, is_loopback, split_address
from vmaf_host_controlplane.jobs import service
from vmaf_host_controlplane.jobs.executor import JobExecutor, LocalExecutor
from vmaf_host_controlplane.jobs.ledger import ledger_in
from vmaf_host_controlplane.settings import TOKEN, ControlPlaneSettings
from vmaf_host_controlplane.wire import protocol
from vmaf_host_controlplane.wire.job_service import JobService
from vmaf_host_controlplane.wire.local_token import LocalToken, published
from vmaf_host_controlplane.wire.score_service import MOST_SCORES, ScoreService

_DEFAULT_PORT = 9090
_THREADS = 3 * MOST_SCORES
_MOST_CALLS = 1024
_STATUSES = {
    grpc.StatusCode.NOT_FOUND: ("unknown_job",),
    grpc.StatusCode.PERMISSION_DENIED: ("path_not_allowed",),
    grpc.StatusCode.RESOURCE_EXHAUSTED: ("busy", "disk_full"),
    grpc.StatusCode.UNAVAILABLE: ("draining", "cancelled"),
    grpc.StatusCode.FAILED_PRECONDITION: ("pack_missing", "untrusted_score", "backend_unavailable"),
    grpc.StatusCode.INVALID_ARGUMENT: (
        "invalid_arguments", "invalid_path", "invalid_model", "invalid_feature", "not_found",
        "not_a_file", "not_a_folder", "output_exists", "unknown_tool", "geometry_mismatch",
        "unknown_model",
    ),
}  # fmt: skip
_log = logging.getLogger(__name__)


def serve(host: Host, options: Namespace) -> None:
    token = ControlPlaneSettings().token
    if token and options.no_auth:
        raise StartError([f"--no-auth contradicts {TOKEN}; give one of them"])
    name, port = _listening_address(options.listen, token)
    own_token = "" if token or options.no_auth else secrets.token_urlsafe(32)
    token = token or own_token
    credentials = _credentials(options.tls_cert, options.tls_key)
    draining = threading.Event()
    server = grpc.server(
        ThreadPoolExecutor(_THREADS),
        interceptors=[_TokenCheck(token)] if token else [],
        options=[
            ("grpc.so_reuseport", 0),
            ("grpc.max_receive_message_length", protocol.MAX_MESSAGE_BYTES),
        ],
        maximum_concurrent_rpcs=_MOST_CALLS,
    )
    with ExitStack() as running:
        _check_ledger(host)
        executor = _executor(host, options, running)
        checks = _add_services(server, host, executor, draining)
        port = _bind(server, f"{name}:{port}", credentials)
        if own_token:
            _publish(LocalToken(f"{name}:{port}", own_token), running)
        if not (credentials or is_loopback(name.strip("[]"))):
            _log.warning("Without TLS, the token crosses the network as plain text")
        if not (host.settings.read_roots or host.settings.write_roots):
            _log.warning("No folder is allowed, so every job will be refused; use --allow DIR")
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: draining.set())
        service.start(host, executor)
        server.start()
        print(f"Controller listening on {name}:{port}", file=sys.stderr, flush=True)
        while not draining.wait(0.2):
            pass
        # A second signal ends it at once; the ledger needs no more than that.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        checks.enter_graceful_shutdown()
        deadline = time.monotonic() + options.drain
        service.stop(host, options.drain)
        server.stop(max(1, deadline - time.monotonic())).wait()


def _publish(local: LocalToken, running: ExitStack) -> None:
    try:
        path = running.enter_context(published(local))
    except OSError as error:
        raise StartError([f"its token cannot be stored ({error}); set {TOKEN}"]) from None
    print(f"Its token is the first line of {path}", file=sys.stderr)


def _listening_address(text: str, token: str) -> tuple[str, int]:
    try:
        name, port = split_address(f":{text}" if text.isdecimal() else text)
    except ValueError as error:
        raise StartError([f"--listen: {error}"]) from None
    name = name or "127.0.0.1"
    if not (token or is_loopback(name)):
        raise StartError([f"{name} is not loopback, so the controller needs a token; set {TOKEN}"])
    return f"[{name}]" if ":" in name else name, _DEFAULT_PORT if port is None else port


def _credentials(certificate: str | None, key: str | None) -> grpc.ServerCredentials | None:
    if not (certificate or key):
        return None
    if not (certificate and key):
        raise StartError(["TLS needs both --tls-cert and --tls-key"])
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise StartError([f"--tls-cert and --tls-key are not a PEM pair: {error}"]) from None
    return grpc.ssl_server_credentials([(Path(key).read_bytes(), Path(certificate).read_bytes())])


def _check_ledger(host: Host) -> None:
    try:
        ledger_in(host.settings.home).create()
    except (ToolError, OSError) as error:
        raise StartError(
            [f"{error}; VMAF_HOST_LEDGER_DIR or VMAF_HOST_HOME says where the ledger is"]
        ) from None


def _executor(host: Host, options: Namespace, running: ExitStack) -> JobExecutor:
    if not options.scheduler:
        if options.scheduler_tls:
            raise StartError(["--scheduler-tls needs --scheduler"])
        return LocalExecutor(host)
    try:
        from vmaf_host_controlplane.jobs.cluster import Cluster
    except ImportError:
        raise StartError(['--scheduler needs Dask: pip install ".[cluster]"']) from None
    cluster = Cluster(host, options.scheduler, options.scheduler_tls)
    running.callback(cluster.close)
    return cluster


def _bind(server: grpc.Server, address: str, credentials: grpc.ServerCredentials | None) -> int:
    try:
        if credentials:
            return server.add_secure_port(address, credentials)
        return server.add_insecure_port(address)
    except RuntimeError:
        raise StartError([f"cannot listen on {address}; choose another with --listen"]) from None


def _add_services(
    server: grpc.Server, host: Host, executor: JobExecutor, draining: threading.Event
) -> Any:
    jobs = JobService(host, draining)
    checks = health.HealthServicer()
    services = {
        protocol.CONTROLLER: jobs,
        protocol.EXTENSION: jobs,
        protocol.SCORING: ScoreService(host, executor, draining),
    }
    for name, owner in services.items():
        handlers = {each.name: _handler(each, owner) for each in protocol.methods_of(name).values()}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, handlers)])
        checks.set(name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    for module in (health_pb2, reflection_pb2):
        protocol.POOL.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    names = [*services, health.SERVICE_NAME, reflection.SERVICE_NAME]
    reflection.enable_server_reflection(names, server, protocol.POOL)
    return checks


def _handler(method: protocol.RpcMethod, owner: object) -> Any:
    function = getattr(owner, re.sub(r"\B([A-Z])", r"_\1", method.name).lower())

    def one(request: Any, call: Any) -> Any:
        with _errors_as_statuses(call):
            return method.response(**function(request, call))

    def many(request: Any, call: Any) -> Iterator[Any]:
        with _errors_as_statuses(call):
            for fields in function(request, call):
                yield method.response(**fields)

    kinds = ("stream" if each else "unary" for each in (method.takes_stream, method.gives_stream))
    make = getattr(grpc, f"{'_'.join(kinds)}_rpc_method_handler")
    run = many if method.gives_stream else one
    return make(run, method.request.FromString, method.response.SerializeToString)


@contextmanager
def _errors_as_statuses(call: Any) -> Iterator[None]:
    try:
        yield
    except (ToolError, OSError) as failure:
        error = failure if isinstance(failure, ToolError) else _io_error(failure)
        known = (status for status, codes in _STATUSES.items() if error.code in codes)
        message, envelope = protocol.packed(error)
        call.set_trailing_metadata([(protocol.ENVELOPE_KEY, envelope)])
        call.abort(next(known, grpc.StatusCode.INTERNAL), message)


def _io_error(error: OSError) -> ToolError:
    return ToolError("io_error", str(error), "Check the controller's disk.")


class _TokenCheck(grpc.ServerInterceptor):
    def __init__(self, token: str) -> None:
        self._expected = hashlib.sha256(f"Bearer {token}".encode()).digest()

    def intercept_service(self, proceed: Callable[[Any], Any], details: Any) -> Any:
        given = str(dict(details.invocation_metadata).get("authorization", "")).encode()
        # Probes of the standard health check cannot send a token.
        is_probe = details.method == f"/{health.SERVICE_NAME}/Check"
        if is_probe or hmac.compare_digest(hashlib.sha256(given).digest(), self._expected):
            return proceed(details)
        # As a stream, it is refused before any message is read.
        return grpc.stream_stream_rpc_method_handler(_refuse)


def _refuse(_: Any, call: Any) -> Any:
    call.abort(grpc.StatusCode.UNAUTHENTICATED, "Send the metadata authorization: Bearer TOKEN")
