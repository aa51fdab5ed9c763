"""The token that a controller on loopback makes for its own user, whose clients find it by port."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import attrs
import platformdirs

from vmaf_host import is_loopback, split_address


@attrs.frozen
class LocalToken:
    """A token, and the very address that its controller listens on."""

    address: str
    token: str = attrs.field(repr=False)


@contextmanager
def published(local: LocalToken) -> Iterator[Path]:
    """Keep the token in a file that only this user can read, for as long as the block lasts."""
    path = _file(split_address(local.address)[1])
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # a killed controller's; the port is ours now
    with open(
        path, "x", encoding="ascii", opener=lambda n, flags: os.open(n, flags, 0o600)
    ) as file:
        file.write(f"{local.token}\n{local.address}\n")
    try:
        yield path
    finally:
        # The port may have gone to the next controller already.
        if find_token(local.address) == local:
            path.unlink(missing_ok=True)


def find_token(address: str) -> LocalToken | None:
    """Return the token of this user's controller at a loopback address, if there is one."""
    with suppress(OSError, ValueError):
        host, port = split_address(address.removeprefix("dns:///"))
        if is_loopback(host):
            token, listening = _file(port).read_text(encoding="ascii").split()
            bound = split_address(listening)[0]
            if host == bound or "localhost" in (host.lower(), bound):
                return LocalToken(listening, token)
    return None


def _file(port: int | None) -> Path:
    # It is not in VMAF_HOST_HOME, which one user's programs may each set differently.
    folder = platformdirs.user_data_path("vmaf-host", appauthor=False) / "tokens"
    return folder / f"{socket.gethostname()}-{port}"
