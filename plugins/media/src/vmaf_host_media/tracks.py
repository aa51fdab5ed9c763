"""The packets of a source's sound and subtitles, on the clock of its pictures."""

from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import suppress
from typing import Any

import av
from av.container import InputContainer

from vmaf_host_media.clock import TrackClock
from vmaf_host_media.container import Sound, open_container, packets_of
from vmaf_host_media.parts import ClockPart, may_jump, parts_of

# AC-3 asks its decoder to compress the range, which is the listener's choice and not the file's.
_AS_STORED = {"drc_scale": "0"}


def timed_packets(
    sound: Sound, indexes: Sequence[int], origin: float, *, seek: float = 0.0, trims: bool = False
) -> Generator[tuple[int, Any], None, None]:
    """Yield each packet of those streams after its index, timed in seconds from `origin`.

    Indexes and the origin are those of the first container. Packets can be decoded as they come.
    With `seek`, a file whose clock does not jump begins near that time, or a little after it.
    With `trims`, sound that overlaps what played before a jump is left out, as one clock needs.
    """
    clocks: dict[int, TrackClock] = {}
    places: dict[tuple[str, int], int] = {}
    parts: list[list[ClockPart]] = []
    for number, group in enumerate(sound.groups):
        with open_container(group, pictures=False) as container:
            is_broken = may_jump(container) or len(sound.groups) > 1
            parts = parts or (parts_of(sound.groups) if is_broken else [[]])
            own = parts[number]
            measured_shift = own[0].shift if own else 0.0
            shift = sound.shifts[number] if sound.shifts else measured_shift
            streams = _by_place(container)
            places = places or {
                p: each.index for p, each in streams.items() if each.index in indexes
            }
            known = {streams[place].index: n for place, n in places.items() if place in streams}
            for stream in (container.streams[each] for each in known):
                clock = TrackClock(is_continuous=stream.type == "audio", trims=trims)
                clock = clocks.setdefault(known[stream.index], clock)
                clock.restart(shift, own, may_jump=may_jump(container))
                if stream.codec_context and stream.codec_context.name in ("ac3", "eac3"):
                    stream.codec_context.options = dict(_AS_STORED)
            if seek > 0 and len(parts) == 1 and len(own) <= 1:
                with suppress(av.FFmpegError):  # then it is read from the start
                    container.seek(int((seek + origin - shift) * av.time_base))
            for packet in packets_of(container, list(known)):
                index = known[packet.stream.index]
                if _set_time(packet, clocks[index], shift, origin):
                    yield index, packet


def _by_place(container: InputContainer) -> dict[tuple[str, int], Any]:
    """Return a container's streams by their type and their number within that type.

    Containers that follow each other may list their streams in different orders.
    """
    counts = Counter[str]()
    found: dict[tuple[str, int], Any] = {}
    for stream in container.streams:
        found[stream.type, counts[stream.type]] = stream
        counts[stream.type] += 1
    return found


def _set_time(packet: Any, clock: TrackClock, shift: float, origin: float) -> bool:
    """Move a packet's timestamps to the pictures' clock, and tell whether to keep the packet."""
    tick = packet.time_base
    ticks = packet.dts if packet.pts is None else packet.pts
    stamp = None if ticks is None else float(ticks * tick)
    if packet.is_discard:  # its time overlaps that of what plays
        time: float | None = (stamp or 0.0) + shift
    else:
        time = clock.time_of(stamp, float((packet.duration or 0) * tick))
    if time is not None:
        # The move is rounded, and not the time, so that packets keep their distances exactly.
        packet.pts = packet.dts = (ticks or 0) + round((time - (stamp or 0.0) - origin) / tick)
    return time is not None
