"""Predicting from a probe what the whole file will take, in bytes and in time."""

from collections.abc import Sequence

import attrs

from vmaf_host import ToolError
from vmaf_host_sidecars.encoding.shipping.stream_map import StreamMap
from vmaf_host_sidecars.encoding.tuning.encode import EncodeRecipe
from vmaf_host_sidecars.encoding.tuning.history import Probe

_USUAL_KEYINT = 200
_HEADER_BYTES = 1000
_INDEX_BYTES = {"mp4": (13, 9), "mov": (13, 9), "matroska": (7, 7), "webm": (7, 7)}
"""A container spends these bytes on each video frame, and on each other packet."""
_AUDIO_PACKETS_A_SECOND = 48


@attrs.frozen(kw_only=True)
class SizeForecast:
    """The predicted size and encoding time of the whole file, under a reply's names for them."""

    predicted_size_bytes: int
    predicted_encode_seconds: float
    size_percent: float


@attrs.frozen
class Cost:
    """The size of one finished file, and the limit on it."""

    recipe: EncodeRecipe
    streams: StreamMap
    most_percent: float | None = None
    shots: int = 1

    def video_bytes(self, probe: Probe, spans: Sequence[range]) -> float:
        master = self.recipe.master
        size = probe.bitrate_kbps * 125 * sum(map(master.seconds, spans))
        frames, whole = sum(map(len, spans)), len(master.frames)
        if frames == whole:
            return size
        # Every sample begins with a keyframe, and the whole has fewer of them.
        opening, keyint = probe.opening_bytes / len(spans), self.recipe.settings.keyint
        usual = (size - probe.opening_bytes) / max(1, frames - len(spans))
        has_own = keyint and keyint < len(spans[0])
        keyframes = self.shots + (0 if has_own else whole / (keyint or _USUAL_KEYINT))
        return usual * whole + max(0.0, opening - usual) * keyframes

    def file_bytes(self, video_bytes: float) -> int:
        a_frame, a_packet = _INDEX_BYTES[self.streams.format]
        size = _HEADER_BYTES + video_bytes + a_frame * len(self.recipe.master.frames)
        for track in self.streams.tracks:
            seconds, is_sound = track.first.seconds, track.first.kind == "audio"
            packets = seconds * _AUDIO_PACKETS_A_SECOND if is_sound else track.first.packets
            size += track.expected_bytes + a_packet * packets
        return round(size)

    def percent(self, size: float) -> float:
        return round(100 * size / self.recipe.master.source_bytes, 2)

    def predicted(self, probe: Probe, spans: Sequence[range]) -> SizeForecast:
        size = self.file_bytes(self.video_bytes(probe, spans))
        share = sum(map(len, spans)) / len(self.recipe.master.frames)
        return SizeForecast(
            predicted_size_bytes=size,
            predicted_encode_seconds=round(probe.encode_time_ms / 1000 / share, 2),
            size_percent=self.percent(size),
        )

    def check(self, size: float, when: str) -> None:
        if self.most_percent is not None and self.percent(size) > self.most_percent:
            raise ToolError(
                "not_small_enough",
                f"{when}, the file takes {self.percent(size):.0f}% of the source's size "
                f"({in_bytes(size)} against {in_bytes(self.recipe.master.source_bytes)}), "
                f"and the limit is {self.most_percent:g}%",
                "Keep the source, ease the target, try a slower preset, or raise max_size_percent.",
            )

    def growth_note(self, size: float) -> str | None:
        if size <= self.recipe.master.source_bytes:
            return None
        return (
            f"The encode is larger than the source: {in_bytes(size)} against "
            f"{in_bytes(self.recipe.master.source_bytes)}. max_size_percent stops such a search."
        )


def in_bytes(size: float) -> str:
    power = min(3, max(1, (len(str(int(abs(size)))) - 1) // 3))
    scaled = size / 1000**power
    return f"{scaled:.{1 if abs(scaled) < 100 else 0}f} {' kMG'[power]}B"


def in_time(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
