"""DASH manifests (ISO/IEC 23009-1)."""

import math
import os
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar
from xml.etree.ElementTree import Element, ParseError

import attrs
from defusedxml import DefusedXmlException, ElementTree

from vmaf_host import Context, ToolError, open_regular
from vmaf_host_media.packages.manifest import (
    MOST_SEGMENTS,
    MediaSegment,
    Member,
    Rendition,
    Stream,
    encrypted,
    invalid,
    local,
    read_manifest,
    refused,
    unique_names,
)

_SEGMENTS_PER_CHECK = 50
_SAME_TIME = 0.002
_T = TypeVar("_T")
_DURATION = re.compile(r"P(?:0Y)?(?:0M)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?)?")
_LINK = "{http://www.w3.org/1999/xlink}href"


@attrs.frozen
class _Representation:
    """A DASH representation, which inherits from its adaptation set, its period and the root."""

    manifest: Path
    lineage: tuple[Element, ...]
    """The elements run outwards: the representation, adaptation set, period and root."""
    seconds: float | None
    """The representation's period lasts this many seconds."""

    def get(self, name: str) -> str | None:
        return _inherited(self.lineage[:2], name)

    def children(self, name: str) -> list[Element]:
        return [child for each in self.lineage if (child := each.find(f"{{*}}{name}")) is not None]

    @property
    def rules(self) -> list[Element]:
        kinds = "Template", "List", "Base"
        return [each for kind in kinds for each in self.children(f"Segment{kind}")]

    @property
    def origin(self) -> float:
        """Return the timestamp, in seconds, that plays at the start of the period."""
        ticks = int(_inherited(self.rules, "presentationTimeOffset") or 0)
        return ticks / int(_inherited(self.rules, "timescale") or 1)

    @property
    def kind(self) -> str:
        if any("trickmode" in each.get("schemeIdUri", "") for each in self.lineage[1]):
            return "trick play"
        if re.match(r"stpp|wvtt", self.get("codecs") or "") or "ttml" in str(self.get("mimeType")):
            return "text"
        stated = self.get("contentType") or (self.get("mimeType") or "").partition("/")[0]
        return stated or ("video" if self.get("width") else "")

    def member(self, uri: str | None, span: str | None = None) -> Member:
        whole = ""
        for part in (*(base.text or "" for base in self.children("BaseURL")[::-1]), uri or ""):
            part = part.strip()
            local(self.manifest, part)  # refuses a URL
            if part:
                whole = part if part.startswith("/") else whole[: whole.rfind("/") + 1] + part
        first, _, last = (span or "0-").partition("-")
        size = int(last) + 1 - int(first) if last else None
        return Member(local(self.manifest, whole), int(first), size)


def read_mpd(path: Path) -> Element:
    """Return the root element of a DASH manifest."""
    with _read_from(path):
        text = read_manifest(path).lstrip(b" \t\r\n")
        root: Element = ElementTree.fromstring(text, forbid_dtd=True)
    return root


def read_dash(path: Path) -> list[Rendition]:
    root = read_mpd(path)
    with _read_from(path):
        if link := next(filter(None, (each.get(_LINK) for each in root.iter())), None):
            raise refused(path, f"takes a part from {link[:200]}", "Write it as one file.")
        periods = list(_periods(path, root))
        sounds = [partial(_stream, each) for each in _across_periods(periods, "audio")]
        videos = _across_periods(periods, "video")
        if not videos:
            raise ToolError("no_video", f"{path} lists no video", "Give a manifest with video.")
        rest = [each for p in periods for each in p if each.kind not in ("video", "audio")]
        texts: dict[object, list[_Representation]] = {}
        for each in rest:
            if each.kind == "text":
                texts.setdefault((each.get("lang"), each.get("id")), []).append(each)
        names = unique_names([each.get("id") or "" for each in [v[0] for v in videos] + rest])
        others = {
            name: partial(_stream, [each])
            for name, each in zip(names[len(videos) :], rest, strict=True)
        }
        return [
            Rendition(
                name=name,
                video=partial(_stream, [first, *later]),
                audio=list(sounds),
                subtitles=[partial(_stream, each) for each in texts.values()],
                switching_set=list(first.lineage[2]).index(first.lineage[1]),
                bandwidth=int(first.get("bandwidth") or 0) or None,
                buffer_seconds=_seconds(root.get("minBufferTime")) or 0.0,
                size=(int(first.get("width") or 0), int(first.get("height") or 0)),
                rate=float(Fraction(first.get("frameRate") or 0)) or None,
                codecs=first.get("codecs"),
                seconds=_seconds(root.get("mediaPresentationDuration")),
                others=others,
            )
            for name, (first, *later) in zip(names, videos, strict=False)
        ]


