"""Opening the very file that the allowlist has passed."""

import os
import stat
from io import FileIO
from pathlib import Path

from vmaf_host._context import Context
from vmaf_host._errors import ToolError
from vmaf_host._links import LinkInPath, open_without_links

_NO_WAITING = getattr(os, "O_NONBLOCK", 0)


def open_regular(path: Path) -> FileIO:
    """Open a guarded file, even if a FIFO or a link has entered its path since the check."""
    try:
        file = _opened(Path(path).absolute())
    except LinkInPath:
        # The link may be harmless, so the place that it leads to gets a check of its own.
        file = _opened(Context.current().guard.input_file(path))
    status = os.fstat(file.fileno())
    if stat.S_ISREG(status.st_mode) and status.st_size:
        return file
    file.close()
    if stat.S_ISREG(status.st_mode):
        raise ToolError("empty_file", f"{path} is empty", "Check the step that wrote it.")
    raise ToolError("not_a_file", f"{path} is not a regular file", "Give the path of a file.")


def _opened(path: Path) -> FileIO:
    return FileIO(path, "r", opener=lambda _, flags: open_without_links(path, flags | _NO_WAITING))
