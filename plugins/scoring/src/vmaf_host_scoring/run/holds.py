"""What a viewer sees that the pairs' scores leave out: held pictures, and strange ones between."""

import math
from collections.abc import Iterator

import attrs
import numpy as np

from vmaf_host_media.api import durations_of, last_hold, least_hold
from vmaf_host_scoring.alignment.sequence import Positions
from vmaf_host_scoring.run.batch import Batch
from vmaf_host_scoring.run.chunks import Chunk
from vmaf_host_scoring.run.comparison import Result

_AT_ONCE = 500


def as_watched(result: Result, batch: Batch) -> Result:
    """Give the result its `stills` and its `overtime`, which only `as_played` counts."""
    comparison, rows = result.comparison, result.rows
    if batch.step > 1 or not batch.plan.column:
        return result
    reference = comparison.pair.reference
    durations = durations_of(rows.time, rows.reference, reference.frame_seconds)
    least, overtime = least_hold(durations), dict[int, float]()
    hold = last_hold(reference.video) if len(durations) > 1 else None
    if hold and hold > least and rows.reference[-1] == len(reference.times()) - 1:
        overtime[len(durations) - 1] = hold - durations[-1]
        durations[-1] = hold
    # libvmaf sees motion in a picture that is held, which would mask its damage.
    held = np.flatnonzero(durations > least)
    stills: dict[str, dict[int, float]] = {}
    for name, place, score in _as_stills(result, batch, rows.reference[held], rows.distorted[held]):
        stills.setdefault(name, {})[int(held[place])] = score
    if (inserted := result.inserted) is not None:
        inside = np.isin(inserted.reference, rows.reference)
        frames, partners, seconds, stays = (e[inside] for e in attrs.astuple(inserted))
        at = np.searchsorted(rows.reference, frames).tolist()
        own = {name: dict(scores) for name, scores in stills.items()}
        for name, place, score in _as_stills(result, batch, frames, partners):
            row, shown = at[place], stills.setdefault(name, {})
            usual = own.get(name, {}).get(row, float(result.columns[name][row]))
            if math.isfinite(usual):
                shown[row] = shown.get(row, usual) + (score - usual) * seconds[place] / stays[place]
            overtime[row] = max(0.0, float(stays[place] - durations[row])) or overtime.get(row, 0)
    return attrs.evolve(result, stills=stills, overtime={n: s for n, s in overtime.items() if s})


def _as_stills(
    result: Result, batch: Batch, references: Positions, partners: Positions
) -> Iterator[tuple[str, int, float]]:
    """Score pairs without motion. Yield each column's name, the pair's place and its score."""
    copies, before = batch.remembered, batch.before
    for start in range(0, len(references), _AT_ONCE):
        frames, shown = (
            np.repeat(each[start : start + _AT_ONCE], copies).tolist()
            for each in (references, partners)
        )
        lead = [(frames[0], shown[0])] * before
        chunk = Chunk("held", frames[before:], shown[before:], lead, step=copies)
        for scored in batch.reader.score({result.comparison: chunk}, batch.plan.threads).values():
            for name, column in scored.table.columns.items():
                scores = enumerate(column[::copies].tolist(), start)
                yield from ((name, place, score) for place, score in scores if math.isfinite(score))
