"""Writing and pruning files so that a reader never meets half of one."""

import math
import os
import secrets
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from vmaf_host._errors import ToolError
from vmaf_host._guard import already_exists
from vmaf_host._links import LinkInPath, is_link_free, open_folder

_PARTIAL = ".partial-"
_DAY = 86_400
_LEFT_BY_A_TRIM = 0.9


@contextmanager
def atomic_file(
    path: Path,
    *,
    overwrite: bool,
    keeper: Callable[[Path], AbstractContextManager[object]] = nullcontext,
    publisher: Callable[[Path], AbstractContextManager[object]] = nullcontext,
) -> Iterator[Path]:
    """Yield a temporary name beside a resolved path, and rename it when the block succeeds.

    `keeper(temporary)` is held for as long as that file may exist, and `publisher(temporary)`
    around the rename. The folder is held open, so no link that takes its place is renamed into.
    """
    temporary = path.with_name(f"{_PARTIAL}{secrets.token_hex(6)}{path.suffix}")
    with open_folder(path.parent) as folder, keeper(temporary):
        old, new = (each if folder is None else each.name for each in (temporary, path))
        try:
            with _named(path):
                flags = os.O_CREAT | os.O_EXCL | os.O_WRONLY
                os.close(os.open(old, flags, _mode_for(path), dir_fd=folder))
            yield temporary
            if not is_link_free(temporary):
                raise LinkInPath(path)
            with publisher(temporary), _named(path):
                if overwrite:
                    _replace(old, new, folder)
                elif not _rename_if_absent(old, new, folder):
                    raise already_exists(path)
        finally:
            with suppress(OSError):
                os.unlink(old, dir_fd=folder)


def _mode_for(path: Path) -> int:
    """Return permissions that open a new file to no more people than the file it replaces."""
    try:
        return path.stat().st_mode & 0o666 | 0o600
    except OSError:
        return 0o666


@contextmanager
def _named(path: Path) -> Iterator[None]:
    """Give an error the output's whole path, in place of a temporary file's bare name."""
    try:
        yield
    except OSError as error:
        error.filename, error.filename2 = str(path), None
        raise


def _replace(old: str | Path, new: str | Path, folder: int | None) -> None:
    try:
        os.replace(old, new, src_dir_fd=folder, dst_dir_fd=folder)
    except PermissionError:
        # Windows says "access is denied" also of a file that some program has open.
        if os.name == "nt" and os.access(new, os.W_OK):
            message = f"{new} cannot be replaced while a program has it open"
            raise ToolError("file_in_use", message, "Close it, or choose another name.") from None
        raise


def _rename_if_absent(old: str | Path, new: str | Path, folder: int | None) -> bool:
    try:
        os.link(old, new, src_dir_fd=folder, dst_dir_fd=folder)
    except OSError:
        # Also reached on file systems that have no hard links.
        with suppress(FileNotFoundError):
            os.lstat(new, dir_fd=folder)
            return False
        os.rename(old, new, src_dir_fd=folder, dst_dir_fd=folder)
    return True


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
    """Remove the oldest files down to `target` bytes if over `limit`; return the bytes left."""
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
    if left <= limit:
        return left
    for _, size, name in sorted(files):
        if left <= target:
            break
        if (oldest := Path(name)) not in keep:
            left -= size
            with suppress(OSError):
                oldest.unlink()
                if oldest.parent != folder:
                    oldest.parent.rmdir()
    return left
