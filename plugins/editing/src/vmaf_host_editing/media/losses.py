"""Reading a finished edit back: whether it plays as planned, and what its sources had besides."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import attrs
import numpy as np

from vmaf_host_editing.media.clip import Clip
from vmaf_host_editing.media.output_streams import OutputStreams, SourceStreams
from vmaf_host_editing.media.sound import RATE
from vmaf_host_media.api import (
    Presentation,
    Source,
    Track,
    contents_of,
    differences,
    present,
    presentation_of,
    track_differences,
)
from vmaf_host_sidecars.api import Dropped, dropped_of, refuse_if_wrong

# Converted colours have a warning of their own.
_WHAT_AN_EDIT_CHANGES = (
    "frame_times", "seconds", "size", "shape", "scan", "range", "matrix", "primaries", "transfer",
    "chroma_siting", "chapters", "audio_span", "subtitle_cues",
)  # fmt: skip


def read_back(path: Path, clip: Clip, streams: OutputStreams) -> list[Dropped]:
    """Return all that the edit lacks of its sources, or raise if it does not play as planned."""
    edit = present(Source((path,)))
    sounds = (
        attrs.evolve(each.first, layout=each.layout, span=(0.0, clip.seconds), language=None)
        for each in streams.audio
    )
    planned = attrs.evolve(
        edit,
        frame_times=np.arange(clip.count) / float(clip.rate),
        seconds=clip.seconds,
        size=(clip.width, clip.height),
        shape=((0.0, clip.width / clip.height),),
        tracks=(edit.tracks[0], *sounds),
    )
    refuse_if_wrong(differences(planned, edit))
    written = [
        *zip(streams.audio, edit.of_kind("audio"), strict=True),
        *zip(streams.subtitles, edit.of_kind("subtitle"), strict=False),
    ]
    found: list[Dropped] = []
    for source, own in streams.sources.items():
        became = {
            (new.kind, track.members[source].number): new
            for track, new in written
            if source in track.members
        }
        losses = _losses(_presentation(source, own), edit, became, is_grey=own.info.grey)
        found += (Dropped(each.kind, f"{source.name}: {each.message}") for each in losses)
    return found


def _presentation(path: Path, own: SourceStreams) -> Presentation:
    """Return a source's presentation without its frames' times, since an edit has its own."""
    source = Source((path,))
    with closing(source.open()) as video:
        return presentation_of(video, contents_of(source, own.info), own.pictures, np.zeros(1))


def _losses(
    source: Presentation, edit: Presentation, became: dict[tuple[str, int], Track], *, is_grey: bool
) -> Iterator[Dropped]:
    # The edit states the highest light levels of its sources.
    light = source.light_levels and (edit.light_levels or source.light_levels)
    alone = attrs.evolve(source, tracks=(), light_levels=light)
    found = differences(alone, attrs.evolve(edit, tracks=()))
    for track in source.tracks[1:]:
        if new := became.get((track.kind, track.number)):
            found += track_differences(track, new)
        else:
            yield Dropped(track.kind, f"The {track} cannot be carried through an edit.")
    others = []
    for each in (each for each in found if each.kind not in _WHAT_AN_EDIT_CHANGES):
        had, has, track = each.master, each.copy, each.track
        match each.kind:
            case "depth" if had > has:
                yield Dropped("depth", f"Its {had} bits became {has}.")
            case "chroma" if not is_grey:
                yield Dropped("chroma", f"Its {':'.join(had)} chroma became 4:2:0.")
            case "audio_layout" if len(track.channels) > len(
                became[track.kind, track.number].channels
            ):
                yield Dropped("audio", f"The {track} went from {had} to {has}.")
            case "audio_sample_rate" if had > RATE:
                yield Dropped("audio", f"The {track} went from {had} Hz to {RATE}.")
            case "timecode" if had:
                yield Dropped("timecode", f"The timecode {had} does not hold after an edit.")
            case "depth" | "chroma" | "audio_layout":
                pass  # nothing is lost by widening
            case _:
                others.append(each)
    yield from dropped_of(others, "an edit")
