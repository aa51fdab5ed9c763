"""The HTTP server: routes first, and MCP on every other path."""

import logging
import math
import secrets
import socket
import sys
import threading
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

import anyio
import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette import routing
from starlette.exceptions import HTTPException
from starlette.requests import Request as WebRequest
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from vmaf_host import Host, Request, Route, Serving, StartError
from vmaf_host._builtin.http.connection import Connection, RepeatFilter
from vmaf_host._builtin.http.gate import Gate
from vmaf_host._builtin.http.listener import Listener
from vmaf_host._builtin.http.metrics import counted
from vmaf_host._declarations import RouteFunction
from vmaf_host._envelope import dumps, plain
from vmaf_host._errors import as_tool_error

_DRAIN_SECONDS = 30
_MAX_CONNECTIONS = 1000
_STATUSES = {"busy": 429, "internal_error": 500}
_OWN_ROUTES = (
    Route(method="GET", path="/healthz", run=lambda _: (200, {"status": "healthy"})),
    Route(method="GET", path="/readyz", run=lambda _: (200, {"status": "ready"})),
)


def serve(serving: Serving) -> None:
    listener = Listener.from_environment(serving.options.port, serving.options.default_port)
    # Bound first, so that a port in use starts no service.
    with listener.bind() as bound, serving.host.services():
        _serve_on(serving, listener, bound)


def _serve_on(serving: Serving, listener: Listener, bound: socket.socket) -> None:
    serving.host.observe(counted)
    certificate, key = listener.tls or (None, None)
    config = uvicorn.Config(
        Gate(_application(serving), listener),
        ssl_certfile=certificate,
        ssl_keyfile=key,
        log_config=None,
        http=Connection,
        ws="none",
        lifespan="on",
        server_header=False,
        proxy_headers=False,
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    name = f"[{listener.host}]" if ":" in listener.host else listener.host
    address = f"http{'s' if listener.tls else ''}://{name}:{bound.getsockname()[1]}"
    print(f"Serving MCP on {address}/mcp", file=sys.stderr, flush=True)
    serving.host.warm_up()
    logging.getLogger("asyncio").addFilter(RepeatFilter())
    uvicorn.Server(config).run([bound])


def _application(serving: Serving) -> ASGIApp:
    # The gate checks Host and Origin, for the routes as well.
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    sessions = StreamableHTTPSessionManager(serving.mcp_server(), security_settings=unchecked)
    declared = {(route.method, route.path): route for route in (*_OWN_ROUTES, *serving.routes)}
    routes = [
        routing.Route(route.path, _endpoint(serving.host, route), methods=[route.method])
        for route in declared.values()
    ]
    routes.append(routing.Route("/metrics", _metrics))

    async def elsewhere(scope: Scope, receive: Receive, send: Send) -> None:
        request = WebRequest(scope)
        accepts_events = "text/event-stream" in request.headers.get("accept", "")
        if not (accepts_events or scope["path"] == "/mcp" or "mcp-session-id" in request.headers):
            raise HTTPException(404)
        await sessions.handle_request(scope, receive, send)

    router = routing.Router(routes, False, elsewhere, lifespan=lambda _: sessions.run())

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            # With "app" in the scope, the router raises its refusals, and they can be JSON.
            await router({**scope, "app": router}, receive, send)
        except HTTPException as refusal:
            await _json(refusal.status_code, {"error": refusal.detail})(scope, receive, send)

    return application


def _endpoint(host: Host, route: Route) -> Callable[[WebRequest], Awaitable[Response]]:
    try:
        function = route.function()
    except Exception as error:
        raise StartError([f"route {route.path}: {type(error).__name__}: {error}"]) from None
    # The lanes do the queueing, so that a full one is answered at once.
    threads = anyio.CapacityLimiter(math.inf)

    async def endpoint(web: WebRequest) -> Response:
        cancel = threading.Event()
        request = Request(
            id=secrets.token_hex(4),
            body=await web.body(),
            query=dict(web.query_params),
            call=partial(host.call, cancel=cancel),
        )

        async def cancel_when_left() -> None:
            try:
                await web.receive()
            finally:
                cancel.set()

        async with anyio.create_task_group() as group:
            group.start_soon(cancel_when_left)
            response = await anyio.to_thread.run_sync(
                _respond, function, request, route.path, limiter=threads, abandon_on_cancel=True
            )
            group.cancel_scope.cancel()
        return response

    return endpoint


def _respond(function: RouteFunction, request: Request, path: str) -> Response:
    try:
        return _json(*function(request))
    except Exception as error:
        failure = as_tool_error(path, error)
        body = failure.as_json() | {"request_id": request.id}
        return _json(_STATUSES.get(failure.code, 400), body)


def _json(status: int, data: Mapping[str, Any]) -> Response:
    headers = {"Retry-After": "1"} if status == 429 else None
    return Response(dumps(plain(data)), status, headers, "application/json")


async def _metrics(_: WebRequest) -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
