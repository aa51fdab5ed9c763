"""The viewer on a loopback port. It takes names of pictures, never paths."""

import secrets
import socket
from collections.abc import Callable

import numpy as np
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import (
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
)
from starlette.routing import Route

from vmaf_host import ToolError
from vmaf_host_viewer.content import ViewerContent
from vmaf_host_viewer.page import page

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_COOKIE, _BYTES = "viewer", "application/octet-stream"
_IDLE_SECONDS, _STOP_SECONDS = 120, 1
_NOT_OURS = "The viewer answers only its own page, on loopback."
_USED_UP = "A link to the viewer works once. The terminal that started it shows a new one."
_OF_ANOTHER_RUN = (
    "The viewer of this tab was stopped, and another has started on its port. "
    "Open the link that the new one shows in its terminal."
)


class ViewerServer:
    """The viewer's HTTP server, each of whose links works once.

    A link leads to a secret folder, and sets a cookie for that folder alone. Cookies go to every
    port of a host, so the folder keeps ours from other local servers; and the cookie keeps the
    folder, which shows in the address bar, from being enough.
    """

    def __init__(
        self, content: ViewerContent, port: int, on_new_link: Callable[[str], None]
    ) -> None:
        self._content, self._on_new_link = content, on_new_link
        self._socket = socket.create_server(("127.0.0.1", port))
        # Connections inherit this. Without it, each picture's last packet would wait.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        own_port = self._socket.getsockname()[1]
        self._hosts = [f"{name}:{own_port}" for name in ("127.0.0.1", "localhost")]
        self._folder = f"/{secrets.token_urlsafe(16)}/"
        self._cookie, self._token = secrets.token_urlsafe(24), secrets.token_urlsafe(24)

    @property
    def link(self) -> str:
        return f"http://{self._hosts[0]}/?token={self._token}"

    def serve(self) -> None:
        """Serve until a signal ends the process."""
        config = uvicorn.Config(
            Starlette(routes=[Route("/{path:path}", self._respond)]),
            headers=list(_HEADERS.items()),
            access_log=False,  # its lines would hold the secrets
            log_config=None,
            log_level="critical",
            lifespan="off",
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_STOP_SECONDS,
        )
        with self._socket:
            uvicorn.Server(config).run([self._socket])

    async def _respond(self, request: Request) -> Response:
        host, path = request.headers.get("Host"), request.scope["path"]
        if host not in self._hosts or request.headers.get("Origin") not in (None, f"http://{host}"):
            return PlainTextResponse(_NOT_OURS, 403)
        if path == "/" and _is_same(request.query_params.get("token", ""), self._token):
            self._token = secrets.token_urlsafe(24)
            self._on_new_link(self.link)
            cookie = f"{_COOKIE}={self._cookie}; Path={self._folder}; HttpOnly; SameSite=Lax"
            return RedirectResponse(self._folder, 303, {"Set-Cookie": cookie})
        if not _is_same(path[: len(self._folder)], self._folder):
            return PlainTextResponse(_OF_ANOTHER_RUN if path.count("/") > 1 else _USED_UP, 403)
        if not _is_same(request.cookies.get(_COOKIE, ""), self._cookie):
            return PlainTextResponse(_USED_UP, 403)
        try:
            return await run_in_threadpool(self._named, path.removeprefix(self._folder))
        except ToolError as error:
            return JSONResponse(
                {k: self._content.in_flags(v) for k, v in error.as_json().items()}, 404
            )
        except OSError as error:
            return JSONResponse({"error": str(error)}, 404)

    def _named(self, name: str) -> Response:
        if not name:
            return HTMLResponse(page({"source": "server"}))
        if not name.startswith("picture/"):
            return Response(self._content.document(name), media_type=_BYTES)
        # Bare samples: writing and reading any image format would take most of a step.
        pixels = self._content.picture(name)
        body = np.ascontiguousarray(pixels).data.cast("B")
        return Response(body, headers={"Picture-Width": str(pixels.shape[1])}, media_type=_BYTES)


def _is_same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
