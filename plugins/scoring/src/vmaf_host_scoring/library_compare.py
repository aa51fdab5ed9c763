"""Ranking encodes from a script."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import attrs
import cattrs

from vmaf_host import Progress, call_tool
from vmaf_host_media import File, RawSide, dataframe, one_or_more
from vmaf_host_scoring.notices import Notice

if TYPE_CHECKING:
    from pandas import DataFrame


@attrs.frozen(kw_only=True)
class RankedEncode:
    """One encode's place in a comparison. One that could not be scored has only an error."""

    path: str
    rank: int | None = None
    as_played: float | None = None
    mean: float | None = None
    bitrate_kbps: float | None = None
    trusted: bool = False
    coverage: float | None = None
    beaten_by: str | None = None
    group: str | None = None
    means: dict[str, float | None] = attrs.Factory(dict)
    warnings: list[Notice] = attrs.Factory(list)
    conversions: list[str] = attrs.Factory(list)
    estimate: dict[str, Any] | None = None
    calibrated: dict[str, Any] | None = None
    report_id: str | None = None
    error: str | None = None
    code: str | None = None
    hint: str | None = None


@attrs.frozen(kw_only=True)
class Ranking:
    """Several encodes of one reference, the best first."""

    text: str
    encodes: list[RankedEncode]
    metric: str | None = None
    bd_rate: list[dict[str, Any]]
    why_worse: dict[str, Any] | None = None

    def to_dataframe(self) -> "DataFrame":
        """Return a table with a row for each encode."""
        return dataframe(self.encodes)


def compare(
    reference: File,
    encodes: File | Iterable[File] = (),
    *,
    groups: Mapping[str, Iterable[File]] | None = None,
    metric: str | None = None,
    model: File | None = None,
    feature: str | Iterable[str] = (),
    tolerance: float | None = None,
    start: float | None = None,
    end: float | None = None,
    crop: str | None = None,
    reference_crop: str | None = None,
    scale_to: str | None = None,
    reference_raw: RawSide | None = None,
    explain: bool = True,
    report: File | None = None,
    overwrite: bool = False,
    cache: bool = True,
    progress: Progress | None = None,
    **options: Any,
) -> Ranking:
    """Rank encodes by quality, with BD-rates between groups, as the tool compare_encodes does.

    The options are that tool's other arguments, such as `backend` and `reference_range`.
    """
    arguments = dict(locals())
    del arguments["progress"], arguments["options"]
    arguments |= {
        "encodes": one_or_more(encodes),
        "feature": one_or_more(feature),
        "groups": {name: one_or_more(paths) for name, paths in (groups or {}).items()},
        "reference_raw": reference_raw and attrs.asdict(reference_raw),
    }
    return cattrs.structure(call_tool("compare_encodes", arguments | options, progress), Ranking)
