"""Checks of a DASH package, for the clauses of specifications."""

import re
from collections.abc import Callable, Iterable, Iterator
from xml.etree.ElementTree import Element

import attrs

from vmaf_host import open_regular
from vmaf_host_media.api import boxes_in, guarded, read_mpd
from vmaf_host_qc.declared import ManifestCheck
from vmaf_host_qc.delivery.encode import Check, Encode
from vmaf_host_scoring.api import Failure

_MIME_TYPES = (
    "video/mp4", "audio/mp4", "application/mp4", "application/ttml+xml", "text/vtt", "image/jpeg",
)  # fmt: skip
_DURATIONS = re.compile(r"start|minBufferTime|.*([Dd]uration|Period|Depth|Delay)")


@attrs.frozen
class _AdaptationSet:
    """An adaptation set, whose representations inherit its attributes."""

    element: Element
    number: int

    @property
    def representations(self) -> list[Element]:
        return self.element.findall("{*}Representation")

    def values(self, name: str) -> list[str | None]:
        """Return the value that each representation has for an attribute, or inherits."""
        return [each.get(name, self.element.get(name)) for each in self.representations]

    @property
    def kind(self) -> str:
        mime_type = next(filter(None, self.values("mimeType")), "")
        return self.element.get("contentType") or mime_type.partition("/")[0]

    def __str__(self) -> str:
        return f"Adaptation set {self.number} ({self.kind})"


@attrs.frozen
class _Mpd:
    """The manifest of the encode that is checked."""

    encode: Encode
    root: Element

    @classmethod
    def of(cls, encode: Encode) -> "_Mpd":
        return cls(encode, encode.title.shared(read_mpd, encode.manifest))

    def sets(self, *kinds: str, within: Element | None = None) -> list[_AdaptationSet]:
        """Return the adaptation sets of some kinds, or of all."""
        elements = (self.root if within is None else within).findall(".//{*}AdaptationSet")
        every = (_AdaptationSet(each, number) for number, each in enumerate(elements, 1))
        return [each for each in every if not kinds or each.kind in kinds]

    @property
    def is_on_demand(self) -> bool:
        return bool(re.search("on-?demand", self.root.get("profiles", "")))

    @property
    def package(self) -> ManifestCheck:
        return self.encode.title.shared(ManifestCheck, self.encode.manifest)


def _index_range(mpd: _Mpd) -> Iterator[str]:
    for own in mpd.sets("video", "audio"):
        for each in own.representations:
            bases = (*each.findall("{*}SegmentBase"), *own.element.findall("{*}SegmentBase"))
            if not any("indexRange" in base.attrib for base in bases):
                yield f"Representation {each.get('id')} has no SegmentBase with an indexRange."


def _periods(mpd: _Mpd) -> Iterator[str]:
    for period in mpd.root.findall("{*}Period"):
        if period.find("{*}SegmentList") is not None:
            yield "A period has a SegmentList of its own."
        videos = mpd.sets("video", within=period)
        roles = [role.get("value") for each in videos for role in each.element.findall("{*}Role")]
        if len(videos) > 1 and "main" not in roles:
            yield f"None of a period's {len(videos)} video sets has the role main."


def _states_alignment(mpd: _Mpd) -> Iterator[str]:
    name = "subsegmentAlignment" if mpd.is_on_demand else "segmentAlignment"
    for each in mpd.sets("video", "audio"):
        if each.element.get(name, "false") in ("false", "0"):
            yield f'{each} lacks {name}="true".'


def _aligned_segments(mpd: _Mpd) -> list[Failure]:
    return mpd.package.misalignment(mpd.encode.rendition)


def _video_attributes(mpd: _Mpd) -> Iterator[str]:
    for each in mpd.sets("video"):
        stated = each.element.attrib
        for name in ("width", "height", "frameRate"):
            if name not in stated and (most := f"max{name[0].upper()}{name[1:]}") not in stated:
                yield f"{each} has neither {most} nor {name}."
        if "par" not in stated:
            yield f"{each} has no par."
        for name in ("width", "height", "frameRate", "sar"):
            if None in each.values(name):
                yield f"{each} has a representation with no {name}."
        if set(each.values("scanType")) - {None, "progressive"}:
            yield f"{each} has a scanType that is not progressive."


