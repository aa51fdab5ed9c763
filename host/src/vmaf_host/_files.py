"""Writing and pruning files so that a reader never meets half of one."""

import os
import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vmaf_host._guard import already_exists

_PARTIAL = ".partial-"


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
    """Remove a folder's oldest files until they fit in `limit` bytes."""
    files = []
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            # Another server may be trimming the same folder.
            with suppress(FileNotFoundError):
                if entry.is_file(follow_symlinks=False) and not entry.name.startswith(_PARTIAL):
                    status = entry.stat()
                    files.append((status.st_mtime_ns, status.st_size, entry.path))
    excess = sum(size for _, size, _ in files) - limit
    for _, size, name in sorted(files):
        if excess <= 0:
            return
        if Path(name) not in keep:
            with suppress(OSError):
                os.unlink(name)
            excess -= size
