"""Reaching a server: its address, TLS, and when the token may go along."""

import re
from functools import cache
from pathlib import Path

import grpc

from vmaf_host import ToolError, is_loopback, split_address
from vmaf_host_controlplane.settings import (
    AUTHORITY,
    PLAINTEXT_OPT_IN,
    TLS,
    TOKEN,
    ControlPlaneSettings,
)
from vmaf_host_controlplane.wire.local_token import find_token
from vmaf_host_controlplane.wire.protocol import MAX_MESSAGE_BYTES


@cache
def open_channel(address: str) -> grpc.Channel:
    """Return the channel to an address, which all calls share.

    Clear the cache when the channel fails, or it would wait before it tries again.
    """
    options = [
        ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.enable_http_proxy", int(not _is_local(address))),
    ]
    if not uses_tls():
        return grpc.insecure_channel(address, options)
    authority = ControlPlaneSettings().authority
    try:
        roots = Path(authority).read_bytes() if authority else None
    except OSError as error:
        raise _misconfigured(f"{AUTHORITY}: {error}", "Name a PEM certificate.") from None
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(roots), options)


def destination(address: str) -> str:
    """Return where to connect. `localhost` has two addresses, and another user may hold one."""
    local = None if uses_tls() else find_token(address)
    return local.address if local else address


def local_authorization(address: str) -> list[tuple[str, str]]:
    """Return the header with the token that this user's controller at that address has made."""
    local = find_token(address)
    return [("authorization", f"Bearer {local.token}")] if local else []


def authorization(address: str) -> list[tuple[str, str]]:
    if not (token := ControlPlaneSettings().token):
        return local_authorization(address)
    if not re.fullmatch(r"[ -~]+", token):
        raise _misconfigured(f"{TOKEN} holds a character that a header cannot", "Correct it.")
    if not (uses_tls() or _is_local(address) or ControlPlaneSettings().plaintext_token == "1"):
        raise ToolError(
            "plaintext_token",
            f"The token would cross the network to {address} as plain text, so nothing was sent",
            f"Use TLS ({TLS}=1, or {AUTHORITY}=FILE), or accept that with {PLAINTEXT_OPT_IN}=1.",
        )
    return [("authorization", f"Bearer {token}")]


def check_address(variable: str, address: str) -> None:
    if address.startswith(("http://", "https://", "grpc://", "grpcs://")):
        raise _misconfigured(f"{variable} is a URL", f"Give HOST:PORT; {TLS}=1 turns TLS on.")


def uses_tls() -> bool:
    settings = ControlPlaneSettings()
    switch = settings.tls.lower()
    if switch not in ("", "0", "false", "1", "true"):
        raise _misconfigured(f"{TLS} is {switch!r}", "Set it to 1 or 0.")
    return switch in ("1", "true") or bool(settings.authority)


def _is_local(address: str) -> bool:
    try:
        host = split_address(address.removeprefix("dns:///"))[0]
    except ValueError:
        return address.startswith("unix:")
    return is_loopback(host)


def _misconfigured(message: str, hint: str) -> ToolError:
    return ToolError("invalid_setting", message, hint)
