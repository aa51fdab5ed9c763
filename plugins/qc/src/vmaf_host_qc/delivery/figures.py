"""Reducing a row to the few figures that a baseline keeps."""

import math

import numpy as np

from vmaf_host_media.api import Source
from vmaf_host_qc.delivery.examine import Findings
from vmaf_host_qc.delivery.row import Figures
from vmaf_host_qc.faults import whole_of
from vmaf_host_scoring.api import Report

_MOST_STRETCHES = 60


def figures_of(source: Source, findings: Findings, report: Report | None) -> Figures:
    """Return an encode's figures. `report` is None unless it has a score that can be trusted."""
    size = sum(each.stat().st_size for each in source.files())
    if not (report and report.key):
        return Figures(bytes=size, seconds=findings.facts.span[1])
    seconds, scale, worst = whole_of(report)[1], report.scale, report.summary.worst_second
    count = max(1, min(_MOST_STRETCHES, math.floor(seconds + 0.5)))
    places = (report.rows.time / seconds * count + 1e-6).astype(int)
    scores, weights = report.on_screen(), report.durations()
    digits = 2 - math.floor(math.log10(scale.point))
    stretches = [
        round(scale.mean(scores[own], weights[own]), digits) if own.any() else None
        for own in ((places == number) & np.isfinite(scores) for number in range(count))
    ]
    return Figures(
        bytes=size,
        seconds=round(seconds, 3),
        metric=f"{report.key} ({report.model})" if scale.is_vmaf else report.key,
        sign=scale.sign,
        point=scale.point,
        worst_second=round(worst.mean, digits) if worst else None,
        stretches=stretches,
    )
