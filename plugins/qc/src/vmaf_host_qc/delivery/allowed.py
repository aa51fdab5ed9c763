"""Every difference of presentation fails, but for the few things that an encode is for.

docs/guides/checking.md has this list as a table.
"""

from collections.abc import Iterator

import attrs
from av.stream import Disposition

from vmaf_host_media import plural
from vmaf_host_media.api import (
    HDR_CURVES,
    SAME_CUE_TIME,
    Difference,
    Presentation,
    describe_difference,
    differences,
    usual_matrix,
)
from vmaf_host_qc.faults import Span, during
from vmaf_host_scoring.api import Failure, Report

_WHAT_AN_ENCODE_IS_FOR = (
    "container", "codec", "video_codec", "audio_codec", "audio_sample_rate", "subtitle_codec",
    "rate", "chroma", "chroma_siting", "range",
)  # fmt: skip
# Pairing the frames and hearing the tracks say more of these than their tags can.
_JUDGED_BY_CONTENT = ("frame_times", "seconds", "audio", "audio_layout", "audio_span")
_NOT_PLAYED = (
    "tags", "timecode", "video", "cover", "attachment", "data", "icc_profile", "ambient_light",
    "active_format", "audio_tags", "audio_title", "subtitle_tags", "subtitle_title",
)  # fmt: skip
_OF_HDR = ("mastering_display", "light_levels", "dolby_vision", "hdr10_plus", "hdr_vivid")
_GUESSED = {
    "primaries": ("bt709", "smpte170m", "bt470bg", "bt470m"),
    "transfer": ("bt709", "srgb", "gamma22", "gamma28"),
}
"""A player may assume any of these values for a file that states none."""
_WITH_LABELS = ("mov", "matroska")
_ROLES = Disposition.comment | Disposition.visual_impaired | Disposition.hearing_impaired
_HDR_DEPTH = 10
_REMARK = "metadata_lost"


@attrs.frozen(kw_only=True)
class Allowance:
    """The facts that decide whether a difference between an encode and its master is a fault."""

    master: Presentation
    copy: Presentation
    report: Report
    is_in_package: bool
    master_combing: str | None
    """This is the field order that the master's pictures show, if no flag of its own states one."""
    is_combed: bool
    """This is true if the encode's pictures are combed, and no flag says so."""

    def failures(self, whole: Span) -> Iterator[Failure]:
        """Yield a failure or a warning for each code. Missing subtitles are left to the title."""
        said: dict[str, list[Difference]] = {}
        for difference in differences(self.master, self.copy):
            if code := self._code(difference):
                said.setdefault(code, []).append(difference)
        for code, found in said.items():
            start, end = found[0].place or whole
            text = "; ".join(map(_in_words, found[:3]))
            if len(found) > 3:
                text += f"; and {len(found) - 3} more"
            yield Failure(
                code, f"{text[0].upper()}{text[1:]}.", start, min(end, max(start, whole[1]))
            )

    def _code(self, difference: Difference) -> str | None:
        """Return the code of a difference's failure or warning, or None if it is allowed."""
        kind, had, has = difference.kind, difference.master, difference.copy
        if kind in _WHAT_AN_ENCODE_IS_FOR or kind in _JUDGED_BY_CONTENT:
            return None
        if kind in ("matrix", "primaries", "transfer"):
            return None if self._is_tagged_rightly(kind, had, has) else "colour_differs"
        if kind.endswith("_flags"):
            return self._of_flags(difference)
        if kind in ("size", "shape", "scan", "depth", *_OF_HDR):
            return self._of_pictures(difference)
        if kind in ("subtitle", "subtitle_cues", "closed_captions"):
            return _of_subtitles(difference)
        if kind in ("chapters", "title", "audio_language", "subtitle_language"):
            return self._of_labels(difference)
        return _of_the_rest(difference)

    def _of_pictures(self, difference: Difference) -> str | None:
        had, has = difference.master, difference.copy
        is_hdr = self.master.transfer in HDR_CURVES and self.copy.transfer in HDR_CURVES
        options = self.report.pair.conform
        is_reframed = options.crop or options.reference_crop or options.rotate is not None
        match difference.kind:
            case "size":
                is_larger = all(new > old + 2 for old, new in zip(had, has, strict=True))
                return "upscaled" if is_larger and not is_reframed else None
            case "shape":
                return None if is_reframed or options.scale_to == "reference" else "shape_differs"
            case "scan":
                is_right = (
                    not self.is_combed if has == "progressive" else has == self.master_combing
                )
                return None if is_right else "scan_differs"
            case "depth":
                return "hdr_lost" if is_hdr and has < min(had, _HDR_DEPTH) else None
            case _:  # HDR metadata
                return "hdr_lost" if is_hdr and not _is_gained(difference) else None

    def _of_labels(self, difference: Difference) -> str | None:
        if difference.kind == "chapters":
            return "chapters_differ" if self._has_labels else _REMARK
        if difference.kind == "title":
            if _is_gained(difference):
                return None
            return "labels_differ" if self._has_labels else _REMARK
        language = difference.copy
        if language is None and len(self.copy.of_kind(difference.track.kind)) > 1:
            return "labels_differ"
        return None if _is_gained(difference) or language else _REMARK

    @property
    def _has_labels(self) -> bool:
        """Tell whether the encode has a place for chapters, a title and most flags.

        A transport stream and a package have none.
        """
        return str(self.copy.container).startswith(_WITH_LABELS) and not self.is_in_package

    def _is_tagged_rightly(self, tag: str, had: str | None, has: str | None) -> bool:
        """Tell whether a colour tag may differ between the master and the encode.

        Where both state the tag, the pictures are converted by the tags and must then agree.
        """
        silent, side = (self.copy, "distorted") if has is None else (self.master, "reference")
        if (
            (had and has)
            or "rgb" in (had, has)
            or getattr(self.report.pair.conform, f"{side}_{tag}")
        ):
            return True
        if silent is self.master and self.master.codec in ("raw", "rawvideo"):
            return True  # it has no way to say
        return (had or has) in _GUESSED.get(tag, ("bt709", usual_matrix(*silent.size)))

    def _of_flags(self, difference: Difference) -> str | None:
        kind, lost = difference.track.kind, difference.master & ~difference.copy
        changed = difference.master ^ difference.copy
        others = (Disposition.default in each.flags for each in self.copy.of_kind(kind))
        is_displaced = Disposition.default in lost and kind == "audio" and any(others)
        is_forced = Disposition.forced in changed and kind == "subtitle"
        gained = difference.copy & ~difference.master
        # Muxers make the first subtitle track the default unasked, and never another.
        is_switched_on = Disposition.default in gained and kind == "subtitle"
        is_switched_on &= difference.track.number > 1
        is_recast = bool(gained & _ROLES) and kind == "audio"
        if ((is_displaced or is_switched_on or is_recast) and self._has_labels) or is_forced:
            return "labels_differ"
        return _REMARK if lost & ~Disposition.default and kind != "video" else None


