"""Opening, writing and pruning files so that a reader never hangs or meets half of one."""

import os
import secrets
import stat
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from vmaf_host._errors import ToolError
from vmaf_host._guard import already_exists

_PARTIAL = ".partial-"
_DAY = 86_400


@contextmanager
def atomic_file(
    path: Path, *, overwrite: bool, announce: Callable[[Path], None] = lambda _: None
) -> Iterator[Path]:
    """Yield a temporary name beside `path`, and rename it when the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{_PARTIAL}{secrets.token_hex(6)}{path.suffix}")
    announce(temporary)
    try:
        temporary.touch(exist_ok=False)
        yield temporary
        if overwrite:
            os.replace(temporary, path)
        else:
            _rename_if_absent(temporary, path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def _rename_if_absent(temporary: Path, path: Path) -> None:
    try:
        os.link(temporary, path)
    except OSError:
        # Also reached on file systems that have no hard links.
        if os.path.lexists(path):
            raise already_exists(path) from None
        os.rename(temporary, path)


def trim_folder(folder: Path, limit: float, *, keep: Collection[Path] = ()) -> None:
    """Remove the oldest files under a folder until they fit in `limit` bytes.

    A file in `keep` counts and stays; a folder in it is left out altogether.
    """
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if Path(parent, name) not in keep]
        for name in names:
            # Another server may be trimming the same folder.
            with suppress(FileNotFoundError):
                status = os.lstat(path := os.path.join(parent, name))
                is_being_written = (
                    name.startswith(_PARTIAL) and time.time() - status.st_mtime < _DAY
                )
                if not is_being_written:
                    files.append((status.st_mtime_ns, status.st_size, path))
    excess = sum(size for _, size, _ in files) - limit
    for _, size, name in sorted(files):
        if excess <= 0:
            return
        if (oldest := Path(name)) not in keep:
            excess -= size
            with suppress(OSError):
                oldest.unlink()
                if oldest.parent != folder:
                    oldest.parent.rmdir()


def open_regular(path: Path) -> FileIO:
    """Open a guarded path, even if a FIFO or a link has taken its place since the check."""
    extra = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)
    file = FileIO(path, "r", opener=lambda name, flags: os.open(name, flags | extra))
    status = os.fstat(file.fileno())
    if stat.S_ISREG(status.st_mode) and status.st_size:
        return file
    file.close()
    if stat.S_ISREG(status.st_mode):
        raise ToolError("empty_file", f"{path} is empty", "Check the step that wrote it.")
    raise ToolError("not_a_file", f"{path} is not a regular file", "Give the path of a file.")
