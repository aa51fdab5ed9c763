"""Checking a delivery from a script."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import attrs
import cattrs

from vmaf_host import Progress, call_tool
from vmaf_host_media import File, dataframe, one_or_more
from vmaf_host_scoring.api import Failure

if TYPE_CHECKING:
    from pandas import DataFrame


@attrs.frozen(kw_only=True)
class CheckedEncode:
    """The verdict on one encode, or on a master that has none."""

    path: str | None
    reference: str | None
    passed: bool
    as_played: float | None
    bitrate_kbps: float | None
    size: str | None
    failures: list[Failure]
    warnings: list[Failure]
    report_id: str | None
    calibrated: dict[str, Any] | None = None
    sound: list[dict[str, Any]] = attrs.Factory(list)
    change: dict[str, float] | None = None

    def __bool__(self) -> bool:
        return self.passed


@attrs.frozen(kw_only=True)
class Verdict:
    """The verdict on a delivery. It is true only if every row passed."""

    passed: bool
    text: str
    rows: list[CheckedEncode]
    warnings: list[Failure]
    specs: list[dict[str, Any]] = attrs.Factory(list)

    def __bool__(self) -> bool:
        return self.passed

    def to_dataframe(self) -> "DataFrame":
        """Return a table with a row for each encode, the failures first."""
        return dataframe(self.rows)


def check(
    encodes: File | Iterable[File] = (),
    *,
    masters: File | Iterable[File] = (),
    pairs_file: File | None = None,
    rules: str | Iterable[str] = (),
    rules_file: File | None = None,
    specs: File | Iterable[File] = (),
    facts_only: bool = False,
    flashing: Literal["bt1702", "wcag", "both"] | None = None,
    baseline: File | None = None,
    save_baseline: File | None = None,
    max_drop: float | None = None,
    max_growth: float | None = None,
    allow: str | Iterable[str] = (),
    forbid: str | Iterable[str] = (),
    options: Mapping[str, Any] | None = None,
    csv: File | None = None,
    junit: File | None = None,
    html: File | None = None,
    markdown: File | None = None,
    overwrite: bool = False,
    cache: bool = True,
    progress: Progress | None = None,
) -> Verdict:
    """Pass or fail files, folders or manifests, as `vmaf-host check` does."""
    arguments = dict(locals())
    del arguments["progress"]
    for name in ("encodes", "masters", "rules", "specs", "allow", "forbid"):
        arguments[name] = one_or_more(arguments[name])
    return cattrs.structure(call_tool("check_delivery", arguments, progress), Verdict)