def _periods(path: Path, root: Element) -> Iterator[list[_Representation]]:
    periods, start = root.findall("{*}Period"), 0.0
    ends = [*(each.get("start") for each in periods[1:]), root.get("mediaPresentationDuration")]
    for period, end in zip(periods, map(_seconds, ends), strict=False):
        start = _seconds(period.get("start")) or start
        seconds = _seconds(period.get("duration")) or (end and end - start)
        start += seconds or 0
        yield [
            _Representation(path, (each, group, period, root), seconds)
            for group in period.findall("{*}AdaptationSet")
            for each in group.findall("{*}Representation")
        ]


def _across_periods(periods: list[list[_Representation]], kind: str) -> list[list[_Representation]]:
    """Follow each representation through the periods: by id where ids agree, or else by place."""
    alike = [[each for each in period if each.kind == kind] for period in periods]
    if len(set(map(len, alike))) > 1:
        why = f"has periods with different numbers of {kind} representations"
        raise refused(next(filter(None, alike))[0].manifest, why, "Check each period alone.")
    ids = [[each.get("id") or "" for each in period] for period in alike]
    if all(sorted(each) == sorted(ids[0]) for each in ids):
        alike = [sorted(p, key=lambda each: ids[0].index(each.get("id") or "")) for p in alike]
    return [list(each) for each in zip(*alike, strict=True)]


def _stream(periods: list[_Representation]) -> Stream:
    first = periods[0]
    segments: list[MediaSegment] = []
    with _read_from(first.manifest):
        due = None
        for each in periods:
            if protections := each.children("ContentProtection"):
                raise encrypted(each.manifest, protections[0].get("value") or "ContentProtection")
            own = _bounded(each, _while_present(_segments(each)), MOST_SEGMENTS - len(segments))
            # A period that takes up where the last one's timestamps end goes on with its decoder.
            is_new = due is None or abs(each.origin - due) > _SAME_TIME
            segments += [attrs.evolve(own[0], begins_anew=is_new), *own[1:]]
            due = each.seconds and each.origin + each.seconds
        layouts = first.children("AudioChannelConfiguration")
        counts = [each for each in layouts if "23003:3" in each.get("schemeIdUri", "")]
        return Stream(
            bandwidth=int(first.get("bandwidth") or 0) or None,
            channels=int(_inherited(counts, "value") or 0) or None,
            states_channels=bool(layouts),
            is_forced=any("forced" in e.get("value", "") for e in first.children("Role")),
            sample_rate=int((first.get("audioSamplingRate") or "0").split()[-1]) or None,
            segments=segments,
            language=first.get("lang"),
            codecs=first.get("codecs"),
            origin=first.origin,
            is_nominal=bool(_inherited(first.rules, "duration")),
            is_finished=first.lineage[-1].get("type") != "dynamic",
        )


def _bounded(own: _Representation, parts: Iterator[_T], most: int = MOST_SEGMENTS) -> list[_T]:
    found = list(islice(parts, most + 1))
    if not 0 < len(found) <= most:
        raise invalid(own.manifest, f"lists no segments, or over {MOST_SEGMENTS}")
    return found


def _while_present(segments: Iterator[MediaSegment]) -> Iterator[MediaSegment]:
    """Yield segments until one is found to be missing.

    A few bytes can promise 200,000 segments, and the first that is missing fails the stream. Only
    some are looked for, so that a package with one gap still accounts for its other files.
    """
    for number, segment in enumerate(segments, 1):
        yield segment
        if number % _SEGMENTS_PER_CHECK == 0 and not _is_present(segment.member):
            return


def _is_present(member: Member) -> bool:
    return Context.current().guard.allows(member.path) and os.path.exists(member.path)


def _segments(own: _Representation) -> Iterator[MediaSegment]:
    if templates := own.children("SegmentTemplate"):
        yield from _from_template(own, templates)
    elif lists := own.children("SegmentList"):
        init, times = _initialisation(own, lists), _times(own, lists)
        for entry in lists[0].findall("{*}SegmentURL"):
            member = own.member(entry.get("media"), entry.get("mediaRange"))
            yield MediaSegment(member, init, next(times, (0, None))[1])
    else:
        bases = own.children("SegmentBase")
        index = _inherited(bases, "indexRange")
        indexed = _from_index(own.member(None, index)) if index else []
        # Several periods may each play their own part of one file.
        is_shared = len(own.lineage[-1].findall("{*}Period")) > 1
        in_period = [
            segment
            for at, segment in indexed
            if not is_shared
            or 0 <= at + (segment.seconds or 0) / 2 - own.origin < (own.seconds or math.inf)
        ]
        yield from in_period or [MediaSegment(own.member(None))]


