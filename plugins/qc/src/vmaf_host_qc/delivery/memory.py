"""What earlier checks found, so that a second run does only new work. It may all be deleted."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import attrs
import cattrs

from vmaf_host import Context, Image, trim_folder
from vmaf_host_qc.identity import code_digest

_Value = TypeVar("_Value")
_FOLDER = "cache/deliveries"
_MOST_BYTES = 1_000_000_000
_converter = cattrs.Converter()
_converter.register_structure_hook_func(
    lambda kind: kind == float | str | None, lambda value, _: value
)


@attrs.define
class Memory:
    """A check that must start afresh names its `run`, and so finds only its own entries."""

    context: Context
    run: str = ""
    added: int = 0

    def key(self, *parts: object) -> str:
        return _digest(json.dumps([code_digest(), self.run, *parts], default=str).encode())

    def get(self, key: str, kind: type[_Value]) -> _Value | None:
        with suppress(OSError, ValueError, cattrs.BaseValidationError):
            seal, text = self.path(key).read_bytes().split(b" ", 1)
            if seal.decode() == _digest(text):
                with suppress(OSError):
                    os.utime(self.path(key))
                return _converter.structure(json.loads(text), kind)
        return None

    def put(self, key: str, value: Any) -> None:
        text = json.dumps(_converter.unstructure(value)).encode()
        self._store(key, f"{_digest(text)} ".encode() + text)

    def keep(self, image: Image) -> str:
        self._store(
            name := f"{_digest(image.data)}.{image.mime_type.rpartition('/')[2]}", image.data
        )
        return name

    def path(self, name: str) -> Path:
        return self.context.home / _FOLDER / name

    def trim(self) -> None:
        """At the end, so that nothing goes that this check still needs."""
        if self.added:
            trim_folder(self.context.home / _FOLDER, _MOST_BYTES, added=self.added)

    def _store(self, name: str, data: bytes) -> None:
        with self.context.store(_FOLDER, name) as temporary:
            self.added += temporary.write_bytes(data)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:40]