def _is_gained(difference: Difference) -> bool:
    """Tell whether the encode has something that the master lacks altogether."""
    return difference.master is None or difference.master is False


def _of_subtitles(difference: Difference) -> str | None:
    if difference.kind == "subtitle_cues":
        return "subtitles_differ"
    is_new_track = difference.kind == "subtitle" and _is_gained(difference)
    if is_new_track and Disposition.forced in difference.copy.flags:
        return "subtitles_differ"
    return None


def _of_the_rest(difference: Difference) -> str | None:
    kind = difference.kind
    if kind == "video" and _is_gained(difference):
        return "presentation_differs"
    if kind == "tags" and difference.master.keys() == {"creation_time"}:
        return None
    if kind.startswith(("video_", "data_")):
        return None
    if kind in _NOT_PLAYED:
        return None if _is_gained(difference) else _REMARK
    return "presentation_differs"


def of_copy_alone(copy: Presentation, whole: Span) -> Iterator[Failure]:
    """Yield what is wrong with a presentation, whatever its master is."""
    for track in copy.of_kind("subtitle"):
        if track.early_by > SAME_CUE_TIME and track.cues:
            message = (
                f"The cues of the {track} are {track.early_by:.2f} s early: the video's clock "
                "starts there, and no X-TIMESTAMP-MAP says so."
            )
            yield Failure("subtitles_differ", message, *whole)


def _in_words(difference: Difference) -> str:
    had, has = difference.master, difference.copy
    match difference.kind:
        case "subtitle_cues" if difference.place:
            what = "lacks, changes or moves" if had else "adds"
            count = plural(len(had or has), "cue")
            return f"the {difference.track} {what} {count} {during(difference.place)}"
        case "chapters":
            return f"it lacks {plural(len(had), 'chapter')} of the master's"
        case "tags":
            return f"it lacks the tags {', '.join(had)[:120]}"
        case "scan" if has == "progressive":
            return "it keeps the master's fields, and no flag tells a player to deinterlace it"
    return describe_difference(difference)
