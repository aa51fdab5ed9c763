"""A metric, which then works in scores, plots, rankings and CRF searches."""

import numpy as np

from vmaf_host_scoring.api import Format, Frame, Metric, MetricSpec, Scale


class MeanAbsoluteError(Metric):
    """The mean distance of the luma from the reference's, in 8-bit levels."""

    spec = MetricSpec(
        name="mae",
        columns={"mae": Scale("MAE", range=(0, 255), higher_is_better=False, point=0.05)},
    )

    def measure(self, reference: Frame, distorted: Frame, format: Format) -> float:
        error = np.abs(reference.plane(0).astype(np.int32) - distorted.plane(0))
        return float(error.mean()) / (1 << format.geometry.depth - 8)
