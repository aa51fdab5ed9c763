"""Everything that can change a score, in one value."""

from pathlib import Path
from typing import Any, TypeVar

import attrs
import cattrs

from vmaf_host_scoring.arguments import (
    EstimateOptions,
    FrameRange,
    MetricOptions,
    PairingOptions,
    TinyOptions,
)
from vmaf_host_scoring.pipeline.pair import PairRequest

_Group = TypeVar("_Group", bound=attrs.AttrsInstance)
_converter = cattrs.Converter()
_converter.register_unstructure_hook(Path, str)


@attrs.frozen(kw_only=True)
class ScoreRequest:
    pair: PairRequest
    metrics: MetricOptions = attrs.field(factory=MetricOptions)
    frames: FrameRange = attrs.field(factory=FrameRange)
    pairing: PairingOptions = attrs.field(factory=PairingOptions)
    estimate: EstimateOptions = attrs.field(factory=EstimateOptions)
    tiny: TinyOptions = attrs.field(factory=TinyOptions)
    one_size: bool = False
    """Refuse to scale, as `vmaf_score` does."""

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.pair.reference.paths + self.pair.distorted.paths


def group_of(arguments: object, group: type[_Group]) -> _Group:
    """Those of a tool's arguments that belong to one group."""
    names = (field.name for field in attrs.fields(group))
    return group(**{name: getattr(arguments, name) for name in names if hasattr(arguments, name)})


def to_json(value: object) -> dict[str, Any]:
    plain: dict[str, Any] = _converter.unstructure(value)
    return plain


def pair_from_json(plain: dict[str, Any]) -> PairRequest:
    return _converter.structure(plain, PairRequest)
