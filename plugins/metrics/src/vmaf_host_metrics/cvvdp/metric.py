"""ColorVideoVDP, as a metric."""

import attrs

from vmaf_host import ToolError, nearest
from vmaf_host_media.api import Geometry
from vmaf_host_metrics.cvvdp import vision
from vmaf_host_metrics.cvvdp.displays import DISPLAYS, shown_on
from vmaf_host_metrics.cvvdp.kernel import CvvdpKernel
from vmaf_host_metrics.cvvdp.run import CvvdpRun
from vmaf_host_metrics.library import fastest_library, source_digest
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
_HDR_DISPLAYS = {"pq": "standard_hdr_pq", "hlg": "standard_hdr_hlg"}
_SDR_DISPLAY = "standard_4k"
_DEVICES = "cpu", "cuda", "mps"
_SCALE = Scale("ColorVideoVDP", (0, 10), True, "JOD", point=0.05, norm=vision.NORM)
_SPEC = MetricSpec(
    name=_NAME,
    columns={_NAME: _SCALE},
    options=("display", "device"),
    least_size=(16, 16),
    heavy=True,
    suits_hdr=True,
)


@attrs.frozen
class Cvvdp(Metric):
    """A model of human vision, for a stated display, in SDR and HDR."""

    spec: MetricSpec = _SPEC
    display: str | None = None
    cpumask: int = 0
    notes: tuple[str, ...] = ()

    def select(self, feature: Feature | None, selection: Selection) -> Metric | None:
        if not feature:
            return None
        display, device = feature.options.get("display"), feature.options.get("device", "cpu")
        if display is not None and display not in DISPLAYS:
            message = f"cvvdp knows no display {display[:60]!r}{nearest(display, DISPLAYS)}"
            raise ToolError("invalid_feature", message, f"It knows {', '.join(DISPLAYS)}.")
        if device not in _DEVICES:
            message = f"cvvdp knows no device {device[:40]!r}"
            raise ToolError("invalid_feature", message, "Give cvvdp=device=cpu, or no such option.")
        fastest_library(cpumask := selection.options.cpumask or 0)
        notes = () if device == "cpu" else (f"cvvdp ran on the CPU; it has no code for {device}",)
        identity = repr([source_digest(), display, device])
        return Cvvdp(attrs.evolve(_SPEC, identity=identity), display, cpumask, notes)

    def fit(self, format: Format, encoded: Geometry) -> Metric:
        super().fit(format, encoded)
        name = self.display or _HDR_DISPLAYS.get(str(format.transfer), _SDR_DISPLAY)
        display, lag = DISPLAYS[name], vision.lag_at(float(format.rate))
        spec = attrs.evolve(
            self.spec,
            columns={_NAME: attrs.evolve(_SCALE, lag=lag)},
            identity=f"{self.spec.identity} {hash(format.lights())}",
            neighbours=(2 * lag, 0),
        )
        how = "chosen by the transfer; cvvdp=display=NAME changes it"
        viewing = (
            f"cvvdp modelled the display {name} (peak {display.peak:g} cd/m2, "
            f"{display.ambient_lux:g} lux around it, {format.geometry.size} shown unscaled at "
            f"{display.pixels_a_degree:.0f} pixels a degree), {'as asked' if self.display else how}"
        )
        ways = dict.fromkeys(str(shown_on(display, each)) for each in format.lights())
        subject = "the reference" if len(ways) > 1 else "both"
        reading = f"cvvdp read {subject} as {' and the encode as '.join(ways)}"
        return Cvvdp(spec, name, self.cpumask, (viewing, reading, *self.notes))

    def start(self, format: Format, encodes: int, threads: int) -> Run:
        kernel = CvvdpKernel(fastest_library(self.cpumask), DISPLAYS[str(self.display)], format)
        return SeparateRuns(lambda own: CvvdpRun(kernel, format, own), encodes, threads)

    def provenance(self) -> Provenance:
        return Provenance(engine=_NAME, version=vision.VERSION, notes=self.notes)