def _from_template(own: _Representation, templates: list[Element]) -> Iterator[MediaSegment]:
    def filled(text: str, **values: object) -> Member:
        values |= {"": "$", "RepresentationID": own.get("id"), "Bandwidth": own.get("bandwidth")}
        pattern = r"\$(\w*)(?:%0?(\d{1,2})[diu])?\$"
        return own.member(re.sub(pattern, lambda m: str(values[m[1]]).zfill(int(m[2] or 0)), text))

    name = _inherited(templates, "initialization")
    init = filled(name) if name else _initialisation(own, templates)
    first = int(_inherited(templates, "startNumber") or 1)
    usual = None
    times = _bounded(own, _times(own, templates))
    for number, (start, seconds) in enumerate(times, first):
        member = filled(_inherited(templates, "media") or "", Number=number, Time=start)
        # A period that is rounded up promises a sliver that no packager writes.
        is_sliver = _inherited(templates, "duration") and seconds < min(0.1, (usual or 0) / 2)
        if not is_sliver or _is_present(member):
            usual = seconds
            yield MediaSegment(member, init, seconds)


def _times(own: _Representation, rules: list[Element]) -> Iterator[tuple[int, float]]:
    """Yield each segment's start in ticks, and its length in seconds."""
    scale = int(_inherited(rules, "timescale") or 1)
    start = int(_inherited(rules, "presentationTimeOffset") or 0)
    end = None if own.seconds is None else start + own.seconds * scale
    entries = next(filter(None, (each.findall("{*}SegmentTimeline/{*}S") for each in rules)), [])
    if not entries and (ticks := int(_inherited(rules, "duration") or 0)):
        if end is None:
            raise refused(
                own.manifest, "is live, or states no length", "Check it when it has ended."
            )
        for at in range(start, math.ceil(end - 1e-6 * scale), ticks):
            yield at, min(ticks, end - at) / scale
    start = 0
    for entry, following in zip(entries, [*entries[1:], Element("S")], strict=False):
        start = int(entry.get("t", start))
        ticks = int(entry.attrib["d"])
        count = int(entry.get("r", 0)) + 1
        if count <= 0:
            count = math.ceil((float(following.get("t") or end or 0) - start) / ticks)
        for _ in range(count):
            yield start, ticks / scale
            start += ticks


def _initialisation(own: _Representation, rules: list[Element]) -> Member | None:
    found = (each.find("{*}Initialization") for each in rules)
    entry = next((each for each in found if each is not None), None)
    return None if entry is None else own.member(entry.get("sourceURL"), entry.get("range"))


def _from_index(index: Member) -> list[tuple[float, MediaSegment]]:
    """Return a sidx box's segments with their times. With any other index there are none."""
    place = index.guarded()
    with open_regular(place.path) as file:
        file.seek(place.start)
        box = file.read(min(place.size, 1 << 20))
    if box[4:8] != b"sidx":
        return []
    layout = struct.Struct(">I4x4x4xI" + ("QQ" if box[8] else "II") + "2xH")
    size, scale, time, gap, count = layout.unpack_from(box)
    entries = list(struct.iter_unpack(">II4x", box[layout.size :][: 12 * count]))
    if any(length >> 31 for length, _ in entries):  # they point at more indexes
        return []
    start = place.start + size + gap
    init = Member(index.path, 0, place.start)
    segments = []
    for length, ticks in entries:
        segment = MediaSegment(Member(index.path, start, length), init, ticks / scale)
        segments.append((time / scale, segment))
        start += length
        time += ticks
    return segments


def _inherited(elements: Sequence[Element], name: str) -> str | None:
    return next((each.get(name) for each in elements if name in each.attrib), None)


def _seconds(text: str | None) -> float | None:
    if text is None:
        return None
    if not (parts := _DURATION.fullmatch(text.strip())):
        raise ValueError(f"{text!r} is not a duration")
    return sum(
        float(n or 0) * unit for n, unit in zip(parts.groups(), (86_400, 3600, 60, 1), strict=True)
    )


@contextmanager
def _read_from(path: Path) -> Iterator[None]:
    try:
        yield
    except DefusedXmlException:
        raise refused(path, "has a DTD or entities", "Write it without them.") from None
    except (ParseError, ValueError, LookupError, ArithmeticError, struct.error) as error:
        raise invalid(path, f"cannot be read as a DASH manifest: {str(error)[:200]}") from None
