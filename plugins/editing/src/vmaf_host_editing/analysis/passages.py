"""Cutting speech at the ends of sentences and at pauses."""

import math
from collections.abc import Iterator, Sequence

from vmaf_host_editing.analysis.store import Facts, Word
from vmaf_host_editing.arguments import Speech

_STOPS = tuple(".?!\u2026\u3002\uff01\uff1f")
_TITLES = ("mr.", "mrs.", "ms.", "dr.", "prof.", "st.")


def passages(words: Sequence[Word], speech: Speech, facts: Facts) -> list[tuple[float, float]]:
    """Return the start and end, in seconds, of whole sentences joined until long enough.

    Speech that cannot fit is left out.
    """
    cuts: list[tuple[float, float]] = []
    gathered: list[float] = []
    for start, end in _sentences(words, speech.pause_duration):
        # Outwards to whole frames, but never back into the passage before.
        first = float(math.floor(start * facts.rate) / facts.rate)
        last = min(facts.duration, float(math.ceil(end * facts.rate) / facts.rate))
        gathered.append(max(first, cuts[-1][1] if cuts else 0))
        gathered = [each for each in gathered if last - each <= speech.max_duration]
        if gathered and last - gathered[0] >= max(speech.min_duration, 0.5 / facts.rate):
            cuts.append((gathered[0], last))
            gathered = []
    return cuts


def _sentences(words: Sequence[Word], pause: float) -> Iterator[tuple[float, float]]:
    start = None
    for word, following in zip(words, [*words[1:], None], strict=False):
        start = word.start if start is None else start
        text = word.text.strip().lower().rstrip("\"')\u201d")
        is_stop = text.endswith(_STOPS) and text not in _TITLES
        if is_stop or following is None or following.start - word.end >= pause:
            yield start, word.end
            start = None
