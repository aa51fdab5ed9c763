"""One stream of a file, and which of a copy's streams stands for which of its master's."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Protocol, TypeVar

import attrs
import numpy as np
from av.stream import Disposition

from vmaf_host_media.container import Sound
from vmaf_host_media.presentation.comparing import (
    NOT_PRESENTED,
    Difference,
    Span,
    alike_if,
    compared_by,
    field_differences,
)
from vmaf_host_media.subtitles import Cue, text_of

LONGEST_PRIMING = 0.1
SAME_CUE_TIME = 0.12
_SAME_END = 0.25
"""Tracks that end within this many seconds of each other end together.

Encoders pad a track to whole packets, and muxers cut it to the last picture.
"""
# Some languages have two codes, and FFmpeg's table for MOV has one: `fra`, but `ger`.
_NATIVE_IN_MOV = ("fr", "cs", "ro", "sk")
_REWRITTEN_TAGS = ("creation_time", "location", "track", "disc")
_MARKUP = re.compile(r"\{[^}]*\}|\\[Nnh]")


def language_tag(language: str | None) -> str | None:
    """Return a language as manifests write it: `fr` for `fre` and `fra`."""
    if not language:
        return None
    import langcodes  # which is slow to load, and most tracks state no language

    with suppress(ValueError):
        return langcodes.standardize_tag(language)
    return None


def lowered(tags: Mapping[str, str]) -> dict[str, str]:
    """Return tags with their keys in lower case, and with underscores for spaces.

    Containers differ in the case of a key, and Matroska has no spaces in one.
    """
    return {key.lower().replace(" ", "_"): value for key, value in tags.items()}


def lost_tags(
    kind: str, master: Mapping[str, str], copy: Mapping[str, str]
) -> Iterator[Difference]:
    """Yield one difference, of only those tags that the copy lacks or has changed."""
    kept = lowered(copy)
    lost = {
        key: value
        for key, value in lowered(master).items()
        if kept.get(key) != value and not (key in _REWRITTEN_TAGS and key in kept)
    }
    if lost:
        yield Difference(kind, lost, {key: kept[key] for key in lost if key in kept})


def other_cues(
    kind: str, master: Sequence[Cue] | None, copy: Sequence[Cue] | None
) -> Iterator[Difference]:
    """Yield the cues of each side whose words the other does not show at that time.

    Words are compared, since one format joins cues that overlap and another splits them.
    """
    if master is None or copy is None:
        return
    lost, added = _not_shown(master, copy), _not_shown(copy, master)
    if odd := lost or added:
        place = min(each.start for each in odd) / 1000, max(each.end for each in odd) / 1000
        yield Difference(kind, lost, added, place)


def _not_shown(cues: Sequence[Cue], others: Sequence[Cue]) -> list[Cue]:
    starts, ends = np.array([(each.start, each.end) for each in others]).reshape(-1, 2).T

    def is_shown(cue: Cue, time: float) -> bool:
        showing = np.flatnonzero((starts <= time) & (time < ends)).tolist()
        return _words(cue) <= {word for n in showing for word in _words(others[n])}

    def probes(cue: Cue) -> tuple[float, float]:
        margin = min(SAME_CUE_TIME * 1000, (cue.end - cue.start) / 2)
        return max(0, cue.start) + margin, cue.end - margin

    return [e for e in cues if e.end > 0 and not all(is_shown(e, time) for time in probes(e))]


def _words(cue: Cue) -> set[str]:
    return set(re.findall(r"\w+", _MARKUP.sub(" ", text_of(cue.line).decode(errors="replace"))))


def _other_span(kind: str, master: Span | None, copy: Span | None) -> Iterator[Difference]:
    if master and copy:
        starts, ends = zip(master, copy, strict=True)
        for times, slack in ((starts, LONGEST_PRIMING), (ends, _SAME_END)):
            if max(times) - min(times) > slack:
                yield Difference(kind, master, copy, (min(times), max(times)))


_SAME_LANGUAGE = alike_if(lambda a, b: a == b or (language_tag(a) or a) == language_tag(b))


@attrs.define(eq=False, kw_only=True)
class Track:
    """One stream of a file, with what its header states and its packets show."""

    kind: str = attrs.field(metadata=NOT_PRESENTED)
    """The kind is video, audio, subtitle, cover, attachment or data."""
    number: int = attrs.field(metadata=NOT_PRESENTED)
    """Tracks are numbered from 1 among those of their kind."""
    codec: str
    language: str | None = attrs.field(metadata=_SAME_LANGUAGE)
    title: str | None = None
    flags: Disposition = Disposition(0)  # noqa: RUF009
    tags: dict[str, str] = attrs.field(factory=dict, metadata=compared_by(lost_tags))
    data: bytes = b""
    """Only a cover or an attachment has its bytes here."""
    layout: str = ""
    sample_rate: int = 0
    span: Span | None = attrs.field(default=None, metadata=compared_by(_other_span))
    """The track's sound begins and ends this many seconds after the first picture."""
    cues: tuple[Cue, ...] | None = attrs.field(default=None, metadata=compared_by(other_cues))
    """Only text subtitles have cues, which are timed from the first picture."""
    early_by: float = attrs.field(default=0.0, metadata=NOT_PRESENTED)
    """The cues come this many seconds early because nothing ties them to the video's clock."""

    part: Sound = attrs.field(default=Sound(()), metadata=NOT_PRESENTED)
    index: int = attrs.field(default=-1, metadata=NOT_PRESENTED)
    profile: str | None = attrs.field(default=None, metadata=NOT_PRESENTED)
    is_decodable: bool = attrs.field(default=True, metadata=NOT_PRESENTED)
    filename: str | None = attrs.field(default=None, metadata=NOT_PRESENTED)
    mimetype: str | None = attrs.field(default=None, metadata=NOT_PRESENTED)
    channels: tuple[str, ...] = attrs.field(default=(), metadata=NOT_PRESENTED)
    start: float = attrs.field(default=0.0, metadata=NOT_PRESENTED)
    """The first packet that plays comes this many seconds after the first picture."""
    end: float = attrs.field(default=math.inf, metadata=NOT_PRESENTED)
    """An edit list stops the track this many seconds after the first picture.

    The end is set only if it lies within the last packet.
    """
    hidden_seconds: float = attrs.field(default=0.0, metadata=NOT_PRESENTED)
    """An edit list keeps this many seconds of the track from playing."""
    seconds: float = attrs.field(default=0.0, metadata=NOT_PRESENTED)
    packets: int = attrs.field(default=0, metadata=NOT_PRESENTED)
    size: int = attrs.field(default=0, metadata=NOT_PRESENTED)

    def __str__(self) -> str:
        kind = {"cover": "cover picture", "attachment": "attachment"}.get(self.kind)
        about = ", ".join(filter(None, (self.filename or self.codec, self.language, self.title)))
        name = f"{kind or f'{self.kind} track'} {self.number}"
        return f"{name} ({about[:80]})" if about else name

    @property
    def bitrate_kbps(self) -> float | None:
        return round(8 * self.size / 1000 / self.seconds, 1) if self.seconds else None

    @property
    def is_trimmed(self) -> bool:
        """Tell whether the track hides sound that was cut out, beyond an encoder's priming."""
        return self.kind == "audio" and self.hidden_seconds > LONGEST_PRIMING

    @property
    def language_tag(self) -> str | None:
        return language_tag(self.language)

    def language_code(self, container: str) -> str | None:
        """Return the track's language in three letters, as the given container writes it."""
        is_mov = container == "mov"
        with suppress(LookupError):
            if (tag := self.language_tag) and (is_mov or len(self.language or "") != 3):
                import langcodes

                language = langcodes.Language.get(tag)
                is_native = is_mov and language.language in _NATIVE_IN_MOV
                return language.to_alpha3("T" if is_native else "B")
        return self.language


