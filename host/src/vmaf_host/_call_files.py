"""What one call reads and writes, so that it never replaces one of its own inputs."""

import os
from pathlib import Path

from vmaf_host._errors import ToolError


class CallFiles:
    """The inputs and outputs of one call.

    A clash is raised by whichever of the input and the output is named second.
    """

    def __init__(self) -> None:
        self.sources: set[Path] = set()
        """The sources are all that the call was allowed to read, and so to make outputs from."""
        self.own: set[Path] = set()
        """The call's own files are those that it has written, or is writing."""
        self.inputs: dict[object, Path] = {}
        self._replaced: dict[object, Path] = {}

    def note_input(self, path: Path) -> None:
        if path not in self.own and (key := _identity(path)):
            self.inputs[key] = path
            # An output that has been replaced since has given its inode back for other files.
            if (output := self._replaced.get(key)) and _identity(output) == key:
                raise _clash(output, path)

    def note_output(self, path: Path) -> None:
        if path not in self.own and (key := _identity(path)):
            if (source := self.inputs.get(key)) and _identity(source) == key:
                raise _clash(path, source)
            self._replaced[key] = path


def _identity(path: Path) -> object:
    """Return what all the names of a file share, or None if there is no such file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    # Some network drives number no files.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(path)


def _clash(output: Path, source: Path) -> ToolError:
    alias = "" if output == source else f", as {source}"
    return ToolError(
        "output_exists",
        f"{output} is one of the inputs{alias}, and an input is never replaced",
        "Choose another name for the output.",
    )
