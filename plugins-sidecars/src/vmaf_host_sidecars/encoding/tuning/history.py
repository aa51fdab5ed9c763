"""Every probe of one source, kept between calls."""

import hashlib
import json
import math
from contextlib import suppress

import attrs
import cattrs

from vmaf_host import Cache, Context

_MOST_BYTES = 8_000_000


@attrs.frozen(kw_only=True)
class Probe:
    """One measured encode."""

    crf: float
    scores: dict[str, float]
    bitrate_kbps: float
    peak_bps: int
    opening_bytes: int
    """This is the sum of the bytes of each span's first frame."""
    codecs: str
    encode_time_ms: float
    score_time_ms: float


@attrs.frozen(kw_only=True)
class Series:
    """The facts that the probes of one search have in common."""

    key: str
    """The key is a digest of all that could change the probes."""
    encoder: str
    preset: str | None
    frames: str
    """This names a shot's frames. It is empty for the whole source, or for samples of it."""
    pixels: int
    scored_pixels: int

    def distance(self, other: "Series") -> float:
        sizes = (self.pixels / other.pixels, self.scored_pixels / other.scored_pixels)
        of_preset = 0.0 if self.preset == other.preset else 0.3
        return sum(abs(math.log(each)) for each in sizes) + of_preset


class History:
    """The probes of one source, from this call and from earlier ones."""

    def __init__(self, source_key: str, context: Context) -> None:
        self._cache, self._prefix = Cache(context, "probes", _MOST_BYTES), f"{source_key}/"
        self._probes: dict[Series, dict[float, Probe]] = {}
        for entry in filter(None, map(self._cache.get, self._cache.keys_from(self._prefix))):
            with suppress(cattrs.BaseValidationError):  # another release's
                series, probe = cattrs.structure(json.loads(entry), tuple[Series, Probe])
                self.of(series)[probe.crf] = probe

    def of(self, series: Series) -> dict[float, Probe]:
        return self._probes.setdefault(series, {})

    def nearest(self, series: Series) -> Series | None:
        """Return the most alike of the encoder's other series, or None if it has none."""
        others = [
            each
            for each, probes in self._probes.items()
            if probes
            and each != series
            and (each.encoder, each.frames) == (series.encoder, series.frames)
        ]
        return min(others, key=lambda e: (series.distance(e), -len(self.of(e))), default=None)

    def add(self, series: Series, probe: Probe) -> None:
        self.of(series)[probe.crf] = probe
        text = json.dumps([attrs.asdict(series), attrs.asdict(probe)])
        self._cache.put(f"{self._prefix}{series.key}-{probe.crf:g}", text.encode())


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
