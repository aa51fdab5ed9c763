"""The filters and the transforms that one track's samples pass through."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

import av
import numpy as np

from vmaf_host_qc.sound.spool import Rows

Step = tuple[str, str]
Branch = tuple[Sequence[Step], Callable[[Any], None]]
"""A branch is a chain of filters, and the function that takes the frames that they give."""

_PLAIN = [
    "FL",
    "FR",
    "FC",
    "FLC",
    "FRC",
    "TC",
    "TFL",
    "TFC",
    "TFR",
    "DL",
    "DR",
    "WL",
    "WR",
    "SDL",
    "SDR",
]
_ANY = [each.name for each in av.AudioLayout("22.2").channels]


class Branches:
    """A filter graph that gives the same samples to several chains."""

    def __init__(self, layout: av.AudioLayout, rate: int, branches: Sequence[Branch]) -> None:
        graph = self._graph = av.filter.Graph()
        graph.threads = 1
        self._source = graph.add_abuffer(
            format="dbl", layout=layout.name, sample_rate=rate, time_base=Fraction(1, rate)
        )
        split, first = graph.add("asplit", str(len(branches))), self._source
        if layout.name.endswith("channels") and layout.nb_channels <= len(_ANY):
            # Some filters pass over the channels of a track that does not name them.
            order = "|".join(map(str, range(layout.nb_channels)))
            names = "+".join(_ANY[: layout.nb_channels])
            channelmap = graph.add("channelmap", f"map={order}:channel_layout={names}")
            first.link_to(channelmap)
            first = channelmap
        first.link_to(split)
        self._sinks = []
        for number, (steps, take) in enumerate(branches):
            nodes = [*(graph.add(*step) for step in steps), graph.add("abuffersink")]
            split.link_to(nodes[0], number)
            graph.link_nodes(*nodes)
            self._sinks.append((nodes[-1], take))
        graph.configure()

    def push(self, frame: av.AudioFrame | None) -> None:
        self._source.push(frame)
        for sink, take in self._sinks:
            with suppress(av.error.BlockingIOError, av.error.EOFError):
                while True:
                    take(sink.pull())


def resampled(rate: int, cutoff: float = 0.97) -> list[Step]:
    """Return the steps that give samples at a rate, a second of them at a time.

    `cutoff` is the share that is kept of the highest frequency at that rate.
    """
    return [
        ("aresample", f"{rate}:cutoff={cutoff}"),
        ("asetnsamples", f"n={rate}:p=0"),
        ("highpass", "f=30"),  # some codecs remove rumble and any offset from zero
        ("aformat", "sample_fmts=flt"),
    ]


def weighted_as_bs1770(names: Sequence[str]) -> list[Step]:
    """Return the step that names channels so that FFmpeg's meter weighs them as BS.1770 does.

    Only the pair at the listener's sides counts 1.41 times. FFmpeg also counts those behind and
    above it so, and counts the LFE of a track that states no layout.
    """
    sides = ("SL", "SR") if "SL" in names else ("BL", "BR")
    plain = [n for n, each in enumerate(names) if each not in sides and not each.startswith("LFE")]
    if len(names) <= 2 or len(plain) > len(_PLAIN):
        return []
    labels = dict(zip(plain, _PLAIN, strict=False))
    labels |= {n: each for n, each in enumerate(names) if each.startswith("LFE")}
    labels |= {n: f"S{each[1]}" for n, each in enumerate(names) if each in sides}
    return [("channelmap", "map=" + "|".join(f"{n}-{each}" for n, each in labels.items()))]


class Windows:
    """A buffer that cuts samples, which come in pieces, into windows that overlap."""

    def __init__(self, length: int, hop: int, channels: int) -> None:
        self._length, self._hop = length, hop
        self._rest = np.zeros((channels, 0), np.float32)
        self.taper = np.hanning(length).astype(np.float32) * np.float32(4 / length)

    def add(self, frame: Any) -> Rows:
        """Return the windows that are now whole, by channel, window and sample."""
        samples = np.concatenate([self._rest, samples_of(frame).T], axis=1)
        count = max(0, (samples.shape[1] - self._length) // self._hop + 1)
        self._rest = samples[:, count * self._hop :]
        if not count:
            return np.zeros((len(samples), 0, self._length), np.float32)
        return np.lib.stride_tricks.sliding_window_view(samples, self._length, 1)[:, :: self._hop]


def samples_of(frame: Any) -> Rows:
    """Return a packed frame's samples, by time and channel."""
    samples: Rows = np.nan_to_num(frame.to_ndarray().reshape(frame.samples, -1)).clip(-8, 8)
    return samples
