"""Opening, writing and pruning files so that a reader never hangs or meets half of one."""

import math
import os
import secrets
import stat
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from io import FileIO
from pathlib import Path

from vmaf_host._errors import ToolError
from vmaf_host._guard import already_exists

_PARTIAL = ".partial-"
_DAY = 86_400
_LEFT_BY_A_TRIM = 0.9


@contextmanager
def atomic_file(
    path: Path,
    *,
    overwrite: bool,
    keeper: Callable[[Path], AbstractContextManager[object]] = nullcontext,
) -> Iterator[Path]:
    """Yield a temporary name beside `path`, and rename it when the block succeeds.

    `keeper(temporary)` is held for as long as that file may exist.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{_PARTIAL}{secrets.token_hex(6)}{path.suffix}")
    with keeper(temporary):
        try:
            temporary.touch(exist_ok=False)
            yield temporary
            (_replace if overwrite else _rename_if_absent)(temporary, path)
        finally:
            with suppress(OSError):
                temporary.unlink()


def _replace(temporary: Path, path: Path) -> None:
    try:
        os.replace(temporary, path)
    except PermissionError:
        # Windows says "access is denied" also of a file that some program has open.
        if os.name == "nt" and os.access(path, os.W_OK):
            message = f"{path} cannot be replaced while a program has it open"
            raise ToolError("file_in_use", message, "Close it, or choose another name.") from None
        raise


def _rename_if_absent(temporary: Path, path: Path) -> None:
    try:
        os.link(temporary, path)
    except OSError:
        # Also reached on file systems that have no hard links.
        if os.path.lexists(path):
            raise already_exists(path) from None
        os.rename(temporary, path)


def trim_folder(
    folder: Path, limit: float, *, keep: Collection[Path] = (), added: int | None = None
) -> None:
    """Remove the oldest files under a folder until they fit in `limit` bytes.

    A file in `keep` counts and stays; a folder in it is left out altogether. A caller that gives
    the bytes that it has `added` spares the walk: a tally is kept, and room is made for more.
    """
    if added is None:
        _trim(folder, limit, limit, keep)
        return
    import filelock

    tally = folder.with_name(f".{folder.name}.bytes")
    with filelock.FileLock(f"{tally}.lock"):
        size = math.inf
        with suppress(OSError, ValueError):
            size = int(tally.read_text(encoding="ascii")) + added
        if size > limit:
            size = _trim(folder, limit, limit * _LEFT_BY_A_TRIM, keep)
        with suppress(OSError):
            tally.write_text(str(size), encoding="ascii")


def _trim(folder: Path, limit: float, target: float, keep: Collection[Path]) -> int:
    """Returns the bytes that are left."""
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
    left = sum(size for _, size, _ in files)
    for _, size, name in sorted(files) if left > limit else ():
        if left <= target:
            break
        if (oldest := Path(name)) not in keep:
            left -= size
            with suppress(OSError):
                oldest.unlink()
                if oldest.parent != folder:
                    oldest.parent.rmdir()
    return left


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
