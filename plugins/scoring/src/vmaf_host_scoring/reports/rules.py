"""Rules such as `worst_second>=70`, and how a report stands against them."""

import operator
import re
from collections.abc import Collection
from typing import Any, Self

import attrs
import numpy as np

from vmaf_host import ToolError, nearest
from vmaf_host_media import moment
from vmaf_host_media.api import Times
from vmaf_host_scoring.metrics.protocol import Column, Scale
from vmaf_host_scoring.reports.report import Report
from vmaf_host_scoring.reports.summary import figures, worst_seconds

_OF_FRAMES = ("min", "max", "p1", "p5", "p95", "p99")
_FIGURES = ("as_played", "mean", "harmonic_mean", "worst_second", *_OF_FRAMES)
_FACTS = ("bitrate_kbps", "coverage")
_TESTS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_TESTS |= {"==": operator.eq}
_SPELLINGS = {"\u2265": ">=", "\u2264": "<=", "=>": ">=", "=<": "<=", "=": "=="}
_RULE = re.compile(r"([\w.+-]+) *([<>=]=?|=[<>]|[\u2264\u2265]) *([-+]?(?:\d*[.,])?\d+)")
_HINT = "Write a name, one of >= <= > < ==, and a plain number: as_played>=93, cambi.max<=5."


@attrs.frozen
class Failure:
    """What is wrong, and from when to when, in seconds."""

    code: str
    message: str
    start: float | None = None
    end: float | None = None
    rule: str | None = None
    region: str | None = None
    """The failure is about this part of the picture, as W:H:X:Y."""

    def as_json(self) -> dict[str, Any]:
        times = {"start": self.start, "end": self.end}
        found = {"code": self.code, "message": self.message}
        if self.rule:
            found["rule"] = self.rule
        if self.region:
            found["region"] = self.region
        return found | {key: value and round(value, 3) for key, value in times.items()}


@attrs.frozen
class Rule:
    """A figure of a column, or a fact such as the bitrate, against a limit."""

    column: str | None
    """The column is None in a rule about the deciding column or about a fact."""
    figure: str
    test: str
    limit: float
    subject: str = attrs.field(eq=False)

    @classmethod
    def parse(cls, text: str, facts: Collection[str] = ()) -> Self:
        """Parse a rule. `facts` names the facts that the caller knows besides a report's."""
        typed = " ".join(text[:200].replace("\u2212", "-").split())
        if not (parts := _RULE.fullmatch(typed)):
            # An unquoted > sends the output to a file, and leaves only the name.
            quote = "" if re.search("[<>=]", typed) else " In a shell, put it in quotes."
            words = " Only check takes rules on words, such as codec==h264."
            more = words if not facts and re.search("= *[a-zA-Z]", typed) else quote
            raise ToolError("invalid_rule", f"{text[:80]!r} is not a rule", _HINT + more)
        subject, test, number = parts.groups()
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", number):
            message = f"In {typed!r} the comma may mark thousands or decimals"
            raise ToolError("invalid_rule", message, "Leave it out, or write a point.")
        subject, known = subject.lower(), (*_FIGURES, *_FACTS, *facts)
        column, _, figure = subject.rpartition(".")
        if figure not in (_FIGURES if column else known):
            is_misspelt = figure.replace("_", "").isalpha() or re.fullmatch(r"p\d+", figure)
            if (column and is_misspelt) or re.match(r"p\d|as_?p|worst|bitrate", subject):
                message = f"{typed!r} names no figure{nearest(figure, known)}"
                raise ToolError("invalid_rule", message, f"There are {', '.join(_FIGURES)}.")
            column, figure = subject, "mean"
        limit = float(number.replace(",", "."))
        return cls(column or None, figure, _SPELLINGS.get(test, test), limit, subject)

    def __str__(self) -> str:
        return f"{self.subject}{self.test}{self.limit:.10g}"

    @property
    def is_of_scores(self) -> bool:
        return self.figure in _FIGURES

    @property
    def is_of_each_moment(self) -> bool:
        """Return whether a video keeps the rule only if each of its parts does."""
        return self.figure in ("min", "max", "worst_second")

    def is_kept_by(self, value: float) -> bool:
        return bool(_TESTS[self.test](value, self.limit))

    def value(
        self, own: Column, watched: Column, times: Times, durations: Times, scale: Scale
    ) -> float | None:
        """Return the rule's figure of some frames' scores, or None if they give none."""
        value = figures(own, watched, times, durations, scale).get(self.figure)
        value = getattr(value, "mean", value) if self.figure == "worst_second" else value
        return value if value is not None and np.isfinite(value) else None

    def failure(self, report: Report) -> Failure | None:
        """Return how a report breaks the rule, or None. What could not be measured breaks it."""
        times, durations = report.rows.time, report.durations()
        span, where = (float(times[0]), float(times[-1] + durations[-1])), ""
        value = self._figure(report) if self.is_of_scores else getattr(report.summary, self.figure)
        if value is None:
            lacks_frames = self.is_of_scores and report.rows.held.any()
            why = ", as the encode lacks frames" if lacks_frames else ""
            return Failure("rule", f"{self.subject} could not be measured{why}.", *span, str(self))
        if self.is_kept_by(value):
            return None
        if self.is_of_scores:
            span = self._worst(report)
            where = f"; it is worst from {moment(span[0])} to {moment(span[1])}"
        # With enough digits to show on which side of the limit it lies.
        shown = (round(value, digits) for digits in range(2 if abs(value) > 2 else 4, 16))
        value = next((each for each in shown if not self.is_kept_by(each)), value)
        message = f"{self.subject} is {value:.15g}, which breaks {self}{where}."
        return Failure("rule", message, *span, str(self))

    def _name(self, report: Report) -> str:
        if not (name := self.column or report.key):
            message = f"No column decides, so {self} must name one"
            raise ToolError("invalid_rule", message, f"Write it as psnr_y.{self}.")
        return name

    def _figure(self, report: Report) -> float | None:
        name = self._name(report)
        scale, shown = report.scales[name], report.on_screen(name)
        own = scale.finite(report.played[name])[~report.rows.held]
        return self.value(own, shown, report.rows.time, report.durations(), scale)

    def _worst(self, report: Report) -> tuple[float, float]:
        """Return the start and end, in seconds, of where a report breaks the rule worst.

        That is the run of frames beyond the limit around the worst one, or else the worst second.
        """
        name = self._name(report)
        scores, scale = report.on_screen(name), report.scales[name]
        rows = np.isfinite(scores) & ~(report.rows.held & (self.figure in _OF_FRAMES))
        scores, times, durations = scores[rows], report.rows.time[rows], report.durations()[rows]
        if self.figure != "worst_second":
            scale = attrs.evolve(scale, higher_is_better=self.test.startswith(">"))
        if self.figure not in _OF_FRAMES:
            ((second, _),) = worst_seconds(scores, times, durations, 1, scale)
            return second.start, second.end
        worst = (scores * scale.sign).argmin()
        good = _TESTS[self.test](scores, self.limit).nonzero()[0]
        first = good[good < worst].max(initial=-1) + 1
        last = good[good > worst].min(initial=len(scores)) - 1
        return float(times[first]), float(times[last] + durations[last])
