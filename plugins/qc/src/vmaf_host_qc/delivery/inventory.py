"""Turning files, folders and manifests into a list of videos."""

import os
from collections.abc import Sequence
from pathlib import Path

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_media.api import (
    guarded,
    is_manifest,
    members_of,
    renditions_of,
    search_folder,
    sequences_among,
    split_name,
)

_THUMBNAILS, _LEAST_FRAMES = (".jpg", ".jpeg", ".webp"), 10
_FRAGMENTS = (".m4s", ".cmfv")


@attrs.frozen
class Item:
    """One video, or one thing that should have been."""

    path: Path
    """The path is as it was found, which may be through a link."""
    root: Path
    """The root is the file or folder that the caller named."""
    error: ToolError | None = None

    @property
    def name(self) -> str:
        return (
            str(self.path.relative_to(self.root.parent))
            if self.root in self.path.parents
            else self.path.name
        )


@attrs.define
class Inventory:
    """The videos, and the other files that were met."""

    items: dict[Path, Item] = attrs.field(factory=dict)
    others: list[Path] = attrs.field(factory=list)


def take_inventory(names: Sequence[str], context: Context, *, of_masters: bool) -> Inventory:
    """List the videos in the files, folders and manifests that the caller named.

    A master's manifest stands for its best rendition, and an encode's for all of them.
    """
    found, videos = Inventory(), dict[Path, Item]()
    for name in names:
        named, is_folder = locate(name, context)
        if not is_folder:
            videos[named.path] = named
            continue
        items, others = _search(named.path, context, of_masters=of_masters)
        found.others += others
        for item in items:
            known = videos.get(item.path, item)
            videos[item.path] = max(known, item, key=lambda each: len(each.root.parts))
    _add_videos(found, videos, of_masters=of_masters)
    return found


def _search(folder: Path, context: Context, *, of_masters: bool) -> tuple[list[Item], list[Path]]:
    """Return the videos under a folder, and the other files that are worth a note."""
    items, hidden, others = [], [], []
    for entry in search_folder(folder, context.guard, lambda each: not each.is_hidden):
        if entry.error:
            items.append(Item(entry.path, folder, _unlisted(entry.path, entry.error)))
        elif entry.is_hidden:
            # macOS keeps a file's attributes in another, whose name starts with `._`.
            if entry.is_folder or (entry.is_video and not entry.path.name.startswith("._")):
                hidden.append(entry.path)
        elif entry.is_video:
            items.append(Item(entry.path, folder))
        elif not entry.is_folder:
            others.append(entry.path)
    sequences = sequences_among(others)
    if items and not of_masters:
        sequences = {p: each for p, each in sequences.items() if not _are_thumbnails(each)}
    items += [Item(pattern, folder) for pattern in sequences]
    return items, [*hidden, *set(others).difference(*sequences.values())]


def _unlisted(folder: Path, error: ToolError | OSError) -> ToolError:
    if isinstance(error, ToolError):
        return error
    return ToolError("io_error", f"{folder} cannot be listed: {error}", "Check its permissions.")


def _add_videos(found: Inventory, videos: dict[Path, Item], *, of_masters: bool) -> None:
    """Add the videos to the inventory, but for those that are only parts of a package."""
    manifests = [path for path, each in videos.items() if is_manifest(path) and not each.error]
    members = {path: members_of(path) for path in manifests}
    owned = set().union(*members.values())
    # Where a manifest could not be read, the segments beside it are not so many videos.
    unread = {path.parent for path in manifests if not any(map(_is_media, members[path]))}
    packaged = {path.parent for path in owned}
    strays: dict[Path, Item] = {}
    for path, item in videos.items():
        is_fragment = path.name.lower().endswith(_FRAGMENTS) or _is_init(path)
        if path != item.root and (
            path in owned or (path.parent in unread and (is_fragment or path.suffix == ".ts"))
        ):
            continue
        if path != item.root and path.name.lower().endswith(".m4s"):
            # Packagers leave a last sliver of sound that the manifest does not reach.
            if path.parent in packaged:
                found.others.append(path)
            else:
                strays.setdefault(path.parent, item)
        else:
            found.items |= {
                each.path: each for each in ([item] if of_masters else renditions(item))
            }
    for folder, item in strays.items():
        message = f"{folder} holds segments that no manifest lists, such as {item.path.name}"
        error = ToolError("stray_segments", message, "Remove them, or add their manifest.")
        found.items[item.path] = attrs.evolve(item, error=error)
    found.others = [each for each in found.others if each not in owned]


def locate(name: str | Path, context: Context) -> tuple[Item, bool]:
    """Return the item at a path, and whether it is a folder."""
    guard = context.guard
    try:
        try:
            folder = guard.input_folder(name)
        except ToolError as error:
            if error.code not in ("not_a_folder", "not_found"):
                raise
            path = guard.input_source(name)
            # A link's own name says which title it is.
            path = path if is_manifest(split_name(path)[0]) else _as_named(name, path, context)
            return Item(path, path), False
        return Item(folder, folder), True
    except ToolError as error:
        return Item(Path(str(name)[:4096]), Path(str(name)[:4096]), error), False


def renditions(item: Item) -> list[Item]:
    if item.error or not is_manifest(item.path) or split_name(item.path)[1]:
        return [item]
    try:
        found = renditions_of(item.path)
    except ToolError as error:
        return [attrs.evolve(item, error=error)]
    errors: dict[str, ToolError | None] = dict.fromkeys(each.name for each in found)
    for name, read in found[0].others.items():
        try:
            for path in read().members():
                guarded(path)
        except ToolError as error:
            errors[name] = error
    return [
        Item(Path(f"{item.path}#{name}") if name else item.path, item.root, error)
        for name, error in errors.items()
    ]


def _as_named(name: str | Path, resolved: Path, context: Context) -> Path:
    whole = context.guard.access.folder / os.path.expanduser(name)
    return Path(os.path.realpath(whole.parent), whole.name) if whole.is_symlink() else resolved


def _are_thumbnails(pictures: list[Path]) -> bool:
    return len(pictures) < _LEAST_FRAMES or pictures[0].suffix.lower() in _THUMBNAILS


def _is_media(path: Path) -> bool:
    return not is_manifest(path)


def _is_init(path: Path) -> bool:
    return "init" in path.stem.lower() and path.suffix.lower() == ".mp4"