class _InALanguage(Protocol):
    @property
    def language(self) -> str | None: ...


_Track = TypeVar("_Track", bound=_InALanguage)


def base_language(track: _InALanguage) -> str | None:
    """Return a track's language without its region or script."""
    return (language_tag(track.language) or track.language or "").partition("-")[0] or None


def paired(masters: Sequence[_Track], copies: Sequence[_Track]) -> dict[_Track, _Track]:
    """Pair tracks by language where both state one, and otherwise in order."""
    pairs: dict[_Track, _Track] = {}
    for is_strict in (True, False):
        for master in (each for each in masters if each not in pairs):
            for copy in (each for each in copies if each not in pairs.values()):
                names = {base_language(master), base_language(copy)}
                is_unstated = None in names
                is_same = len(names) == 1 and not is_unstated
                is_match = is_same if is_strict else is_unstated
                if is_match:
                    pairs[master] = copy
                    break
    return pairs


def track_differences(master: Track, copy: Track) -> Iterator[Difference]:
    found = field_differences(master, copy, f"{master.kind}_")
    return (attrs.evolve(each, track=master) for each in found)


def other_tracks(_: str, masters: Sequence[Track], copies: Sequence[Track]) -> Iterator[Difference]:
    """Yield the tracks that only one side has, under their kind, and how the others differ."""
    # A muxer may put attachments in another order, or take one for a cover.
    files = {each.data: each for each in copies if each.data}
    pairs = {each: files[each.data] for each in masters if each.data in files}
    for kind in ("video", "audio", "subtitle", "data"):
        pairs |= paired(
            [each for each in masters if each.kind == kind],
            [each for each in copies if each.kind == kind],
        )
    for master in masters:
        if master not in pairs:
            yield Difference(master.kind, master, None, track=master)
        elif not master.data:
            yield from track_differences(master, pairs[master])
    added = (each for each in copies if each not in pairs.values())
    yield from (Difference(each.kind, None, each, track=each) for each in added)
