"""Sorting what a folder holds into the videos to tune, and all the rest."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from vmaf_host import Guard, ToolError
from vmaf_host_media.api import FolderEntry, Source, is_plain, search_folder
from vmaf_host_sidecars.encoding.folder.record import RECORD
from vmaf_host_sidecars.encoding.shipping.stream_map import FORMATS


class Listing:
    """Every file and folder under a source folder, but for what we wrote into its output folder."""

    def __init__(
        self, source: Path, output: Path, guard: Guard, is_ours: Callable[[Path], bool]
    ) -> None:
        self.source, self._guard = source, guard
        self.videos: list[Path] = []
        self.hidden_videos: list[Path] = []
        self.others: list[Path] = []
        self.folders: list[Path] = []
        self.passed_over: dict[Path, str] = {}
        """These are neither tuned nor copied, each for its reason."""
        for found in self._entries():
            path, is_video = found.path, found.is_video and is_plain(found.path)
            if path.is_relative_to(output):
                if is_video and not is_ours(path):
                    self.passed_over[path] = (
                        "It lies in the output folder, and tune did not write it."
                    )
            elif found.is_folder and found.is_link:
                self.passed_over[path] = "It is a link to a folder; tune that folder by its name."
            elif found.is_folder:
                self.folders.append(path)
            elif not is_video:
                if path != source / RECORD:
                    self.others.append(path)
            elif any(part.startswith(".") for part in path.relative_to(source).parts):
                self.hidden_videos.append(path)
            else:
                self.videos.append(path)
        guard.protect([*self.videos, *self.hidden_videos, *self.others, *self.passed_over])
        self._stems = Counter(str(each.with_suffix("")).casefold() for each in self.videos)

    def name(self, path: Path) -> str:
        return path.relative_to(self.source).as_posix()

    def output_names(self, video: Path) -> list[str]:
        """Return the names to try for an encode: with its source's suffix, and then with .mkv."""
        name, is_twin = self.name(video), self._stems[str(video.with_suffix("")).casefold()] > 1
        stem = name if is_twin else name.removesuffix(video.suffix)
        own = [name] if video.suffix.lower() in FORMATS else []
        return own if video.suffix.lower() == ".mkv" else [*own, f"{stem}.mkv"]

    def work_in(self, video: Path) -> float:
        """Return the pixels in all of a video's frames, which is its weight in the progress."""
        try:
            with closing(Source((self._guard.input_file(video),)).open()) as opened:
                info = opened.info
        except (ToolError, OSError):  # which its row will say
            return 1
        return info.geometry.width * info.geometry.height * (info.frame_count or 1)

    def _entries(self) -> list[FolderEntry]:
        """Return what the folder holds. A link to a folder is not followed."""
        entries = []
        for entry in search_folder(self.source, self._guard, lambda each: not each.is_link):
            # A disk's own hidden folders, such as .Trashes, are often closed.
            if entry.error and not entry.is_hidden:
                raise entry.error
            entries.append(entry)
        return sorted(entries, key=lambda each: (each.path.parent.parts, each.path.name))
