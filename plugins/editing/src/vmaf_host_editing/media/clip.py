"""A piece of video whose length is known before any of it is read."""

from collections.abc import Callable, Iterable
from fractions import Fraction

import attrs
import av

from vmaf_host_editing.analysis.store import Word
from vmaf_host_editing.media.marks import Mark
from vmaf_host_editing.media.pictures import Pictures, mixed
from vmaf_host_editing.media.sound import RATE, SampleReader, Sound


@attrs.frozen(kw_only=True)
class Clip:
    width: int
    height: int
    rate: Fraction
    count: int
    matrix: str
    depth: int
    channels: int
    """The channels are counted over all the audio tracks together."""
    pictures: Callable[[], Pictures]
    """`pictures` yields exactly `count` frames."""
    sound: Callable[[], Sound]
    """The sound may have any length, since `reader` cuts or pads it."""
    words: tuple[Word, ...] | None
    """The words are timed in the clip's own seconds, or None if its sound has no transcript."""
    marks: Callable[[], list[Mark]]
    has_low_subtitles: bool = False
    """The plan draws subtitles where a title goes by default."""

    @property
    def seconds(self) -> float:
        return float(self.count / self.rate)

    def samples(self, frames: int | None = None) -> int:
        return round((self.count if frames is None else frames) * RATE / self.rate)

    def reader(self) -> SampleReader:
        return SampleReader(
            SampleReader(self.sound(), self.channels).take(self.samples()), self.channels
        )

    def words_at(self, moved: Callable[[float], float]) -> tuple[Word, ...] | None:
        """Return the clip's words with each time moved, and without those left with no time."""
        if self.words is None:
            return None
        times = (
            (each, moved(each.start), moved(min(each.end, self.seconds)))
            for each in self.words
            if each.start < self.seconds
        )
        return tuple(
            Word(start, end, each.text)
            for each, start, end in times
            if start < end or each.start == each.end
        )

    def marks_at(self, moved: Callable[[float], float]) -> Callable[[], list[Mark]]:
        """Return the clip's marks with each time moved, and without those left with no time."""

        def marks() -> list[Mark]:
            shown = (each for each in self.marks() if each.start < self.seconds)
            later = (
                attrs.evolve(each, start=moved(each.start), end=moved(min(each.end, self.seconds)))
                for each in shown
            )
            return [each for each in later if each.start < each.end]

        return marks

    def with_each(self, make: Callable[[], Callable[[av.VideoFrame], av.VideoFrame]]) -> "Clip":
        """Return the clip with a change applied to each frame.

        `make` builds the change when reading starts, so a long plan holds few at once.
        """
        return attrs.evolve(self, pictures=lambda: map(make(), self.pictures()))


def picked(pictures: Pictures, positions: Iterable[float]) -> Pictures:
    """Yield the frames at rising positions. A position between two frames blends them."""
    index, current = 0, next(pictures)
    following = next(pictures, None)
    for position in positions:
        while index + 1 <= position and following is not None:
            index, current, following = index + 1, following, next(pictures, None)
        share = position - index
        yield (
            mixed(current, following, share) if following is not None and share > 0.01 else current
        )
