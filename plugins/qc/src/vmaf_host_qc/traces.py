"""The level of the sound around a fault, which a page shows in place of a frame."""

import attrs

Levels = tuple[float | None, ...]


@attrs.frozen(kw_only=True)
class SoundTrace:
    """Levels in dBFS at even steps from `start` to `end`. None is where there is no sound."""

    subject: str
    """The subject says which track, channel and band the levels are of."""
    start: float
    end: float
    master: Levels | None
    encode: Levels | None
