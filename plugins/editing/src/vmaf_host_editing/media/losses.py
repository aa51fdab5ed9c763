"""What the sources had and the finished edit has not, found by reading it back."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import attrs

from vmaf_host_editing.media.lineup import Holdings, Lineup
from vmaf_host_editing.media.sound import RATE
from vmaf_host_media.api import Source, Track, picture_facts, read_contents
from vmaf_host_sidecars.api import Dropped, dropped_of_pictures


def dropped_by(path: Path, lineup: Lineup) -> list[Dropped]:
    edit = Source((path,))
    with closing(edit.open()) as video:
        contents = read_contents(edit.sound(), video.info.first_timestamp, measure=False)
        result = Holdings(video.info, picture_facts(video), contents)
    written = [
        *zip(lineup.audio, contents.of_kind("audio"), strict=False),
        *zip(lineup.subtitles, contents.of_kind("subtitle"), strict=False),
    ]
    found: list[Dropped] = []
    for source, own in lineup.sources.items():
        became = {planned.members.get(source): track for planned, track in written}
        losses = [*_of_pictures(own, result), *_of_the_whole(own)]
        losses += (loss for each in own.contents.tracks for loss in _of(each, became.get(each)))
        found += (Dropped(each.kind, f"{source.name}: {each.message}") for each in losses)
    return found


def _of_pictures(source: Holdings, result: Holdings) -> Iterator[Dropped]:
    before, after = source.info.geometry, result.info.geometry
    if before.depth > after.depth:
        yield Dropped("depth", f"Its {before.depth} bits became {after.depth}.")
    if before.chroma > after.chroma and not source.info.grey:
        yield Dropped("chroma", f"Its {':'.join(before.chroma)} chroma became 4:2:0.")
    # Colours are converted on purpose, which has a warning of its own.
    own, new = source.pictures, result.pictures
    light = own.light_levels and (new.light_levels or own.light_levels)
    same = attrs.evolve(own, tags=new.tags, siting=new.siting, light_levels=light)
    yield from dropped_of_pictures(same, new)


def _of_the_whole(source: Holdings) -> Iterator[Dropped]:
    if tags := ", ".join(key[:40] for key in source.contents.tags):
        yield Dropped("tags", f"These tags are of the source, and not of the edit: {tags}.")
    if (timecode := source.contents.timecode or source.pictures.timecode) is not None:
        yield Dropped("timecode", f"The timecode {timecode} does not hold after an edit.")


def _of(track: Track, result: Track | None) -> Iterator[Dropped]:
    if result is None:
        yield Dropped(track.kind, f"The {track} cannot be carried through an edit.")
        return
    if len(track.channels) > len(result.channels):
        yield Dropped("audio", f"The {track} went from {track.layout} to {result.layout}.")
    if track.sample_rate > RATE:
        yield Dropped("audio", f"The {track} went from {track.sample_rate} Hz to {RATE}.")
    if track.codec in ("ass", "ssa") and result.codec != "ass":
        message = f"The {track} became {result.codec}, without its positions and some styles."
        yield Dropped("subtitle_styles", message)
    labels = {"language": (track.language_tag, result.language_tag)}
    labels["title"] = track.title, result.title
    if lost := [name for name, (before, after) in labels.items() if before not in (None, after)]:
        yield Dropped("track_labels", f"The {track} loses its {' and its '.join(lost)}.")
