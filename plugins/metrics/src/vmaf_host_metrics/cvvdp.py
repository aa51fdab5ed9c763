"""ColorVideoVDP, as a metric. Its makers' package does the work, in cvvdp_run.py."""

import math
from importlib import metadata
from importlib.util import find_spec
from typing import Any

import attrs

from vmaf_host import Check, ToolError, nearest
from vmaf_host_media.api import Geometry
from vmaf_host_scoring.api import (
    Feature,
    Format,
    Metric,
    MetricSpec,
    Provenance,
    Run,
    Scale,
    Selection,
    SeparateRuns,
)

_NAME = "cvvdp"
_INSTALL = 'Run in the clone: pip install ".[cvvdp]". That brings PyTorch.'
_DISPLAYS = {"pq": "standard_hdr_pq", "hlg": "standard_hdr_hlg"}
_SDR_DISPLAY = "standard_4k"
_SPEC = MetricSpec(
    name=_NAME,
    columns={_NAME: Scale("ColorVideoVDP", (0, 10), True, "JOD", point=0.05)},
    options=("display", "device"),
    least_size=(16, 16),
    exclusive=True,
    heavy=True,
    suits_hdr=True,
    installed=find_spec("pycvvdp") is not None,
)
_FILTER_SECONDS = 0.25


@attrs.frozen
class Cvvdp(Metric):
    """A model of human vision, for a stated display, in SDR and HDR."""

    spec: MetricSpec = _SPEC
    display: str | None = None
    device: str = "cpu"
    notes: tuple[str, ...] = ()

    def select(self, feature: Feature | None, selection: Selection) -> Metric | None:
        if not feature:
            return None
        known = _package().displays()
        display = feature.options.get("display")
        if display is not None and display not in known:
            message = f"cvvdp knows no display {display[:60]!r}{nearest(display, known)}"
            raise ToolError("invalid_feature", message, f"It knows {', '.join(known)}.")
        device = feature.options.get("device", "cpu")
        _package().check_device(device)
        identity = repr([_version(), _package().settings(), display, device])
        return Cvvdp(attrs.evolve(_SPEC, identity=identity), display, device)

    def fit(self, format: Format, encoded: Geometry) -> Metric:
        super().fit(format, encoded)
        display = self.display or _DISPLAYS.get(str(format.transfer), _SDR_DISPLAY)
        viewing = _package().ViewingConditions(display, self.device, format)
        how = (
            "as asked" if self.display else "chosen by the transfer; cvvdp=display=NAME changes it"
        )
        # Its temporal filters look back, and are centred on the middle one of these frames.
        lag = math.ceil(_FILTER_SECONDS * format.rate / 2)
        spec = attrs.evolve(
            self.spec,
            columns={_NAME: attrs.evolve(_SPEC.columns[_NAME], norm=viewing.norm, lag=lag)},
            identity=f"{self.spec.identity} {hash(format.lights())}",
            neighbours=(2 * lag, 0),
        )
        notes = f"cvvdp modelled the display {display} ({viewing}), {how}", viewing.reading
        return Cvvdp(spec, display, self.device, notes)

    def start(self, format: Format, encodes: int, threads: int) -> Run:
        viewing = _package().ViewingConditions(self.display, self.device, format)
        return SeparateRuns(lambda _: _package().CvvdpRun(viewing, threads), encodes, threads)

    def provenance(self) -> Provenance:
        return Provenance(engine=_NAME, version=_version(), backend=self.device, notes=self.notes)


def _package() -> Any:
    try:
        from vmaf_host_metrics import cvvdp_run
    except (ImportError, OSError, RuntimeError) as error:
        message = f"cvvdp needs its makers' package, which does not load: {error}"
        raise ToolError("engine_missing", message, _INSTALL) from None
    return cvvdp_run


def _version() -> str:
    try:
        return metadata.version(_NAME)
    except metadata.PackageNotFoundError:
        return f"not installed, and needed only for this metric. {_INSTALL}"


def health_check() -> Check:
    return Check(_NAME, "ok", _version())
