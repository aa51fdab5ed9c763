"""The metric that takes the place of the scoring pack's XPSNR wherever our kernel covers it."""

import attrs

from vmaf_host import ToolError
from vmaf_host_kernels import xpsnr
from vmaf_host_kernels.check import xpsnr_disagreement
from vmaf_host_kernels.engine import source_digest
from vmaf_host_kernels.library import libraries
from vmaf_host_media.api import Geometry
from vmaf_host_scoring.api import Column, Format, Metric, Provenance, Run


class NativeXpsnr(Metric):
    """XPSNR by our kernel. For a pair that it cannot score, `fit` gives FFmpeg's filter back."""

    def __init__(self, filter: Metric, cpumask: int) -> None:
        self._filter, self._cpumask = filter, cpumask
        self.spec = attrs.evolve(filter.spec, identity=f"{filter.spec.identity} {source_digest()}")

    def fit(self, format: Format, encoded: Geometry) -> Metric:
        filter = self._filter.fit(format, encoded)
        try:
            library = libraries(cpumask=self._cpumask)[0]
        except ToolError:  # the reply then names FFmpeg as the engine, and doctor says why
            return filter
        is_sound = xpsnr.covers(format.geometry) and not xpsnr_disagreement(library, filter)
        return self if is_sound else filter

    def start(self, format: Format, encodes: int, threads: int) -> Run:
        return xpsnr.XpsnrRun(libraries(cpumask=self._cpumask)[0], format, encodes, threads)

    def aggregate(self, columns: dict[str, Column]) -> dict[str, float]:
        return self._filter.aggregate(columns)

    def provenance(self) -> Provenance:
        return attrs.evolve(self._filter.provenance(), engine="native")
