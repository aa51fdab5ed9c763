"""The host's configuration, from variables and flags."""

from __future__ import annotations

import logging
import math
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from vmaf_host._errors import StartError
from vmaf_host._plugins import call_built_in
from vmaf_host._variables import HostVariables

MAX_REQUEST_BYTES = 4 << 20
_LEAST_REPLY_LIMIT = 1000
_Place = str | os.PathLike[str]


def _path(place: _Place) -> Path:
    return Path(os.path.expanduser(place))


def _optional_path(place: _Place | None) -> Path | None:
    return None if place is None else _path(place)


def _paths(places: _Place | Iterable[_Place]) -> tuple[Path, ...]:
    listed = [places] if isinstance(places, str | os.PathLike) else places
    # Path("") is the working folder, which an empty string must not open.
    return tuple(_path(place) for place in listed if place)


def _names(names: str | Iterable[str] | None) -> tuple[str, ...] | None:
    if names is None:
        return None
    return (names,) if isinstance(names, str) else tuple(names)


def _number(name: str, value: float | str, least: float) -> float:
    """Parse a setting's number, which is text when it comes from a file or a variable."""
    with suppress(TypeError, ValueError):
        if float(value) >= least:
            return float(value)
    raise ValueError(f"{name} must be a number, {least:g} or more, and not {value!r}")


def _most_calls(value: int | str) -> int:
    return math.ceil(_number("max_concurrent", value, 1))


def _seconds(value: float | str) -> float:
    return _number("timeout", value, 0)


def _characters(value: int | str) -> int:
    return math.floor(_number("reply_limit", value, 0))


@attrs.frozen(kw_only=True)
class Access:
    """What one caller may touch. Work that runs later, or elsewhere, carries it along."""

    read_roots: tuple[Path, ...] = attrs.field(converter=_paths)
    write_roots: tuple[Path, ...] = attrs.field(converter=_paths)
    trusted: bool = attrs.field(converter=attrs.converters.to_bool)
    folder: Path = attrs.field(converter=_path)
    """Relative paths start in this folder."""
    journal: Path | None = attrs.field(default=None, converter=_optional_path)
    """Work that may be tried again has a journal, a file of what it has touched and written."""
    spool: Path | None = attrs.field(default=None, converter=_optional_path)
    """The spool is a private folder of the server's, which this work alone may read."""


@attrs.frozen(kw_only=True)
class Settings:
    """Where a host keeps its results, what it may touch, and its limits."""

    home: Path = attrs.field(converter=_path)
    read_roots: tuple[Path, ...] = attrs.field(default=(), converter=_paths)
    write_roots: tuple[Path, ...] = attrs.field(default=(), converter=_paths)
    trusted: bool = attrs.field(default=False, converter=attrs.converters.to_bool)
    """A trusted caller is a person at a shell, who may name any file."""
    packs: tuple[str, ...] | None = attrs.field(default=None, converter=_names)
    max_concurrent: int = attrs.field(default=8, converter=_most_calls)
    timeout: float = attrs.field(default=600.0, converter=_seconds)
    reply_limit: int = attrs.field(default=0, converter=_characters)
    folder: Path | None = attrs.field(default=None, converter=_optional_path)
    """Relative paths start in this folder, or in the working folder if there is none."""
    caller: Access | None = None
    """`caller` is the access that `within` has cut these settings down by."""

    def within(self, access: Access) -> Settings:
        """Return these settings, cut down to what `access` allows too."""
        if self.trusted or access.trusted:
            strict = access if self.trusted else self
            reads, writes = strict.read_roots, strict.write_roots
        else:
            reads = _common(
                self.read_roots + self.write_roots, access.read_roots + access.write_roots
            )
            writes = _common(self.write_roots, access.write_roots)
        trusted = self.trusted and access.trusted
        if access.spool:
            reads += (access.spool,)
        allowed = attrs.evolve(self, read_roots=reads, write_roots=writes, trusted=trusted)
        return attrs.evolve(allowed, folder=access.folder, caller=access)

    @classmethod
    def from_environment(
        cls,
        *,
        allow: Sequence[str] = (),
        allow_write: Sequence[str] = (),
        trusted: bool = False,
        _call_hook: Callable[[str], list[Any]] = call_built_in,
    ) -> Settings:
        """Read the settings from variables, and add the roots that flags give."""
        variables = HostVariables()
        read_roots = _roots([variables.read_roots, *allow])
        for folders in _call_hook("vmaf_host_read_roots"):
            read_roots += tuple(map(_resolved, folders))
        return cls(
            home=_resolved(variables.home or _default_home()),
            read_roots=read_roots,
            write_roots=_roots([variables.write_roots, *allow_write]),
            trusted=trusted,
            packs=named_packs(),
            max_concurrent=math.ceil(
                _positive("VMAF_MCP_MAX_CONCURRENT", variables.max_concurrent, 8)
            ),
            timeout=_positive(
                "VMAF_MCP_SUBPROCESS_TIMEOUT_S", variables.timeout, math.inf if trusted else 600
            ),
            reply_limit=0 if trusted else _reply_limit(variables.reply_limit),
        )


def make_private(home: Path) -> None:
    """Close a new home, and the default one, to other users. It holds frames and transcripts."""
    with suppress(OSError):  # a home that cannot be written must not stop work that needs none
        if not home.exists():
            home.mkdir(0o700, parents=True)
        elif os.name != "nt" and home.stat().st_mode & 0o077 and home == _resolved(_default_home()):
            home.chmod(0o700)


def named_packs() -> tuple[str, ...] | None:
    return tuple(HostVariables().packs.replace(",", " ").split()) or None


def _common(ours: Sequence[Path], theirs: Sequence[Path]) -> tuple[Path, ...]:
    pairs = (sorted((one.resolve(), other)) for one in ours for other in theirs)
    return tuple(inner for outer, inner in pairs if inner.is_relative_to(outer))


def _default_home() -> str:
    import platformdirs

    return platformdirs.user_data_dir("vmaf-host", appauthor=False)


def _resolved(text: _Place) -> Path:
    return Path(os.path.realpath(os.path.expanduser(text)))


def _roots(lists: Sequence[str]) -> tuple[Path, ...]:
    # A folder whose own name holds the separator is taken whole.
    split = ([text] if os.path.isdir(text) else text.split(os.pathsep) for text in lists)
    return tuple(dict.fromkeys(_resolved(name) for names in split for name in names if name))


def _positive(variable: str, text: str, default: float) -> float:
    """Parse a positive number. A bad value gives the default, as in `vmaf-mcp`, with a warning."""
    if not text:
        return default
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    logging.getLogger(__name__).warning("%s=%r is not positive; using %s", variable, text, default)
    return default


def _reply_limit(text: str) -> int:
    if not text.isdecimal() or 0 < int(text) < _LEAST_REPLY_LIMIT:
        raise StartError(
            [f"VMAF_HOST_REPLY_LIMIT is {text!r}; give 0 (none) or {_LEAST_REPLY_LIMIT} or more"]
        )
    return int(text)
