"""What probe_media says of a folder."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import av

from vmaf_host import Context, ToolError
from vmaf_host_media.api import (
    RAW_SUFFIXES,
    FolderEntry,
    Source,
    first_video_stream,
    is_plain,
    open_container,
    search_folder,
    sequences_among,
)

_OTHER_SUFFIXES = (
    ".onnx", ".json", ".csv", ".tsv", ".parquet", ".toml", ".png", ".jpg", ".webp",
    ".ttf", ".otf",
)  # fmt: skip
_MEDIA, _OTHER, _FOLDER = range(3)
_PAGE = 60


def list_folder(folder: Path, page: int, context: Context, *, recursive: bool) -> dict[str, Any]:
    kinds = dict(_kinds(folder, context, recursive))
    sequences = sequences_among(path for path, kind in kinds.items() if kind != _FOLDER)
    if recursive:
        # Thousands of segments and pictures would bury the rest.
        members = [path for each in sequences.values() for path in each]
        for path in [path for path, kind in kinds.items() if kind == _MEDIA and not is_plain(path)]:
            members += (each for each in _members(path) if each != path)
        for path in members:
            kinds.pop(path, None)
    kinds |= dict.fromkeys(sequences, _MEDIA)
    entries = sorted(
        (kind, path)
        for path, kind in kinds.items()
        if kind != _OTHER or path.name.lower().endswith(_OTHER_SUFFIXES)
    )
    pages = max(1, -(-len(entries) // _PAGE))
    if page > pages:
        raise ToolError("invalid_arguments", f"There is no page {page}", f"There are {pages}.")
    shown = entries[(page - 1) * _PAGE :][:_PAGE]
    return {
        "folder": folder,
        "media": [_glance(path, context) for kind, path in shown if kind == _MEDIA],
        "other_files": [path for kind, path in shown if kind == _OTHER],
        "folders": [path for kind, path in shown if kind == _FOLDER],
        "page": page,
        "pages": pages,
    }


def _kinds(folder: Path, context: Context, recursive: bool) -> Iterator[tuple[Path, int]]:
    """Yield each path with its kind. A link to a folder is listed, and not followed."""

    def enters(entry: FolderEntry) -> bool:
        return recursive and not (entry.is_link or entry.is_hidden)

    for entry in search_folder(folder, context.guard, enters):
        if entry.error and entry.path == folder:
            raise entry.error
        if entry.is_hidden or (entry.is_link and not context.guard.allows(entry.path)):
            continue
        if entry.is_folder:
            yield entry.path, _FOLDER
        elif entry.path.is_file():
            yield entry.path, _MEDIA if entry.is_video else _OTHER


def _members(path: Path) -> Iterator[Path]:
    with suppress(ToolError, OSError):
        for name in [each["path"] for each in Source((path,)).renditions()] or [path]:
            with suppress(ToolError, OSError):
                yield from Source((Path(name),)).files()


def _glance(path: Path, context: Context) -> dict[str, Any]:
    entry: dict[str, Any] = {"path": path}
    try:
        source = Source((resolved := context.guard.input_source(path),))
        if renditions := source.renditions():
            return entry | {"bytes": resolved.stat().st_size, "renditions": len(renditions)}
        entry["bytes"] = sum(each.stat().st_size for each in source.files())
        if path.suffix.lower() in RAW_SUFFIXES:
            return entry | {"codec": "raw"}
        if not is_plain(resolved):
            with closing(source.open()) as video:
                info = video.info
            return entry | {
                "codec": info.codec,
                "size": info.geometry.size,
                "frames": info.frame_count,
            }
        with open_container([resolved]) as container:
            stream = first_video_stream(container, path.name)
            return entry | {
                "codec": stream.codec_context.codec.canonical_name,
                "size": f"{stream.width}x{stream.height}",
                "seconds": container.duration and round(container.duration / av.time_base, 2),
            }
    except (ToolError, OSError) as error:
        return entry | {"problem": getattr(error, "code", "unreadable_media")}
