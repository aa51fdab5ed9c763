"""A cache of what earlier checks found, so that a second run does only new work.

All of it may be deleted.
"""

import hashlib
import json
from typing import Any, TypeVar

import cattrs

from vmaf_host import Cache, Context, Image
from vmaf_host_media.api import code_digest

_Value = TypeVar("_Value")
_MOST_BYTES = 1_000_000_000
_converter = cattrs.Converter()


class RowCache:
    """The rows, findings and pictures of checks. It is trimmed at the end, when none is in use.

    A check that must start afresh names its `run`, and so finds only its own entries.
    """

    def __init__(self, context: Context, run: str = "") -> None:
        self.context, self._run = context, run
        self._cache = Cache(context, "deliveries", _MOST_BYTES)

    def key(self, *parts: object) -> str:
        code = code_digest("vmaf_host_qc")
        return _digest(json.dumps([code, self._run, *parts], default=str).encode())

    def get(self, key: str, kind: type[_Value]) -> _Value | None:
        stored = self._cache.get(key)
        return _converter.structure(json.loads(stored), kind) if stored else None

    def put(self, key: str, value: Any) -> None:
        self._cache.put(key, json.dumps(_converter.unstructure(value)).encode(), trim=False)

    def keep_picture(self, image: Image) -> str:
        """Store a picture, and return the name by which `picture` finds it."""
        name = f"{_digest(image.data)}.{image.mime_type.rpartition('/')[2]}"
        self._cache.put(name, image.data, trim=False)
        return name

    def picture(self, name: str) -> Image | None:
        data = self._cache.get(name)
        return Image(data, f"image/{name.rpartition('.')[2]}") if data else None

    def trim(self) -> None:
        self._cache.trim()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:40]
