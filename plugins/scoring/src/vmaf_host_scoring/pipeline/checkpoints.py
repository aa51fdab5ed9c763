"""Finished stretches on disk, so that a call that was stopped resumes."""

import hashlib
import json
import logging
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import attrs
import numpy as np

from vmaf_host import Context, trim_folder
from vmaf_host_scoring.pipeline.stretch import Scored, Seen

_FOLDER = "cache/stretches"
_MAX_BYTES = 2_000_000_000
_Result = TypeVar("_Result", Scored, Seen)


class Checkpoints:
    """`call` is the cache key of the call; with None, nothing is kept."""

    def __init__(self, context: Context, call: str | None) -> None:
        self._context = context
        self._call = call

    def load(self, key: object, kind: type[_Result]) -> _Result | None:
        if self._call is None:
            return None
        try:
            # The archive's checksums catch a damaged entry.
            with np.load(self._path(key)) as arrays:
                return _unpacked(arrays, kind)
        except (OSError, ValueError, LookupError, EOFError, RuntimeError, zipfile.BadZipFile):
            return None

    def holds(self, key: object) -> bool:
        return self._call is not None and self._path(key).exists()

    def save(self, key: object, result: Scored | Seen) -> None:
        if self._call is None:
            return
        path = self._path(key)
        try:
            with self._context.store(_FOLDER, path.name) as temporary:
                np.savez(temporary, **_packed(result))
        except OSError as error:
            logging.getLogger(__name__).warning("This call will not be resumable: %s", error)
        trim_folder(path.parent, _MAX_BYTES)

    def discard(self) -> None:
        if self._call is not None:
            for path in (self._context.home / _FOLDER).glob(f"{self._call}-*"):
                with suppress(OSError):
                    path.unlink()

    def _path(self, key: object) -> Path:
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        return self._context.home / _FOLDER / f"{self._call}-{digest}.npz"


def _packed(result: Scored | Seen, prefix: str = "") -> dict[str, Any]:
    if isinstance(result, Seen):
        return {prefix + name: value for name, value in attrs.asdict(result, recurse=False).items()}
    return {
        "names": json.dumps([list(result.columns), result.aggregates]),
        "values": np.array(list(result.columns.values())),
        "clues": result.clues,
        "followed": result.followed,
        **_packed(result.reference, "reference_"),
        **_packed(result.distorted, "distorted_"),
    }


def _unpacked(arrays: Any, kind: type[_Result]) -> _Result:
    def seen(prefix: str) -> Seen:
        return Seen(arrays[f"{prefix}signatures"], arrays[f"{prefix}times"])

    result: Any
    if kind is Seen:
        result = seen("")
    else:
        names, aggregates = json.loads(str(arrays["names"]))
        result = Scored(
            columns=dict(zip(names, arrays["values"], strict=True)),
            aggregates=aggregates,
            clues=arrays["clues"],
            reference=seen("reference_"),
            distorted=seen("distorted_"),
            followed=bool(arrays["followed"]),
        )
    assert isinstance(result, kind)
    return result
