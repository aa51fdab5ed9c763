"""The hook through which VMAF's own models come to be ranked."""

from collections.abc import Sequence
from typing import Any, Protocol

from vmaf_host import Context, hookspec


class VmafModel(Protocol):
    """A VMAF model that has been read."""

    path: str
    """The path is that of the model's file, or else the model's built-in name."""
    columns: Sequence[str]

    def predict(self, rows: Any) -> Any:
        """Return a score for each row of an array that has the model's `columns`."""


class TinyAiHooks(Protocol):
    """The tiny-AI pack's own hook, which the scoring pack implements."""

    @hookspec(firstresult=True)
    def tinyai__vmaf_model(self, name: str, context: Context) -> VmafModel:
        """Read the VMAF model that `name` gives, in the form of the scoring tools' `model`."""
