"""Pictures that a variable-rate reference holds on screen."""

import math

import attrs
import numpy as np

from vmaf_host_media.api import durations_of, least_hold
from vmaf_host_scoring.run.batch import Batch
from vmaf_host_scoring.run.chunks import Chunk
from vmaf_host_scoring.run.comparison import Result

_AT_ONCE = 500


def with_stills(result: Result, batch: Batch) -> Result:
    """Score them again as stills: libvmaf sees motion there, which would mask their damage."""
    comparison, rows = result.comparison, result.rows
    if batch.step > 1 or not batch.plan.column:
        return result
    durations = durations_of(rows.time, rows.reference, comparison.pair.reference.frame_seconds)
    held = np.flatnonzero(durations > least_hold(durations))
    stills: dict[str, dict[int, float]] = {}
    copies, before = batch.remembered, batch.before
    for start in range(0, len(held), _AT_ONCE):
        part = held[start : start + _AT_ONCE]
        frames, partners = (
            np.repeat(each[part], copies).tolist() for each in (rows.reference, rows.distorted)
        )
        lead = [(frames[0], partners[0])] * before
        chunk = Chunk("held", frames[before:], partners[before:], lead, step=copies)
        for scored in batch.reader.score({comparison: chunk}, batch.plan.threads).values():
            for name, column in scored.table.columns.items():
                scores = zip(part.tolist(), column[::copies].tolist(), strict=True)
                stills.setdefault(name, {}).update(e for e in scores if math.isfinite(e[1]))
    return attrs.evolve(result, stills=stills)
