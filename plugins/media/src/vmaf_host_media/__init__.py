"""What a file is and how it plays. docs/guides/python.md shows how to use these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vmaf_host_media.offers import class_name, collect_from_hook, pack_fault
from vmaf_host_media.raw_side import RawFormat, RawSide, fixed_depth
from vmaf_host_media.scripting import File, dataframe, one_or_more
from vmaf_host_media.words import moment, plural

if TYPE_CHECKING:
    from vmaf_host_media.api import (
        Difference,
        Presentation,
        describe_difference,
        differences,
        present,
    )
    from vmaf_host_media.probing import Probe, probe

__all__ = [
    "Difference",
    "File",
    "Presentation",
    "Probe",
    "RawFormat",
    "RawSide",
    "class_name",
    "collect_from_hook",
    "dataframe",
    "describe_difference",
    "differences",
    "fixed_depth",
    "moment",
    "one_or_more",
    "pack_fault",
    "plural",
    "present",
    "probe",
]


def __getattr__(name: str) -> Any:
    """Import what reads video only on demand, since the host loads this package at every start.

    The start must not wait for PyAV.
    """
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "probing" if name in ("Probe", "probe") else "api"
    return getattr(import_module(f"{__name__}.{module}"), name)
