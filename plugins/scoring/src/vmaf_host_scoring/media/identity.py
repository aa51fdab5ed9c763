"""Telling whether a file is still the one that was read."""

from pathlib import Path

from vmaf_host import ToolError


def identity(path: Path) -> list[int]:
    """The change time catches a rewrite that kept the size and restored the modification time."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def changed_while_read(name: object = "A video") -> ToolError:
    return ToolError(
        "file_changed", f"{name} changed while it was read", "Call again when it is complete."
    )
