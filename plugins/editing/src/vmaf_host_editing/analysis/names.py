"""The name in a scene's id. It is one path's for good, so an old plan never changes source."""

from itertools import count
from pathlib import Path

from vmaf_host import Context, ToolError
from vmaf_host_editing.analysis.store import FOLDER, digest, read_document, write_document

_NAMES = f"{FOLDER}/names"


def name_for(path: Path, context: Context) -> str:
    stem = path.stem.encode("utf-8", "replace").decode()
    for number in count(1):
        name = stem if number == 1 else f"{stem}-{number}"
        if not _file(name, context).exists():
            try:
                with context.store(_NAMES, _file(name, context).name, overwrite=False) as temporary:
                    write_document(temporary, {"name": name, "path": str(path)})
            except ToolError as error:
                if error.code != "output_exists":  # else another call has just taken it
                    raise
        if path_named(name, context) == path:
            return name
    raise AssertionError("count() has no end")


def path_named(name: str, context: Context) -> Path | None:
    return _path_in(_file(name, context))


def named_paths(context: Context) -> list[Path]:
    """Return the paths of all named videos, in the order in which they were first analysed."""
    files = (context.home / _NAMES).glob("[!.]*.json")
    paths = map(_path_in, sorted(files, key=lambda file: file.stat().st_mtime_ns))
    return [path for path in paths if path]


def _path_in(file: Path) -> Path | None:
    document = read_document(file)
    return Path(document["path"]) if document and "path" in document else None


def _file(name: str, context: Context) -> Path:
    return context.home / _NAMES / f"{digest(name)}.json"
