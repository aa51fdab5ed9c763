"""The digest by which a file is known to be the one that was written."""

import hashlib
from pathlib import Path

from vmaf_host import ToolError, open_regular


def sha256_of(path: Path) -> str | None:
    """Return a file's digest, or None if it is gone, empty or cannot be read."""
    try:
        with open_regular(path) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (OSError, ToolError):
        return None
