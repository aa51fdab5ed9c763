"""Rules about facts, such as `codec==h264|hevc` and `gop_seconds<=2`."""

import difflib
import operator
import re
from collections.abc import Mapping
from contextlib import suppress

import attrs
import av

from vmaf_host import ToolError, nearest
from vmaf_host_media import moment
from vmaf_host_media.api import language_tag
from vmaf_host_qc.facts.names import (
    COUNTS,
    FACTS,
    NUMBERS,
    OF_EACH_TRACK,
    Value,
    choices,
    meanings,
    plain,
)
from vmaf_host_qc.facts.values import Facts
from vmaf_host_scoring.api import Failure, Rule

_RULE = re.compile(
    r"([\w.+-]+) *(!=|\u2260|[<>=]=?(?![<>])|=[<>]|[\u2264\u2265]| not in\b| in\b) *(.+)", re.I
)
_IS_ANY = {"==": "==", "=": "==", "in": "==", "!=": "!=", "\u2260": "!=", "not in": "!="}
_BOUNDS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+")
_QUOTES = "\"' \u2018\u2019\u201c\u201d"
_SAME_RATE = 0.006
"""29.97 and 23.98 are how people write 29.970 and 23.976."""


@attrs.frozen
class FactRule:
    """A fact against a limit, or against the values that it must or must not have."""

    figure: str
    test: str
    values: tuple[float | str, ...]

    def __str__(self) -> str:
        return f"{self.figure}{self.test}{'|'.join(map(_in_words, self.values))}"

    @property
    def is_of_tracks(self) -> bool:
        return self.figure in OF_EACH_TRACK

    def is_kept_by(self, facts: Mapping[str, Value]) -> bool:
        value, limit = facts[self.figure], self.values[0]
        if self.test not in _BOUNDS:
            if value is None and self.figure in NUMBERS and "none" not in self.values:
                return False
            return any(self._is(value, each) for each in self.values) == (self.test == "==")
        value = 1.05 if value == "1b" else value  # H.264's level between 1 and 1.1
        if not (isinstance(value, int | float) and isinstance(limit, float)):
            return False
        if self.figure == "audio_offset_ms" and self.test[0] == "<" and limit >= 0:
            value = abs(value)
        return bool(_BOUNDS[self.test](value, limit))

    def failure(self, facts: Facts) -> Failure | None:
        """Return how an encode, or the first of its audio tracks, breaks the rule, or None."""
        for whose, own in facts.subjects(self.is_of_tracks):
            if not self.is_kept_by(own):
                span = facts.places.get(self.figure, facts.span)
                return Failure("rule", self.breach(facts, whose, own), *span, str(self))
        return None

    def breach(self, facts: Facts, whose: str, own: Mapping[str, Value]) -> str:
        """Say how one of an encode's subjects breaks the rule."""
        if (value := own[self.figure]) is None and self.figure in NUMBERS:
            why = ", as it has no sound" if self.is_of_tracks and not facts.tracks else ""
            if facts.tracks and self.figure in ("loudness", "loudness_range", "true_peak"):
                why = ", as the track is silent, very short or undecodable"
            return f"{self.figure}{whose} could not be measured{why}."
        where = ""
        if span := facts.places.get(self.figure):
            where = f", from {moment(span[0])} to {moment(span[1])}"
        return f"{self.figure}{whose} is {_in_words(value)}{where}, which breaks {self}."

    def _is(self, value: Value, wanted: float | str) -> bool:
        if self.figure == "audio_language":
            tag = language_tag(str(wanted)) or wanted
            return wanted == "none" if value is None else tag in (value, str(value).split("-")[0])
        if isinstance(wanted, str):
            return plain(value) in meanings(self.figure, wanted)
        slack = _SAME_RATE if self.figure == "fps" else 0
        return isinstance(value, int | float) and abs(value - wanted) <= slack


def parse_rule(text: str) -> FactRule | Rule:
    """Parse a rule about a fact or about a score."""
    typed = " ".join(text[:400].replace("\u2212", "-").split())
    if not (parts := _RULE.fullmatch(typed)):
        return Rule.parse(text, FACTS)
    name, test, rest = parts[1].lower(), parts[2].strip().lower(), parts[3]
    if name not in FACTS:
        is_misspelt = difflib.get_close_matches(name, FACTS, cutoff=0.85)
        if is_misspelt or (test in _IS_ANY and "." not in name and re.search(r"[^\d.,+-]", rest)):
            message = f"{typed[:80]!r} names no fact{nearest(name, FACTS)}"
            raise ToolError(
                "invalid_rule", message, "probe_media shows the facts, in presentation."
            )
        return Rule.parse(text, FACTS)
    if test in _IS_ANY:
        return FactRule(name, _IS_ANY[test], tuple(_value(name, e) for e in _items(name, rest)))
    if name not in NUMBERS:
        hint = f"List the values that may be, as in {name}==a|b, or use !=."
        raise ToolError("invalid_rule", f"{name} is a word, which has no order", hint)
    bound = Rule.parse(typed, FACTS)
    return FactRule(name, bound.test, (bound.limit,))


def _items(name: str, text: str) -> list[str]:
    if name in NUMBERS and name not in COUNTS and _DECIMAL_COMMA.fullmatch(text):
        return [text]
    if text[0] + text[-1] in ("[]", "()", "{}"):
        text = text[1:-1]
    return [each.strip(_QUOTES) for each in re.split(r"[|,;]| or ", text, flags=re.I)]


def _value(name: str, word: str) -> float | str:
    if not plain(word):
        raise ToolError("invalid_rule", f"The list of {name} has a gap", f"Write {name}==a|b.")
    is_named_level = name == "level" and re.search("[a-z]", word, re.I)
    if name == "fps" and (ratio := re.fullmatch(r"(\d+)/([1-9]\d*)", word)):
        return round(int(ratio[1]) / int(ratio[2]), 3)
    if name == "audio_layout" and not _is_layout(word):
        hint = "Use FFmpeg's name, such as mono, stereo or 5.1."
        raise ToolError("invalid_rule", f"audio_layout is never {word[:40]!r}", hint)
    if name in NUMBERS and not is_named_level and word.lower() != "none":
        return Rule.parse(f"{name}=={word}", FACTS).limit
    if (known := choices(name)) and not set(meanings(name, word)) <= set(known):
        message = f"{name} is never {word[:40]!r}{nearest(plain(word), known)}"
        hint = f"It is one of {', '.join(known)}." if len(known) < 9 else "Use FFmpeg's name."
        raise ToolError("invalid_rule", message, hint)
    return word.lower()


def _is_layout(word: str) -> bool:
    with suppress(ValueError):
        return word.lower() == "none" or bool(av.AudioLayout(word.lower()))
    return False


def _in_words(value: Value) -> str:
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    return value if isinstance(value, str) else f"{value:.10g}"
