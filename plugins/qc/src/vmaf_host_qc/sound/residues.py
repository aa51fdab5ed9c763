"""Turning the places where a track differs from its source into a few failures."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator

import attrs

from vmaf_host_media import moment
from vmaf_host_qc.faults import Span, at_each, joined_if_dense, merged, span_of
from vmaf_host_scoring.api import Failure

DROPS_OUT, CLICKS, INVERTED = "drops out", "clicks", "is inverted"
_ONE_FAULT, _BRIEF, _LISTED = 0.5, 0.45, 8
_CODE = "sound_differs"


@attrs.frozen
class Residue:
    """One place where a track is not its source, on the source's clock."""

    span: Span
    what: str
    """This says what the track does in the span, such as "is inverted in channel FR"."""


def failures_of(residues: Iterable[Residue], name: str) -> Iterator[Failure]:
    """Yield a few failures for many residues. `name` is the track's, as a sentence's subject."""
    every = sorted(residues, key=lambda each: each.span)
    places = merged((each.span for each in every), _ONE_FAULT)
    starts = [each.span[0] for each in every]

    def plainest(span: Span) -> Residue:
        inside = every[bisect_left(starts, span[0]) : bisect_right(starts, span[1])]
        is_brief = span[1] - span[0] < _BRIEF

        def rank(each: Residue) -> tuple[bool, bool, float]:
            is_seam = is_brief and each.what in (DROPS_OUT, CLICKS)
            return each.what.startswith(INVERTED), is_seam, each.span[1] - each.span[0]

        return max(inside, key=rank)

    if len({re.sub(r"\d+ dB", "", plainest(each).what) for each in places}) == 1:
        places = joined_if_dense(places)
    # Seams and clicks come again and again, from one cause.
    if len(brief := [each for each in places if each[1] - each[0] < _BRIEF]) > 1:
        found = list(map(plainest, brief))
        places = sorted(set(places) - set(brief))
        ((what, _),) = Counter(each.what for each in found).most_common(1)
        listed = ", ".join(moment(sum(each.span) / 2) for each in found[:_LISTED])
        if len(found) > _LISTED:
            listed += f" and {len(found) - _LISTED} more times"
        yield Failure(_CODE, f"{name} {what} at {listed}.", found[0].span[0], found[-1].span[1])
    for failure in at_each(_CODE, "", places):
        what = plainest(span_of(failure)).what
        yield attrs.evolve(failure, message=f"{name} {what}{failure.message}")
