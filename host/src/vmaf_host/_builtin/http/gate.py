"""What every HTTP request must pass: its size, its token, its Host and its Origin."""

import hashlib
import hmac
import ipaddress
import socket

import anyio
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vmaf_host import is_loopback, split_address
from vmaf_host._builtin.http.listener import Listener
from vmaf_host._settings import MAX_REQUEST_BYTES

_BODY_SECONDS = 30
_TOO_LARGE = 413, f"The body is larger than {MAX_REQUEST_BYTES} bytes"


class _RequestRefused(Exception):
    """The status and the reason with which a request is turned away."""

    def __init__(self, status: int, message: str) -> None:
        self.status = status
        self.message = message


class Gate:
    """ASGI middleware that lets through only the requests that pass every check."""

    def __init__(self, app: ASGIApp, listener: Listener) -> None:
        self._app = app
        self._listener = listener

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        try:
            self._check(Headers(scope=scope))
            unread: list[Message] = [
                {"type": "http.request", "body": await _body(Request(scope, receive))}
            ]
        except ClientDisconnect:
            return None
        except _RequestRefused as refusal:
            # A stranger must not keep a connection alive with one refused request after another.
            is_stranger = refusal.status == 401
            challenge = {"WWW-Authenticate": "Bearer", "Connection": "close"} if is_stranger else {}
            response = JSONResponse({"error": refusal.message}, refusal.status, challenge)
            return await response(scope, receive, send)

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)

    def _check(self, headers: Headers) -> None:
        listener = self._listener
        if int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            raise _RequestRefused(*_TOO_LARGE)
        if listener.needs_token and not listener.token:
            raise _RequestRefused(
                401, "The server has no token; start it with VMAFX_MCP_HTTP_TOKEN"
            )
        authorization = headers.get("authorization", "").encode("latin-1")
        if listener.needs_token and not _same(authorization, f"Bearer {listener.token}".encode()):
            raise _RequestRefused(401, "Send the header Authorization: Bearer TOKEN")
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            raise _RequestRefused(
                421, "The Host header is not this server's; see VMAF_HOST_HTTP_HOSTS"
            )
        origins = (f"http://{host}", f"https://{host}", *listener.origins)
        if any(origin.lower() not in origins for origin in headers.getlist("origin")):
            raise _RequestRefused(
                403, "Pages of that Origin may not call; see VMAF_HOST_HTTP_ORIGINS"
            )

    def _is_ours(self, header: str) -> bool:
        listener = self._listener
        try:
            name = split_address(header)[0]
            if is_loopback(name) or name in (listener.host, *listener.hosts):
                return True
            if is_loopback(listener.host):
                return False
            # DNS rebinding needs a name, so any literal address is safe.
            return name == socket.gethostname().lower() or bool(ipaddress.ip_address(name))
        except ValueError:
            return False


def _same(given: bytes, expected: bytes) -> bool:
    """Compare two secrets by digest, so that not even a length shows in the time taken."""
    return hmac.compare_digest(hashlib.sha256(given).digest(), hashlib.sha256(expected).digest())


async def _body(request: Request) -> bytes:
    body = bytearray()
    with anyio.move_on_after(_BODY_SECONDS):
        async for piece in request.stream():
            body += piece
            if len(body) > MAX_REQUEST_BYTES:
                raise _RequestRefused(*_TOO_LARGE)
        return bytes(body)
    raise _RequestRefused(408, f"The body did not arrive within {_BODY_SECONDS} s")
