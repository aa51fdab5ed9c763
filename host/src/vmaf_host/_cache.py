"""A folder of the home that holds what can be worked out again."""

import hashlib
import os
from contextlib import suppress

from vmaf_host._context import Context
from vmaf_host._files import trim_folder

_DIGEST_BYTES = hashlib.sha256().digest_size


class Cache:
    """A store of bytes by key, in the home's `cache/NAME`, which several servers may share.

    An entry that is damaged counts as absent, and those that were used longest ago go first. A key
    is a file's name, perhaps after a folder and a slash.
    """

    def __init__(self, context: Context, name: str, most_bytes: int) -> None:
        self._context = context
        self._folder = context.home / "cache" / name
        self._most_bytes = most_bytes
        self._added = 0

    def __contains__(self, key: str) -> bool:
        return (self._folder / key).exists()

    def get(self, key: str) -> bytes | None:
        """Return an entry's bytes, or None if it is absent or damaged."""
        try:
            stored = (self._folder / key).read_bytes()
        except OSError:
            return None
        data = stored[_DIGEST_BYTES:]
        if stored[:_DIGEST_BYTES] != _digest(key, data):
            return None
        with suppress(OSError):  # a home may be read-only
            os.utime(self._folder / key)
        return data

    def put(self, key: str, data: bytes, *, trim: bool = True) -> None:
        """Store an entry. Without `trim`, no other is removed until the caller calls `trim`."""
        path = (self._folder / key).relative_to(self._context.home)
        with self._context.store(str(path.parent), path.name) as temporary:
            self._added += temporary.write_bytes(_digest(key, data) + data)
        if trim:
            self.trim()

    def trim(self) -> None:
        """Make room for what has been stored."""
        if self._added:
            trim_folder(self._folder, self._most_bytes, added=self._added)
        self._added = 0

    def keys_from(self, prefix: str) -> list[str]:
        """Return the keys that start with a prefix, in order."""
        paths = self._folder.glob(f"{prefix}*")
        return sorted(each.relative_to(self._folder).as_posix() for each in paths)

    def remove(self, key: str) -> None:
        with suppress(OSError):
            (self._folder / key).unlink()


def _digest(key: str, data: bytes) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(data)
    return digest.digest()
