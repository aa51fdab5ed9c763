"""The hook through which packs bring checks."""

from collections.abc import Iterable
from typing import Any, Protocol

from vmaf_host import Context, hookspec


class QcHooks(Protocol):
    """The qc pack's hooks. docs/extending/checks.md shows how to implement them."""

    @hookspec
    def qc__checks(self, context: Context) -> Iterable[Any]:
        """Return the pack's Checks."""
