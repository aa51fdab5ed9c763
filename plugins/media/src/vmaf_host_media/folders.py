"""Searching a folder for videos."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import attrs

from vmaf_host import Guard, ToolError
from vmaf_host_media.source import video_suffixes


@attrs.frozen(kw_only=True)
class FolderEntry:
    """One file or folder that a search has met, under the path by which it was reached."""

    path: Path
    is_folder: bool = False
    is_link: bool = False
    is_video: bool = False
    """The entry is named like a video, going by the suffixes of every loaded reader."""
    error: ToolError | OSError | None = None
    """The error says why a folder that was to be searched could not be listed."""

    @property
    def is_hidden(self) -> bool:
        return self.path.name.startswith(".")


def search_folder(
    folder: Path, guard: Guard, enters: Callable[[FolderEntry], bool] = lambda entry: False
) -> Iterator[FolderEntry]:
    """Yield what a folder holds, and what each subfolder that `enters` accepts holds.

    A folder that is entered comes before its contents, and is entered only once, however many links
    lead to it. Links are not checked against the allowlist unless they are entered.
    """
    suffixes = video_suffixes()
    seen: set[Path] = set()

    def contents(parent: Path) -> Iterator[FolderEntry]:
        try:
            if (real := guard.input_folder(parent)) in seen:
                return
            seen.add(real)
            with os.scandir(real) as found:
                listed = sorted((e.is_symlink(), e.name, os.path.isdir(e)) for e in found)
        except (ToolError, OSError) as error:
            yield FolderEntry(path=parent, is_folder=True, error=error)
            return
        for is_link, name, is_folder in listed:
            if not (is_link or guard.allows(parent / name)):
                continue  # another server's output in the shared home, whose name is private too
            is_video = not is_folder and name.lower().endswith(suffixes)
            entry = FolderEntry(
                path=parent / name, is_folder=is_folder, is_link=is_link, is_video=is_video
            )
            yield entry
            if is_folder and enters(entry):
                yield from contents(entry.path)

    return contents(folder)
