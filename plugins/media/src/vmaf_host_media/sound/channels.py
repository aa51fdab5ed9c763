"""What a track's channels are, and mono tracks as the channels of one, as masters store them."""

from collections.abc import Iterator
from fractions import Fraction

import av
import numpy as np
from numpy.typing import NDArray

_USUAL = {1: "mono", 2: "stereo", 3: "3.0", 4: "4.0", 5: "5.0", 6: "5.1", 7: "6.1", 8: "7.1"}


def usual_layout(count: int) -> str:
    return _USUAL.get(count, f"{count}c")


def layout_of(name: str, count: int) -> str:
    """Name a layout as players know it, wherever it puts its surrounds. PCM often states none."""
    is_named = count > 2 and "channels" not in name
    return name.replace("(side)", "") if is_named else usual_layout(count)


class MonoJoiner:
    """A joiner that takes the frames of mono tracks, and gives frames with a channel for each."""

    def __init__(self, layout: str, rate: int) -> None:
        self._layout, self._rate = av.AudioLayout(layout), rate
        count = self._layout.nb_channels
        self._resamplers = [av.AudioResampler("fltp", rate=rate) for _ in range(count)]
        self._waiting: list[NDArray[np.float32]] = [np.zeros(0, np.float32)] * count
        self._start: float | None = None

    def push(self, channel: int, frame: av.AudioFrame) -> Iterator[av.AudioFrame]:
        if channel == 0 and frame.time is not None:
            self._start = frame.time - len(self._waiting[0]) / self._rate
        pieces = (each.to_ndarray()[0] for each in self._resamplers[channel].resample(frame))
        self._waiting[channel] = np.concatenate([self._waiting[channel], *pieces])
        return self._take(min(map(len, self._waiting)))

    def end(self) -> Iterator[av.AudioFrame]:
        """Yield the remaining samples. A track that ends early is silent for the rest."""
        count = max(map(len, self._waiting))
        self._waiting = [np.pad(each, (0, count - len(each))) for each in self._waiting]
        return self._take(count)

    def _take(self, count: int) -> Iterator[av.AudioFrame]:
        if count:
            samples = np.array([each[:count] for each in self._waiting])
            self._waiting = [each[count:] for each in self._waiting]
            frame = av.AudioFrame.from_ndarray(samples, "fltp", self._layout)
            frame.sample_rate, frame.time_base = self._rate, Fraction(1, self._rate)
            if self._start is not None:
                frame.pts = round(self._start * self._rate)
                self._start += count / self._rate
            yield frame