def _audio_attributes(mpd: _Mpd) -> Iterator[str]:
    layout = "{*}AudioChannelConfiguration"
    for each in mpd.sets("audio"):
        if "lang" not in each.element.attrib:
            yield f"{each} has no lang."
        if None in each.values("audioSamplingRate"):
            yield f"{each} has a representation with no audioSamplingRate."
        if not (
            each.element.findall(layout) or all(e.findall(layout) for e in each.representations)
        ):
            yield f"{each} has a representation with no AudioChannelConfiguration."


def _durations(mpd: _Mpd) -> Iterator[str]:
    for element in (mpd.root, *mpd.root.findall("{*}Period")):
        for name, value in element.attrib.items():
            if _DURATIONS.fullmatch(name) and re.match(r"P[^T]*[YM]", value.strip()):
                yield f"{name} is {value[:40]}."


def _one_media_type(mpd: _Mpd) -> Iterator[str]:
    if len(mpd.package.survey(mpd.encode.rendition).codings) > 1:
        yield "Its segments hold the sound too."
    for each in mpd.sets():
        for odd in sorted(map(str, set(each.values("mimeType")) - set(_MIME_TYPES))):
            yield f"{each} has the mimeType {odd[:40]}."


def _on_demand_attributes(mpd: _Mpd) -> Iterator[str]:
    if "minBufferTime" not in mpd.root.attrib:
        yield "The manifest has no minBufferTime."
    for each in mpd.sets("video", "audio"):
        if each.element.get("subsegmentStartsWithSAP") not in ("1", "2"):
            yield f"{each} has no subsegmentStartsWithSAP of 1 or 2."


def _one_index(mpd: _Mpd) -> Iterator[str]:
    rendition = mpd.package.renditions[mpd.encode.rendition]
    for read in (rendition.video, *rendition.audio):
        for path in map(guarded, dict.fromkeys(each.member.path for each in read().segments)):
            with open_regular(path) as file:
                count = sum(e.kind == b"sidx" for e in boxes_in(file, 0, path.stat().st_size))
            if count != 1:
                yield f"{path.name} has {count} sidx boxes."


def _switches_bitstreams(mpd: _Mpd) -> bool:
    """Tell whether the encode's adaptation set lets a player switch without a new header."""
    period = mpd.root.findall("{*}Period")[0]
    own = period[mpd.package.renditions[mpd.encode.rendition].switching_set]
    return "true" in (own.get("bitstreamSwitching"), period.get("bitstreamSwitching"))


def _parameter_sets_in_band(mpd: _Mpd) -> Iterator[str]:
    bitstream = mpd.encode.presentation.bitstream
    if bitstream and bitstream.sample_entry in ("avc1", "hvc1"):
        yield f"Its set has bitstreamSwitching, and its sample entry is {bitstream.sample_entry}."


def _check(
    find: Callable[[_Mpd], Iterable[str | Failure]],
    applies: Callable[[_Mpd], object] = lambda mpd: True,
) -> Check:
    """Return a check for clauses, named `dash` and its function's name."""

    return Check(
        name=f"dash{find.__name__}",
        find=lambda encode: encode.throughout(find(_Mpd.of(encode))),
        applies=lambda encode: encode.manifest_kind == "dash" and applies(_Mpd.of(encode)),
        only_in_clauses=True,
    )


CHECKS = (
    *(_check(each) for each in (_periods, _states_alignment, _durations, _one_media_type)),
    *(_check(each) for each in (_video_attributes, _audio_attributes)),
    _check(_aligned_segments),
    *(
        _check(e, lambda mpd: mpd.is_on_demand)
        for e in (_index_range, _on_demand_attributes, _one_index)
    ),
    _check(_parameter_sets_in_band, _switches_bitstreams),
)
