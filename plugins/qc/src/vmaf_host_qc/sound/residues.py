"""From the places where a track differs from its source to a few failures."""

from collections.abc import Iterable, Iterator

import attrs

from vmaf_host_qc.faults import Span, at_each, merged, span_of
from vmaf_host_scoring.api import Failure, moment

DROPS_OUT, CLICKS, INVERTED = "drops out", "clicks", "is inverted"
_ONE_FAULT, _BRIEF, _LISTED = 0.5, 0.08, 8
_CODE = "sound_differs"


@attrs.frozen
class Residue:
    """One place where a track is not its source, on the source's clock."""

    span: Span
    what: str
    """What the track does there, such as "is inverted in channel FR"."""

    @property
    def seconds(self) -> float:
        return self.span[1] - self.span[0]

    def lies_in(self, span: Span) -> bool:
        return span[0] <= self.span[0] <= span[1]


def failures_of(residues: Iterable[Residue], name: str) -> Iterator[Failure]:
    """`name` is the track's, as the subject of a sentence."""
    every = list(residues)
    places = merged((each.span for each in every), _ONE_FAULT)
    # Seams and clicks come again and again from one cause, and show in the spectrum as well.
    for what in (DROPS_OUT, CLICKS):
        own = [each for each in every if each.what == what]
        brief = merged((each.span for each in own if each.seconds < _BRIEF), _BRIEF)
        short = [each for each in places if each[1] - each[0] < 2 * _ONE_FAULT]
        if times := [(a, b) for a, b in brief if any(first <= a <= last for first, last in short)]:
            places = [(a, b) for a, b in places if not any(a <= time <= b for time, _ in times)]
            listed = ", ".join(moment(start) for start, _ in times[:_LISTED])
            listed += f" and {len(times) - _LISTED} more times" * (len(times) > _LISTED)
            yield Failure(_CODE, f"{name} {what} at {listed}.", times[0][0], times[-1][1])
    for failure in at_each(_CODE, "", places):
        inside = [each for each in every if each.lies_in(span_of(failure))]
        plainest = max(inside, key=lambda each: (each.what.startswith(INVERTED), each.seconds))
        yield attrs.evolve(failure, message=f"{name} {plainest.what}{failure.message}")
