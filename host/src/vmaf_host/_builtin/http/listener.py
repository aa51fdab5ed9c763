"""Where the HTTP server listens and whom it lets in, from VMAFx's variables."""

import logging
import socket
import ssl
from typing import Self

import attrs

from vmaf_host import StartError, is_loopback, split_address, variable

_TLS_VARIABLES = ("VMAFX_MCP_HTTP_TLS_CERT", "VMAFX_MCP_HTTP_TLS_KEY")
_log = logging.getLogger(__name__)


@attrs.frozen
class _HttpSettings:
    address: str = variable("VMAFX_MCP_HTTP_ADDR")
    bind: str = variable("VMAFX_MCP_HTTP_BIND")
    port: str = variable("VMAFX_PORT")
    token: str = variable("VMAFX_MCP_HTTP_TOKEN")
    no_auth: str = variable("VMAFX_MCP_HTTP_NO_AUTH")
    certificate: str = variable(_TLS_VARIABLES[0])
    key: str = variable(_TLS_VARIABLES[1])
    hosts: str = variable("VMAF_HOST_HTTP_HOSTS")
    origins: str = variable("VMAF_HOST_HTTP_ORIGINS")


@attrs.frozen(kw_only=True)
class Listener:
    """The server's address, its token and certificate, and the names that it answers to."""

    host: str
    port: int
    token: str = attrs.field(repr=False)
    needs_token: bool
    tls: tuple[str, str] | None
    hosts: tuple[str, ...]
    origins: tuple[str, ...]

    @classmethod
    def from_environment(cls, port: int | None, default_port: int) -> Self:
        settings = _HttpSettings()
        try:
            host, stated_port = split_address(settings.address)
        except ValueError as error:
            raise StartError([f"VMAFX_MCP_HTTP_ADDR: {error}"]) from None
        ports = (port, stated_port, _port_in(settings.port), default_port)
        return cls(
            host=host or settings.bind.strip("[]") or "127.0.0.1",
            port=next(each for each in ports if each is not None),
            token=settings.token,
            needs_token=settings.no_auth != "1",
            tls=_tls_files(settings.certificate, settings.key),
            hosts=_listed(settings.hosts),
            origins=_listed(settings.origins),
        )

    def bind(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            bound = socket.create_server((self.host, self.port), family=family, backlog=1024)
        except (OSError, OverflowError) as error:
            raise StartError(
                [f"cannot listen on {self.host}:{self.port}: {error}; choose another with --port"]
            ) from None
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self.needs_token and not self.token:
            _log.warning("Every request will get 401 until VMAFX_MCP_HTTP_TOKEN is set")
        elif not (self.needs_token or is_loopback(self.host)):
            _log.warning("Anyone who can reach %s can call every tool", self.host)
        elif not (self.tls or is_loopback(self.host)):
            _log.warning("Without TLS, the token crosses the network as plain text")
        return bound


def _listed(text: str) -> tuple[str, ...]:
    return tuple(text.lower().replace(",", " ").split())


def _port_in(text: str) -> int | None:
    if text.isdecimal():
        return int(text)
    if text:
        _log.warning("VMAFX_PORT=%r is not a number, so it is ignored", text)
    return None


def _tls_files(certificate: str, key: str) -> tuple[str, str] | None:
    if not (certificate or key):
        return None
    both = " and ".join(_TLS_VARIABLES)
    if not (certificate and key):
        raise StartError([f"TLS needs both {both}; set both or neither"])
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise StartError([f"{both} are not a PEM certificate and its key: {error}"]) from None
    return certificate, key
