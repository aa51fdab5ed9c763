"""From files, folders and manifests to a list of videos."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_media.api import (
    guarded,
    is_manifest,
    members_of,
    renditions_of,
    sequences_among,
    split_name,
    video_suffixes,
)

_THUMBNAILS, _LEAST_FRAMES = (".jpg", ".jpeg", ".webp"), 10
_FRAGMENTS = (".m4s", ".cmfv")


@attrs.frozen
class Item:
    """One video, or one thing that should have been."""

    path: Path
    """As it was found, which may be through a link."""
    root: Path
    """What the caller named."""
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
    """A master's manifest stands for its best rendition, and an encode's for all of them."""
    found, videos = Inventory(), dict[Path, Item]()
    for name in names:
        item, is_folder = locate(name, context)
        if not is_folder:
            videos[item.path] = item
            continue
        walked, suffixes, others = (
            list(_walk(item.path, item.root, context, set())),
            video_suffixes(),
            [],
        )
        hidden = [each for each in walked if each.path.name[0] == "." and not each.error]
        found.others += (each.path for each in hidden if _may_hold_video(each.path, suffixes))
        walked = [each for each in walked if each.path.name[0] != "." or each.error]
        for each in walked:
            if each.error or each.path.name.lower().endswith(suffixes):
                known = videos.get(each.path, each)
                videos[each.path] = max(known, each, key=lambda one: len(one.root.parts))
            else:
                others.append(each.path)
        sequences = sequences_among(others)
        if not of_masters and len(others) < len(walked):
            sequences = {p: each for p, each in sequences.items() if not _are_thumbnails(each)}
        videos |= {pattern: Item(pattern, item.root) for pattern in sequences}
        found.others += set(others).difference(*sequences.values())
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
    return found


def locate(name: str | Path, context: Context) -> tuple[Item, bool]:
    """Also whether it is a folder."""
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


def _may_hold_video(hidden: Path, suffixes: tuple[str, ...]) -> bool:
    """macOS keeps a file's attributes in another, whose name starts with `._`."""
    is_video = hidden.name.lower().endswith(suffixes) and not hidden.name.startswith("._")
    return is_video or os.path.isdir(hidden)


def _are_thumbnails(pictures: list[Path]) -> bool:
    return len(pictures) < _LEAST_FRAMES or pictures[0].suffix.lower() in _THUMBNAILS


def _is_media(path: Path) -> bool:
    return not is_manifest(path)


def _is_init(path: Path) -> bool:
    return "init" in path.stem.lower() and path.suffix.lower() == ".mp4"


def _walk(folder: Path, root: Path, context: Context, seen: set[Path]) -> Iterator[Item]:
    try:
        if (real := context.guard.input_folder(folder)) in seen:
            return
        seen.add(real)
        with os.scandir(real) as found:
            entries = sorted((e.is_symlink(), e.name, os.path.isdir(e)) for e in found)
    except (ToolError, OSError) as error:
        fault = ToolError(
            "io_error", f"{folder} cannot be listed: {error}", "Check its permissions."
        )
        yield Item(folder, root, error if isinstance(error, ToolError) else fault)
        return
    for is_link, name, is_folder in entries:
        if not (is_link or context.guard.allows(folder / name)):
            continue  # another server's output in the shared home, whose name is private too
        if is_folder and not name.startswith("."):
            yield from _walk(folder / name, root, context, seen)
        else:
            yield Item(folder / name, root)
