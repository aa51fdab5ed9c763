"""Telling whether a file is still the one that was read."""

import hashlib
import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from vmaf_host import ToolError, open_regular

_PIECE = 1 << 14
_MOST_SAMPLED = 200


def identity(path: Path) -> list[int]:
    """Return a file's size, modification and change times in nanoseconds, and inode.

    The change time catches a rewrite that kept the size and restored the modification time.
    """
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, _changed_ns(path, status), status.st_ino]


def _changed_ns(path: Path, status: os.stat_result) -> int:
    if sys.platform == "win32":  # where st_ctime is the time of creation
        import ctypes
        import msvcrt

        times = (ctypes.c_int64 * 5)()  # FILE_BASIC_INFO: created, read, written, changed
        with path.open("rb") as file:
            handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
            ctypes.windll.kernel32.GetFileInformationByHandleEx(handle, 0, times, 40)
        return int(times[3]) * 100
    return status.st_ctime_ns


def changed_while_read(name: object = "A video") -> ToolError:
    """Return the error for a file that changed while it was read."""
    return ToolError(
        "file_changed", f"{name} changed while it was read", "Call again when it is complete."
    )


def fingerprint(path: Path) -> list[object]:
    """Return a file's identity and a digest of some content, in case its times are coarse."""
    known, digest = identity(path), hashlib.sha256()
    with open_regular(path) as file:
        for place in (0, known[0] // 2, max(0, known[0] - _PIECE)):
            file.seek(place)
            digest.update(file.read(_PIECE))
    return [*known, digest.hexdigest()]


def fingerprints(paths: Sequence[Path]) -> list[Sequence[object]]:
    """Return the fingerprints of a source's files. Of thousands, most get only their identity."""
    step = len(paths) // _MOST_SAMPLED + 1
    return [identity(path) if n % step else fingerprint(path) for n, path in enumerate(paths)]


def content_stamp(path: Path) -> str:
    """Return a digest of a file that, unlike its fingerprint, outlasts a rename or a chmod."""
    size, modified, _, _, sample = fingerprint(path)
    return hashlib.sha256(f"{size} {modified} {sample}".encode()).hexdigest()[:32]


def code_identity(plugin: object) -> list[str]:
    """Return a plugin's stated `identity`, and its module's digest in case its author forgets."""
    return [str(getattr(plugin, "identity", "")), module_digest(type(plugin).__module__)]


@cache
def module_digest(name: str) -> str:
    file = getattr(sys.modules[name], "__file__", None)
    return hashlib.sha256(Path(file).read_bytes()).hexdigest() if file else name


@cache
def code_digest(package: str) -> str:
    """Return a digest of a package's code, since an install from git can change it unannounced."""
    files = sorted(Path(str(sys.modules[package].__file__)).parent.rglob("*"))
    code = (each.read_bytes() for each in files if each.suffix in (".py", ".wgsl"))
    return hashlib.sha256(b"".join(code)).hexdigest()[:16]
