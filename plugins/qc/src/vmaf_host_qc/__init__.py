"""Checking a delivery. docs/guides/python.md shows how to use these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vmaf_host_qc.library import CheckedEncode, Verdict, check

__all__ = ["CheckedEncode", "Verdict", "check"]


def __getattr__(name: str) -> Any:
    """Import the library on first use, so that the host's start does not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.library"), name)
