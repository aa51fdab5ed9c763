"""Removing the temporary files of processes that were killed outright."""

import os
import secrets
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_FOLDER = "temporaries"
_SETTLING_SECONDS, _DAY = 5, 86_400


@contextmanager
def temporary_path(home: Path, path: Path) -> Iterator[Path]:
    """Yield a path that is removed when the block ends, or at the next start if it never does.

    A note in the home names it, under a lock that the system drops when this process dies.
    """
    import filelock

    note = home / _FOLDER / f"{_machine()}-{secrets.token_hex(8)}"
    with ExitStack() as cleanup:
        # A home that cannot be written must not stop work that needs none.
        with suppress(OSError, NotImplementedError):
            note.parent.mkdir(parents=True, exist_ok=True)
            cleanup.callback(remove, note.with_suffix(".lock"))
            cleanup.enter_context(filelock.FileLock(note.with_suffix(".lock"), thread_local=False))
            cleanup.callback(remove, note)
            note.write_bytes(os.fsencode(path) + b"\0")
        cleanup.callback(remove, path)
        yield path


def remove_leftovers(home: Path) -> None:
    with suppress(OSError):
        for path in list((home / _FOLDER).iterdir()):
            with suppress(OSError, NotImplementedError):
                _remove_if_abandoned(path)


def remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _remove_if_abandoned(path: Path) -> None:
    import filelock

    # A new lock file may be about to be taken, and another machine's locks may not show here.
    is_ours = path.name.startswith(f"{_machine()}-")
    grace_seconds = _SETTLING_SECONDS if is_ours else _DAY
    if (is_ours and not path.suffix) or time.time() - path.stat().st_mtime > grace_seconds:
        note, lock = path.with_suffix(""), path.with_suffix(".lock")
        with filelock.FileLock(lock, blocking=False), suppress(FileNotFoundError):
            name, is_whole, _ = note.read_bytes().partition(b"\0")
            if is_whole:
                remove(Path(os.fsdecode(name)))
            note.unlink()
        remove(lock)


def _machine() -> str:
    return socket.gethostname().replace(".", "_")
