"""What a stream's segments really hold, from their packets alone."""

from bisect import bisect_right
from itertools import accumulate

import attrs
import av
import numpy as np

from vmaf_host import ToolError
from vmaf_host_media.container import first_video_stream, open_container
from vmaf_host_media.packages.manifest import Stream

UNKNOWN_CODEC = "unknown"


@attrs.frozen
class Coding:
    """A track's codec, as FFmpeg names it."""

    codec: str
    profile: str | None
    level: int
    channels: int
    sample_rate: int


@attrs.frozen(kw_only=True)
class Survey:
    """A stream as measured, in seconds from its first frame that go on over a discontinuity."""

    starts: list[float]
    """The list has the start of each segment, and then the end of the last."""
    sizes: list[int]
    keyframes: list[float]
    shifts: list[float]
    """Each run of segments has a shift that brings its timestamps to the first run's clock."""
    codings: list[Coding]
    """The surveyed track's coding comes first, and then those of any other sound beside it."""

    @property
    def lengths(self) -> list[float]:
        lengths: list[float] = np.diff(self.starts).tolist()
        return lengths


def survey(stream: Stream, *, of_sound: bool = False) -> Survey:
    starts, sizes, keyframes, origins = [], [], [], []
    end = 0.0
    for run, pieces in zip(stream.runs(), stream.groups(), strict=True):
        own = pieces[-len(run) :]
        edges = list(accumulate(each.size for each in pieces))[-len(run) :]
        with open_container(pieces) as container:
            name = str(own[0].path)
            sounds = list(container.streams.audio)
            if of_sound and not sounds:
                raise ToolError("unreadable_media", f"{name} holds no sound", "Package it again.")
            tracks = sounds if of_sound else [first_video_stream(container, name), *sounds]
            codings = [_coding(each) for each in tracks]
            tick = float(tracks[0].time_base or 0)
            packets, place = [], 0
            try:
                for packet in container.demux(tracks[0]):
                    if packet.size and packet.pts is not None:
                        if packet.pos is not None:
                            place = min(len(run) - 1, bisect_right(edges, packet.pos))
                        packets.append((packet.pts * tick, place, packet.is_keyframe))
            except (av.FFmpegError, IndexError):
                pass  # the segments that it did not reach have no length, which is reported
        if not packets:
            raise ToolError("unreadable_media", f"{name} holds no packets", "Package it again.")
        times, places, are_keys = np.array(packets).T
        origins.append(float(times.min()) - end)
        times = times - origins[-1]
        steps = np.diff(np.sort(times))
        end = float(times.max() + (np.median(steps) if steps.size else 0))
        firsts = np.full(len(run), end)
        np.minimum.at(firsts, places.astype(int), times)
        starts += np.minimum.accumulate(firsts[::-1])[::-1].tolist()
        keyframes += times[are_keys > 0].tolist()
        sizes += [each.size for each in own]
    shifts = [origins[0] - each for each in origins]
    return Survey(
        starts=[*starts, end],
        sizes=sizes,
        keyframes=sorted(keyframes),
        shifts=shifts,
        codings=codings,
    )


def _coding(track: av.stream.Stream) -> Coding:
    if (decoder := track.codec_context) is None:
        return Coding(UNKNOWN_CODEC, None, 0, 0, 0)
    sound = (getattr(decoder, name, 0) for name in ("channels", "sample_rate"))
    return Coding(decoder.codec.canonical_name, decoder.profile, decoder.level, *sound)
