"""The values of an encode's facts."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from vmaf_host_media.api import HDR_CURVES, Presentation, Source, Track, is_manifest, split_name
from vmaf_host_qc.facts.names import FACTS, OF_EACH_TRACK
from vmaf_host_qc.faults import Span


@attrs.frozen
class Facts:
    """The facts of an encode, by the names that rules use. One that it does not have is None."""

    whole: dict[str, Any]
    tracks: list[dict[str, Any]]
    """Each audio track has its own facts."""
    places: dict[str, Span] = attrs.Factory(dict)
    """Some facts are due to one stretch, such as the longest GOP."""

    @classmethod
    def of(cls, source: Source, shown: Presentation, peak_seconds: float) -> "Facts":
        stated, audio = shown.as_json(), shown.of_kind("audio")
        whole = {name: stated.get(name) for name in FACTS if name not in OF_EACH_TRACK}
        whole |= {
            "manifest": manifest_kind(source),
            "width": shown.size[0],
            "height": shown.size[1],
            "fps": stated["rate"],
            "dynamic_range": shown.transfer if shown.transfer in HDR_CURVES else "sdr",
            "mastering_display": shown.mastering_display is not None,
            "light_levels": shown.light_levels is not None,
            "dolby_vision": "dolby_vision" in shown.extras,
            "audio_tracks": len(audio),
        }
        places = {}
        if bitstream := shown.bitstream:
            peak, places["peak_kbps"] = bitstream.peak(peak_seconds)
            whole["peak_kbps"] = round(peak, 1)
            places["gop_seconds"] = places["gop_frames"] = bitstream.longest_gop()
        return cls(whole, list(map(_of_track, audio)), places)

    def with_figures(self, heard: Sequence[dict[str, Any]]) -> "Facts":
        """Return these facts with those that listening to each track has given."""
        tracks = [own | more for own, more in zip(self.tracks, heard, strict=True)]
        return attrs.evolve(self, tracks=tracks)

    def subjects(self, of_tracks: bool) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield the facts once, or once with each audio track's, after words for that track."""
        if not (of_tracks and self.tracks):
            yield "", {**dict.fromkeys(OF_EACH_TRACK), "audio_channels": 0, **self.whole}
            return
        for number, track in enumerate(self.tracks, 1):
            yield f" of audio track {number}" if self.tracks[1:] else "", self.whole | track

    @property
    def span(self) -> Span:
        return 0.0, self.whole["seconds"]


def _of_track(track: Track) -> dict[str, Any]:
    return dict.fromkeys(OF_EACH_TRACK) | {
        "audio_codec": track.codec,
        "audio_profile": track.profile,
        "audio_sample_rate": track.sample_rate,
        "audio_layout": track.layout,
        "audio_channels": len(track.channels),
        "audio_bitrate_kbps": track.bitrate_kbps,
        "audio_language": track.language_tag,
    }


def manifest_kind(source: Source) -> str | None:
    """Return "hls" or "dash" for a rendition of a package, and None for any other source."""
    path = split_name(source.paths[0])[0]
    if not is_manifest(path):
        return None
    return "dash" if path.suffix.lower() == ".mpd" else "hls"
