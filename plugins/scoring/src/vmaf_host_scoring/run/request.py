"""Everything that can change a score, in one value."""

from typing import Any, Self

import attrs

from vmaf_host_media.api import Source
from vmaf_host_scoring.arguments import (
    ConformOptions,
    EstimateOptions,
    FrameRange,
    MetricOptions,
    PairingOptions,
    TinyOptions,
)


@attrs.frozen(kw_only=True)
class ScoreRequest:
    """One reference or none, its encodes, and how to measure them."""

    reference: Source | None
    encodes: tuple[Source, ...]
    metrics: MetricOptions = attrs.field(factory=MetricOptions)
    tiny: TinyOptions = attrs.field(factory=TinyOptions)
    conform: ConformOptions = attrs.field(factory=ConformOptions)
    frames: FrameRange = attrs.field(factory=FrameRange)
    pairing: PairingOptions = attrs.field(factory=PairingOptions)
    estimate: EstimateOptions = attrs.field(factory=EstimateOptions)
    columns: tuple[str, ...] = ()
    """These columns are wanted too, from whichever metrics have them."""
    pixels_at_once: int = 12 * 1920 * 1080
    """One pass takes encodes of this many pixels in all, as each holds a decoder and pictures."""
    one_size: bool = False
    """Refuse to scale, as `vmaf_score` does."""
    by_tags: bool = False
    """Read an encode only as a player would, and never in a way that its pictures suggest."""

    @classmethod
    def of(cls, reference: Source | None, encodes: list[Source], arguments: object) -> Self:
        """Build a request, giving each group of options its share of a tool's arguments."""
        groups: dict[str, Any] = {}
        for field in attrs.fields(cls):
            if attrs.has(field.type):
                names = (name for name in attrs.fields_dict(field.type) if hasattr(arguments, name))
                groups[field.name] = field.type(**{n: getattr(arguments, n) for n in names})
        reference = None if groups["tiny"].no_reference else reference
        return cls(reference=reference, encodes=tuple(encodes), **groups)

    def by_position(self) -> Self:
        """Return the request as for raw video: frame N against frame N, and nothing is scaled."""
        conform = ConformOptions(deinterlace="off", scale_to="reference")
        pairing = PairingOptions(align="index")
        return attrs.evolve(self, conform=conform, pairing=pairing, one_size=True)
