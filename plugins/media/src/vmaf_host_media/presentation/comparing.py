"""How the fields of a presentation say that they are to be compared."""

from collections.abc import Callable, Iterator
from typing import Any

import attrs

Span = tuple[float, float]
_COMPARE = "compare"


@attrs.frozen
class Difference:
    """One way in which a player presents a copy differently from its master."""

    kind: str
    """The kind names a field of Presentation, or a field of Track after the track's kind."""
    master: Any
    copy: Any
    place: Span | None = None
    """The difference starts and ends at these seconds, or with None holds throughout."""
    track: Any = None
    """The difference is about this Track, which is the master's unless only the copy has it."""


Comparer = Callable[[str, Any, Any], Iterator[Difference]]


def compared_by(comparer: Comparer) -> dict[str, Comparer]:
    """Return the metadata of a field that plain equality does not suit."""
    return {_COMPARE: comparer}


def alike_if(is_alike: Callable[[Any, Any], object]) -> dict[str, Comparer]:
    def compare(kind: str, master: Any, copy: Any) -> Iterator[Difference]:
        if not is_alike(master, copy):
            yield Difference(kind, master, copy)

    return compared_by(compare)


NOT_PRESENTED = alike_if(lambda master, copy: True)
"""This metadata marks a field that says how a thing is stored, and not how it plays."""
_EQUAL = alike_if(lambda master, copy: master == copy)


def field_differences(master: Any, copy: Any, prefix: str = "") -> Iterator[Difference]:
    """Compare every field, so that a new one is compared without anybody remembering to."""
    for field in attrs.fields(type(master)):
        compare = field.metadata.get(_COMPARE) or _EQUAL[_COMPARE]
        yield from compare(
            prefix + field.name, getattr(master, field.name), getattr(copy, field.name)
        )
