"""Network addresses, as servers and clients of this host read them."""

import ipaddress
import re

_ADDRESS = re.compile(r"(?:\[([0-9A-Za-z:.%]+)\]|([\w.-]*))(?::([0-9]{1,5}))?", re.ASCII)


def split_address(text: str) -> tuple[str, int | None]:
    """Split `host`, `host:port`, `:port` or `[v6]:port`. Raises ValueError."""
    match = _ADDRESS.fullmatch(text)
    if not match or int(match[3] or 0) > 65535:
        raise ValueError(f"{text[:100]!r} is not HOST:PORT")
    return (match[1] or match[2]).lower(), int(match[3]) if match[3] else None


def is_loopback(host: str) -> bool:
    """Say whether a host is loopback by its name alone, since DNS answers can change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
