"""What the packs' library functions share: paths as a script gives them, and tables."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import attrs

if TYPE_CHECKING:
    from pandas import DataFrame

File = str | os.PathLike[str]
"""A script may give a path as text or as a Path."""


def one_or_more(given: File | Iterable[File]) -> list[str]:
    """Return one path or text, or several, as a list of strings."""
    items = [given] if isinstance(given, str | os.PathLike) else given
    return [os.fspath(each) if isinstance(each, os.PathLike) else each for each in items]


def dataframe(data: dict[str, Any] | list[Any]) -> "DataFrame":
    """Return a pandas table of some columns, or of attrs objects with a row for each."""
    try:
        import pandas
    except ModuleNotFoundError as error:
        error.add_note("to_dataframe() needs it: pip install pandas")
        raise
    if isinstance(data, dict):
        return pandas.DataFrame(data)
    return pandas.DataFrame([attrs.asdict(each) for each in data])
