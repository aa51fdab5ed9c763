"""What an exact run and an estimate both produce."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_scoring.alignment.path import Positions
from vmaf_host_scoring.engines.engine import Column
from vmaf_host_scoring.media.video import Times
from vmaf_host_scoring.notices import Notice
from vmaf_host_scoring.pipeline.sampling import Sample


@attrs.frozen(kw_only=True)
class Table:
    """One row for each reference frame that was scored; frames count from each file's start."""

    reference: Positions
    distorted: Positions
    times: Times
    held: NDArray[np.bool_]
    """The encode lacks the frame, so the row counts only towards `as_played`."""
    columns: dict[str, Column]

    def own_columns(self) -> dict[str, Column]:
        return {name: column[~self.held] for name, column in self.columns.items()}


@attrs.frozen(kw_only=True)
class Outcome:
    table: Table
    coverage: float
    alignment: dict[str, Any]
    notices: list[Notice]
    aggregates: dict[str, float] = attrs.field(factory=dict)
    sample: Sample | None = None
    as_played: float | None = None
    """Of an estimate, whose rows do not all weigh the same."""
