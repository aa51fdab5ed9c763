"""What a file is and how it plays. docs/library.md describes these names, and those of `api`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vmaf_host_media.offers import class_name, collect_from_hook, pack_fault
from vmaf_host_media.raw_side import RawSide
from vmaf_host_media.words import moment, plural

if TYPE_CHECKING:
    from vmaf_host_media.api import (
        Difference,
        Presentation,
        describe_difference,
        differences,
        present,
    )

__all__ = [
    "Difference",
    "Presentation",
    "RawSide",
    "class_name",
    "collect_from_hook",
    "describe_difference",
    "differences",
    "moment",
    "pack_fault",
    "plural",
    "present",
]


def __getattr__(name: str) -> Any:
    """Import `api` only on demand, since the host loads this package at every start.

    The start must not wait for PyAV.
    """
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.api"), name)
