"""The hook through which VMAF's own models come to be ranked."""

from collections.abc import Sequence
from typing import Any, Protocol

from vmaf_host import Context, hookspec


class VmafModel(Protocol):
    """A VMAF model that has been read."""

    path: str
    """Or its built-in name."""
    columns: Sequence[str]

    def predict(self, rows: Any) -> Any:
        """From an array of rows by `columns` to a score for each row."""


class TinyAiHooks(Protocol):
    """The scoring pack implements it."""

    @hookspec(firstresult=True)
    def tinyai__vmaf_model(self, name: str, context: Context) -> VmafModel:
        """`name` is as the scoring tools' `model` takes it."""
