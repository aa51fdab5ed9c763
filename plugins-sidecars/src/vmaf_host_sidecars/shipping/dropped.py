"""What the source had and the finished file has not, found by reading both."""

from collections.abc import Iterator, Mapping, Sequence

import attrs
from av.stream import Disposition

from vmaf_host_media.api import EXTRAS, Chapter, Contents, PictureFacts, Track, lowered
from vmaf_host_scoring.api import plural
from vmaf_host_sidecars.shipping.stream_map import PACKAGE, OutputTrack, StreamMap

_SAME_TIME, _SAME_LENGTH = 0.05, 0.25
_REWRITTEN_TAGS = ("creation_time", "location", "track", "disc")
_UNSTATED = {"color_range": (0, 1)}
"""Limited range goes without saying."""
_COLOUR_WORDS = {
    "color_range": "range",
    "colorspace": "matrix",
    "color_primaries": "primaries",
    "color_trc": "transfer",
}


@attrs.frozen
class Dropped:
    """One thing that was lost."""

    kind: str
    message: str


def dropped_of_pictures(source: PictureFacts, result: PictureFacts) -> Iterator[Dropped]:
    tags = [
        word
        for name, word in _COLOUR_WORDS.items()
        if source.tags[name] not in (result.tags[name], *_UNSTATED.get(name, (2,)))
        and not {source.tags[name], result.tags[name]} <= {5, 6}  # two names for BT.601
    ]
    if tags:
        yield Dropped("colour", f"The video does not state the source's {', '.join(tags)}.")
    if source.siting not in (None, result.siting or "left"):
        yield Dropped(
            "chroma_siting", f"The video does not state its {source.siting} chroma siting."
        )
    if source.mastering and not source.mastering.is_like(result.mastering):
        yield Dropped("mastering_display", "The mastering display is not stated.")
    if source.light_levels not in (None, result.light_levels):
        yield Dropped("light_levels", "MaxCLL and MaxFALL are not stated.")
    for kind, subject in sorted({EXTRAS[each] for each in source.extras - result.extras}):
        yield Dropped(kind, f"{subject} cannot be carried into this encode.")


def dropped_of_contents(
    source: Contents, result: Contents, streams: StreamMap, damaged: Mapping[Track, int]
) -> Iterator[Dropped]:
    home = "an HLS or DASH package" if streams.format == PACKAGE else "this container"
    if source.video and result.video:
        flags = source.video.flags & ~Disposition.default
        video = OutputTrack((attrs.evolve(source.video, flags=flags),))
        yield from _of_labels(video, result.video, home)
    carried = {track for each in streams.tracks for track in each.sources}
    for kinds in (("audio",), ("subtitle",), ("cover", "attachment")):
        found = result.of_kind(*kinds)
        for each in streams.of_kind(*kinds):
            # A muxer may put attachments in another order, or take one for a cover.
            own = next((t for t in found if t.data == each.first.data), None)
            if own is None:
                carried -= set(each.sources)
            else:
                found.remove(own)
                yield from _of_track(each, own, home, streams.lead * (streams.format == PACKAGE))
    for track in (each for each in source.tracks if each not in carried):
        why = {
            "audio": "was left out, as asked",
            "video": "was left out, since only one is encoded",
            "data": "cannot be carried over",
        }.get(track.kind, f"has no place in {home}")
        yield Dropped(track.kind, f"The {track} {why}.")
    for track, count in damaged.items():
        yield Dropped(track.kind, f"The {track} lost {plural(count, 'damaged packet')}.")
    if lost := _lost_chapters(source.chapters, result.chapters):
        message = f"{lost} of {plural(len(source.chapters), 'chapter')} cannot be kept in {home}."
        yield Dropped("chapters", message)
    if tags := _lost_tags(source.tags, result.tags):
        yield Dropped("tags", f"These tags have no place in {home}: {tags}.")
    if source.timecode and result.timecode != source.timecode:
        yield Dropped("timecode", f"The timecode {source.timecode} cannot be stated in {home}.")


def _of_track(output: OutputTrack, result: Track, home: str, cut: float) -> Iterator[Dropped]:
    track = output.first
    if track.kind in ("audio", "subtitle"):
        yield from _of_labels(output, result, home)
    if track.kind == "audio":
        if cut and track.start < 0:
            message = f"The {track} loses the {-track.start:.2f} s before the first picture."
            yield Dropped("audio", message)
        if result.seconds < track.seconds - cut - _SAME_LENGTH:
            message = f"The {track} lasts {result.seconds:.2f} s of its {track.seconds:.2f} s."
            yield Dropped("audio", message)
    elif track.kind == "subtitle":
        if result.packets < track.packets and not (output.encoder == "mov_text" and result.packets):
            yield Dropped("subtitle", f"The {track} has {result.packets} of {track.packets} cues.")
        if output.encoder and track.codec in ("ass", "ssa"):
            message = f"The {track} became {result.codec}, without its positions and some styles."
            yield Dropped("subtitle_styles", message)


def _of_labels(output: OutputTrack, result: Track, home: str) -> Iterator[Dropped]:
    track, lost = output.first, []
    if track.language and (track.language_tag or track.language) not in (
        result.language_tag,
        result.language,
    ):
        lost.append("its language")
    if output.title and output.title != result.title:
        lost.append("its title")
    if flags := track.flags & ~result.flags:
        lost.append(f"the flag {', '.join(str(each.name) for each in flags)}")
    if tags := _lost_tags(track.tags, result.tags):
        lost.append(f"the tags {tags}")
    if lost:
        yield Dropped("track_labels", f"In {home}, the {track} loses {' and '.join(lost)}.")
    if track.kind == "subtitle" and result.flags & ~track.flags & Disposition.default:
        yield Dropped("track_labels", f"In {home}, the {track} is marked as the default.")


def _lost_tags(source: Mapping[str, str], result: Mapping[str, str]) -> str:
    result = lowered(result)
    return ", ".join(
        key[:40]
        for key, value in lowered(source).items()
        if result.get(key) != value and not (key in _REWRITTEN_TAGS and key in result)
    )


def _lost_chapters(source: Sequence[Chapter], result: Sequence[Chapter]) -> int:
    def is_kept(chapter: Chapter, other: Chapter) -> bool:
        is_on_time = abs(max(0, chapter.start) - max(0, other.start)) <= _SAME_TIME
        return is_on_time and not _lost_tags(chapter.tags, other.tags)

    return sum(not any(is_kept(each, other) for other in result) for each in source)
