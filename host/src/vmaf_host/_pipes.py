"""Standard input and pipes, saved as files, since tools read their input more than once."""

import os
import secrets
import shutil
import stat
import sys
import tempfile
import threading
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from vmaf_host._errors import ToolError, from_os_error
from vmaf_host._leftovers import temporary_path

STDIN = "-"


class PipeSpool(ExitStack):
    """Copies of standard input and pipes, which are removed when the spool is closed."""

    def __init__(self, home: Path) -> None:
        super().__init__()
        self._home = home
        self.copies: dict[str, Path] = {}

    def save(self, names: Iterable[str]) -> None:
        """Copy the named pipes to files all at once, as one program may be writing to several."""
        failures: list[OSError] = []
        threads = []
        for name in dict.fromkeys(each for each in names if each not in self.copies):
            if name == STDIN and (sys.stdin is None or sys.stdin.isatty()):
                message = "- stands for standard input, and nothing is piped to it"
                raise ToolError("invalid_arguments", message, "Pipe a file in, or give its path.")
            if name == STDIN or _is_pipe(name):
                folder = Path(tempfile.gettempdir(), f"vmaf-host-{secrets.token_hex(8)}")
                self.enter_context(temporary_path(self._home, folder)).mkdir(0o700)
                self.copies[name] = folder / ("stdin" if name == STDIN else Path(name).name)
                work = name, self.copies[name], failures
                threads.append(threading.Thread(target=_copy, args=work, daemon=True))
                threads[-1].start()
        for thread in threads:
            thread.join()
        if failures:
            raise from_os_error(failures[0])


def _is_pipe(name: str) -> bool:
    try:
        return stat.S_ISFIFO(os.stat(name).st_mode)
    except (OSError, ValueError):
        return False


def _copy(name: str, copy: Path, failures: list[OSError]) -> None:
    try:
        with open(os.dup(0) if name == STDIN else name, "rb", 0) as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
    except OSError as error:
        failures.append(error)
