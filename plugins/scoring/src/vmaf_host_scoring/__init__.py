"""Video quality, as a library. docs/library.md describes these names, and those of `api`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vmaf_host_media import RawSide

if TYPE_CHECKING:
    from vmaf_host_scoring.library import Report, read_frames, score, score_all, score_arrays

__all__ = ["RawSide", "Report", "read_frames", "score", "score_all", "score_arrays"]


def __getattr__(name: str) -> Any:
    """Import the library on first use, so that the host's start does not wait for PyAV."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.library"), name)
