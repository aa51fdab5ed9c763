"""Copying a file as it is, with its modification time and its permissions."""

import filecmp
import shutil
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from vmaf_host import Guard, open_regular


class Writer(Protocol):
    """A context or a terminal, which both write files behind a guard."""

    guard: Guard

    def write(
        self, path: str | Path, *, overwrite: bool = False
    ) -> AbstractContextManager[Path]: ...


def copy_whole(
    source: Path, target: Path, writer: Writer, *, overwrite: bool, is_dry: bool
) -> None:
    """Copy a file, unless the target is that copy already. A dry run only checks the two."""
    source = writer.guard.input_file(source)
    known = writer.guard.output_file(target, overwrite=True)
    if known.exists() and filecmp.cmp(source, known):
        return
    if is_dry:
        writer.guard.output_file(target, overwrite=overwrite)
        return
    with writer.write(target, overwrite=overwrite) as temporary:
        if source.stat().st_size:
            with open_regular(source) as original, temporary.open("wb") as copy:
                shutil.copyfileobj(original, copy)
        shutil.copystat(source, temporary)
