"""Which encodes are to be scored again under another reading, and what is said of that."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

import attrs

from vmaf_host_media.api import Source
from vmaf_host_scoring.notices import Notice
from vmaf_host_scoring.run.comparison import Result
from vmaf_host_scoring.run.plan import ScorePlan
from vmaf_host_scoring.run.readings.alternatives import AlternativeReading, better_readings

_BY_TAGS = "A player goes by the tags, and shows the encode without that"


class Rereading:
    """The readings that one call has adopted so far."""

    def __init__(self, score_text: Callable[[Result], str | None]) -> None:
        """`score_text` gives a result's `as_played` as a message writes it."""
        self._score_text = score_text
        self._notices: dict[Source, list[Notice]] = defaultdict(list)
        self._with_players_score: set[Source] = set()
        self._waiting: dict[tuple[tuple[str, str], ...], list[Source]] = defaultdict(list)

    def test(self, result: Result) -> list[Notice] | None:
        """Return the notices about a result's reading, or None if it is to be scored again."""
        source, found = result.comparison.source, list(better_readings(result))
        if not (taken := [each for each in found if each.is_taken]):
            return self._notices[source] + [each.notice for each in found]
        self._notices[source] += self._notices_of(taken, result)
        arguments = tuple(item for each in taken for item in each.arguments.items())
        self._waiting[arguments].append(source)
        result.comparison.checkpoints.discard()
        return None

    def plans(
        self, plan: ScorePlan, keys: Mapping[Source, str | None]
    ) -> Iterator[tuple[ScorePlan, dict[Source, str | None]]]:
        """Yield a plan for each reading that waits, with its encodes and their cache keys."""
        waiting, self._waiting = self._waiting, defaultdict(list)
        for arguments, sources in waiting.items():
            conform = attrs.evolve(plan.request.conform, **dict(arguments))  # type: ignore[arg-type]
            other = attrs.evolve(plan, request=attrs.evolve(plan.request, conform=conform))
            yield other, {each: keys[each] and other.key(each) for each in sources}

    def _notices_of(self, taken: list[AlternativeReading], result: Result) -> list[Notice]:
        """Add the score of the first reading, which goes by the tags as a player does."""
        source, notices = result.comparison.source, [each.notice for each in taken]
        if all(each.is_as_shown for each in taken) or source in self._with_players_score:
            return notices
        self._with_players_score.add(source)
        score = self._score_text(result)
        shown = f"which scores {score}" if score else "which differs from the reference"
        message = f"{notices[-1].message} {_BY_TAGS}, {shown}; check judges that."
        return [*notices[:-1], attrs.evolve(notices[-1], message=message)]
