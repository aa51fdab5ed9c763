"""Opening a resolved path so that a link, put in its way since the check, is never followed."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


class LinkInPath(OSError):
    """A part of a path is a link, so the path no longer means what it did when it was resolved."""

    def __init__(self, path: Path) -> None:
        super().__init__(errno.ELOOP, "A link has taken the place of a part of the path", str(path))


def open_without_links(path: Path, flags: int) -> int:
    """Open an absolute path, and return its descriptor. Raises LinkInPath."""
    if sys.platform == "win32":
        # Windows cannot open from a folder's descriptor, so the open file is checked afterwards.
        descriptor = os.open(path, flags)
        if not (is_link_free(path) and os.path.samestat(os.fstat(descriptor), os.stat(path))):
            os.close(descriptor)
            raise LinkInPath(path)
        return descriptor
    try:
        if sys.platform == "darwin":
            return os.open(path, flags | os.O_NOFOLLOW_ANY)
        return _open_step_by_step(path, flags)
    except OSError as error:
        if error.errno == errno.ELOOP or not is_link_free(path):
            raise LinkInPath(path) from None
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def open_folder(folder: Path) -> Iterator[int | None]:
    """Make a folder if need be, and yield its descriptor, or None on Windows. Raises LinkInPath."""
    if sys.platform == "win32":
        if not is_link_free(folder):
            raise LinkInPath(folder)
        folder.mkdir(parents=True, exist_ok=True)
        yield None
    else:
        if not os.path.lexists(folder):
            with open_folder(folder.parent) as parent, suppress(FileExistsError):
                os.mkdir(folder.name, dir_fd=parent)
        descriptor = open_without_links(folder, _FOLDER_FLAGS)
        try:
            yield descriptor
        finally:
            os.close(descriptor)


def is_link_free(path: Path) -> bool:
    return Path(os.path.realpath(path)) == path


if sys.platform != "win32":
    # O_PATH needs no right to list a folder, only to pass through it.
    _FOLDER_FLAGS = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY

    def _open_step_by_step(path: Path, flags: int) -> int:
        *folders, last = path.parts
        parent = None
        try:
            for name in folders:
                inner = os.open(name, _FOLDER_FLAGS | os.O_NOFOLLOW, dir_fd=parent)
                if parent is not None:
                    os.close(parent)
                parent = inner
            return os.open(last, flags | os.O_NOFOLLOW, dir_fd=parent)
        finally:
            if parent is not None:
                os.close(parent)
