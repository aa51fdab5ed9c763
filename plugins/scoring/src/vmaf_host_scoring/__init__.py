"""Video quality, as a library. docs/guides/python.md shows how to use these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vmaf_host_media import RawSide

if TYPE_CHECKING:
    from vmaf_host_scoring.library import Report, read_frames, score, score_all, score_arrays
    from vmaf_host_scoring.library_compare import RankedEncode, Ranking, compare

__all__ = [
    "RankedEncode",
    "Ranking",
    "RawSide",
    "Report",
    "compare",
    "read_frames",
    "score",
    "score_all",
    "score_arrays",
]


def __getattr__(name: str) -> Any:
    """Import the library on first use, so that the host's start does not wait for PyAV."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "library_compare" if name in ("RankedEncode", "Ranking", "compare") else "library"
    return getattr(import_module(f"{__name__}.{module}"), name)
