"""The faults of a plan, in videopython's terms."""

from typing import Any

import attrs


@attrs.frozen
class Fault(Exception):
    code: str
    message: str
    field: str | None = None
    value: Any = None
    limit: Any = None
    detail: Any = None


@attrs.define
class Review:
    """The faults, repairs and warnings of a plan.

    A fault that can be mended is mended on the spot, so one pass finds the later ones too.
    """

    found: list[dict[str, Any]] = attrs.field(factory=list)
    unrepaired: list[dict[str, Any]] = attrs.field(factory=list)
    repairs: list[dict[str, Any]] = attrs.field(factory=list)
    warnings: list[dict[str, str]] = attrs.field(factory=list)
    location: str | None = None
    op: str | None = None

    def at(self, location: str | None, op: str | None = None) -> None:
        self.location, self.op = location, op

    def refuse(self, fault: Fault) -> None:
        self.unrepaired.append(self._note(fault))

    def repair(self, fault: Fault, new: Any) -> None:
        self._note(fault)
        change = {"field": fault.field, "old": fault.value, "new": new, "code": fault.code}
        self.repairs.append({"location": self.location, **change})

    def warn(self, code: str, message: str) -> None:
        if (warning := {"code": code, "message": message}) not in self.warnings:
            self.warnings.append(warning)

    def _note(self, fault: Fault) -> dict[str, Any]:
        self.found.append(attrs.asdict(fault) | {"location": self.location, "op": self.op})
        return self.found[-1]
