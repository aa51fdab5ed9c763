"""The verdict on one encode."""

from pathlib import Path
from typing import Any, Self

import attrs

from vmaf_host import ToolError
from vmaf_host_qc.arguments import CheckDelivery
from vmaf_host_scoring.api import Failure


@attrs.define(kw_only=True)
class Row:
    """The verdict on one encode, or on a master or a rendition that has no encode."""

    reference: str | None
    path: str | None
    failures: list[Failure] = attrs.field(factory=list)
    warnings: list[Failure] = attrs.field(factory=list)
    as_played: float | None = None
    report_id: str | None = None
    size: tuple[int, int] | None = None
    bitrate_kbps: float | None = None
    sound: list[dict[str, Any]] = attrs.field(factory=list)
    pictures: list[str | None] = attrs.field(factory=list)
    """Each failure has the name under which the cache holds a picture of its worst moment."""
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

    def as_json(self) -> dict[str, Any]:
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
        } | ({"sound": self.sound} if self.sound else {})
