"""Judging a finished file by how its presentation differs from the one that was planned."""

from collections.abc import Iterable, Iterator

import attrs
from av.stream import Disposition

from vmaf_host import ToolError
from vmaf_host_media import plural
from vmaf_host_media.api import EXTRAS, Difference, describe_difference

_WRONG = ("frame_times", "seconds", "size", "shape", "audio", "audio_layout", "audio_span")
_OF_ANY_ENCODE = ("container", "codec", "rate", "video_codec", "audio_codec", "audio_sample_rate")
_COLOURS = ("range", "matrix", "primaries", "transfer")
_LABELS = ("language", "title", "flags", "tags")
_EXTRAS = dict(EXTRAS.values()) | {"alpha": "The alpha channel"}
_TRACKS = ("video", "audio", "subtitle", "cover", "attachment", "data")


@attrs.frozen
class Dropped:
    """One thing that was lost."""

    kind: str
    message: str


def refuse_if_wrong(found: Iterable[Difference]) -> None:
    """Raise for a file whose time, shape or sound is not what was planned."""
    if wrong := [describe_difference(each) for each in found if each.kind in _WRONG]:
        raise ToolError(
            "output_wrong",
            f"The file was not delivered, as it does not play as planned: {'; '.join(wrong[:3])}",
            "Try another container, or have the sound encoded again. Please report this too.",
        )


def dropped_of(found: Iterable[Difference], home: str) -> Iterator[Dropped]:
    """Word all that a file lacks. `home` names its kind, such as "this container"."""
    losses = [each for each in found if each.kind not in _OF_ANY_ENCODE and _is_loss(each)]
    if colours := [each.kind for each in losses if each.kind in _COLOURS]:
        yield Dropped("colour", f"The video does not state the source's {', '.join(colours)}.")
    labels = [each for each in losses if each.track and each.kind.endswith(_LABELS)]
    for track in dict.fromkeys(each.track for each in labels):
        own = [each for each in labels if each.track is track]
        if lost := " and ".join(filter(None, map(_lost_label, own))):
            yield Dropped("track_labels", f"In {home}, the {track} loses {lost}.")
        if any(map(_became_default, own)):
            yield Dropped("track_labels", f"In {home}, the {track} is marked as the default.")
    rest = (
        each for each in losses if each.kind not in _COLOURS and not any(each is e for e in labels)
    )
    yield from filter(None, (_dropped(each, home) for each in rest))


def _is_loss(difference: Difference) -> bool:
    """What only the copy has is no loss, though a flag that it gains may be."""
    master = difference.master
    return difference.kind.endswith("flags") or not (master is None or master is False)


def _lost_label(difference: Difference) -> str | None:
    label = difference.kind.rpartition("_")[2]
    if label == "flags":
        flags = ", ".join(str(each.name) for each in difference.master & ~difference.copy)
        return flags and f"the flag {flags}"
    return f"the tags {_keys(difference)}" if label == "tags" else f"its {label}"


def _became_default(difference: Difference) -> bool:
    is_of_flags = difference.kind == "subtitle_flags"
    return is_of_flags and Disposition.default in difference.copy & ~difference.master


def _keys(difference: Difference) -> str:
    return ", ".join(key[:40] for key in difference.master)


def _dropped(difference: Difference, home: str) -> Dropped | None:
    kind = difference.kind
    if kind in _TRACKS:
        return _dropped_track(difference, home)
    if kind in ("subtitle_codec", "subtitle_cues"):
        return _dropped_from_subtitles(difference)
    if dropped := _dropped_metadata(difference, home):
        return dropped
    if kind in _EXTRAS:
        return Dropped(kind, f"{_EXTRAS[kind]} cannot be carried into this encode.")
    text = describe_difference(difference)
    return Dropped(kind, f"{text[0].upper()}{text[1:]}.")


def _dropped_metadata(difference: Difference, home: str) -> Dropped | None:
    """Word a loss of metadata, or return None for another kind of difference."""
    kind, master = difference.kind, difference.master
    match kind:
        case "chroma_siting":
            return Dropped(kind, f"The video does not state its {master} chroma siting.")
        case "mastering_display":
            return Dropped(kind, "The mastering display is not stated.")
        case "light_levels":
            return Dropped(kind, "MaxCLL and MaxFALL are not stated.")
        case "chapters":
            return Dropped(kind, f"{plural(len(master), 'chapter')} cannot be kept in {home}.")
        case "tags":
            return Dropped(kind, f"These tags have no place in {home}: {_keys(difference)}.")
        case "title":
            return Dropped("tags", f"The title has no place in {home}.")
        case "timecode":
            return Dropped(kind, f"The timecode {master} cannot be stated in {home}.")
    return None


def _dropped_from_subtitles(difference: Difference) -> Dropped | None:
    master, copy, track = difference.master, difference.copy, difference.track
    if difference.kind == "subtitle_codec" and master in ("ass", "ssa") and copy != "ass":
        message = f"The {track} became {copy}, without its positions and some styles."
        return Dropped("subtitle_styles", message)
    if difference.kind == "subtitle_cues" and master:
        return Dropped("subtitle", f"The {track} loses {plural(len(master), 'cue')}.")
    return None


def _dropped_track(difference: Difference, home: str) -> Dropped:
    kind, track = difference.kind, difference.track
    if kind == "video":
        return Dropped(kind, f"The {track} was left out, since only one is encoded.")
    if kind == "audio":
        return Dropped(kind, f"The {track} was left out, as asked.")
    if kind == "data" or (kind == "subtitle" and not track.is_decodable):
        return Dropped(kind, f"The {track} cannot be carried over.")
    return Dropped(kind, f"The {track} has no place in {home}.")
