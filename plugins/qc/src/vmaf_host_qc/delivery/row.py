"""The verdict on one encode."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import attrs

from vmaf_host import ToolError
from vmaf_host_qc.arguments import CheckDelivery
from vmaf_host_qc.traces import SoundTrace
from vmaf_host_scoring.api import Failure


@attrs.frozen(kw_only=True)
class Figures:
    """The figures of a row that a baseline keeps. One that has no trusted score has none of it."""

    bytes: int
    seconds: float
    metric: str | None = None
    """The metric is the deciding column, with the model if it has one."""
    sign: int = 1
    """A score times the sign is higher where it is better."""
    point: float = 1.0
    """A change of this size matters as much as one point of VMAF."""
    worst_second: float | None = None
    stretches: list[float | None] = attrs.Factory(list)
    """The video is cut into stretches of equal length, and each has its score here."""


@attrs.frozen(kw_only=True)
class Evidence:
    """What a page shows of some failures: the sound's level, or else their worst frame."""

    failures: list[Failure]
    trace: SoundTrace | None = None
    time: float = 0
    panels: dict[str, str] = attrs.Factory(dict)
    """The cache holds each picture of the frame under its name here."""


@attrs.define(kw_only=True)
class Row:
    """The verdict on one encode, or on a master or a rendition that has no encode."""

    reference: str | None
    path: str | None
    failures: list[Failure] = attrs.field(factory=list)
    warnings: list[Failure] = attrs.field(factory=list)
    as_played: float | None = None
    calibrated: dict[str, Any] | None = None
    """An HDR encode has the figure of a metric that is calibrated for it."""
    report_id: str | None = None
    size: tuple[int, int] | None = None
    bitrate_kbps: float | None = None
    sound: list[dict[str, Any]] = attrs.field(factory=list)
    evidence: list[Evidence] = attrs.field(factory=list)
    clauses: dict[str, dict[str, str]] = attrs.field(factory=dict)
    """Each specification has the verdict of each clause that was tried on this row."""
    figures: Figures | None = None
    change: dict[str, float] | None = None
    """This says how far the row's score and size are from its baseline's."""
    cached: bool = False

    @classmethod
    def failed(cls, master: Path | None, encode: Path | None, failure: Failure) -> Self:
        reference, path = (str(each) if each else None for each in (master, encode))
        return cls(reference=reference, path=path, failures=[failure])

    @classmethod
    def of_error(cls, master: Path | None, encode: Path | None, error: Exception) -> Self:
        if not isinstance(error, ToolError):
            code = "not_found" if isinstance(error, FileNotFoundError) else "io_error"
            error = ToolError(code, str(error) or "The video cannot be read", "Check the file.")
        said = error.for_arguments(CheckDelivery).as_json()
        return cls.failed(master, encode, Failure(said["code"], f"{said['error']}. {said['hint']}"))

    @property
    def passed(self) -> bool:
        return not self.failures

    def reworded(self, rewrite: Callable[[str], str]) -> Self:
        """Return the row with each of its findings' messages rewritten."""

        def own(findings: list[Failure]) -> list[Failure]:
            return [attrs.evolve(each, message=rewrite(each.message)) for each in findings]

        evidence = [attrs.evolve(each, failures=own(each.failures)) for each in self.evidence]
        return attrs.evolve(
            self, failures=own(self.failures), warnings=own(self.warnings), evidence=evidence
        )

    def as_json(self) -> dict[str, Any]:
        optional = {"calibrated": self.calibrated, "sound": self.sound, "change": self.change}
        return {
            "reference": self.reference,
            "path": self.path,
            "passed": self.passed,
            "as_played": self.as_played,
            "failures": [each.as_json() for each in self.failures],
            "warnings": [
                {k: v for k, v in each.as_json().items() if v is not None} for each in self.warnings
            ],
            "report_id": self.report_id,
            "size": self.size and f"{self.size[0]}x{self.size[1]}",
            "bitrate_kbps": self.bitrate_kbps,
        } | {key: value for key, value in optional.items() if value}
