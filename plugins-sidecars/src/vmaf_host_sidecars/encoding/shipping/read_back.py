"""Holding a file that was just written to the presentation that it should have."""

from collections.abc import Mapping

import attrs

from vmaf_host_media import plural
from vmaf_host_media.api import Presentation, Track, differences
from vmaf_host_sidecars.encoding.shipping.dropped import Dropped, dropped_of, refuse_if_wrong
from vmaf_host_sidecars.encoding.shipping.planned import PlannedFile
from vmaf_host_sidecars.encoding.shipping.stream_map import PACKAGE, OutputTrack, StreamMap


def read_back(
    written: Presentation, planned: PlannedFile, streams: StreamMap, damaged: Mapping[Track, int]
) -> list[Dropped]:
    """Return all that a file lacks of the source, or raise if its time, shape or sound is wrong.

    `damaged` has the packets of each track that could not be decoded.
    """
    is_package, source = streams.format == PACKAGE, planned.presentation
    carried = {track for each in streams.tracks for track in each.sources}
    tracks = [_planned(each, is_package, each.first in damaged) for each in streams.tracks]
    others = [each for each in source.tracks[1:] if each not in carried]
    expected = attrs.evolve(source, tracks=(source.tracks[0], *tracks, *others))
    found = differences(expected, written)
    refuse_if_wrong(each for each in found if each.track not in others)
    dropped = list(dropped_of(found, "an HLS or DASH package" if is_package else "this container"))
    for track in (each.first for each in streams.of_kind("audio")):
        if is_package and streams.lead and track.start < 0:
            message = f"The {track} loses the {-track.start:.2f} s before the first picture."
            dropped.append(Dropped("audio", message))
    for track, count in damaged.items():
        dropped.append(Dropped(track.kind, f"The {track} lost {plural(count, 'damaged packet')}."))
    return dropped


def _planned(output: OutputTrack, is_package: bool, is_damaged: bool) -> Track:
    track, span = output.first, None
    if track.span and not is_damaged:
        end = max(each.span[1] for each in output.sources if each.span)
        span = 0.0 if is_package else track.span[0], end
    layout = output.layout if track.kind == "audio" else ""
    return attrs.evolve(track, title=output.title, layout=layout, span=span)
