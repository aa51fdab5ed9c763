"""One encode against the reference, from its opening to its result."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host import ToolError
from vmaf_host_media.api import ASSUMED_RATE, Box, Geometry, SeekFailed, Source, Times, Vectors
from vmaf_host_scoring.alignment.inserted import InsertedFrames
from vmaf_host_scoring.alignment.pairing import Pairing
from vmaf_host_scoring.alignment.sequence import Positions
from vmaf_host_scoring.alignment.stalls import Stall
from vmaf_host_scoring.conform.lights import lights_of, stored_lights_of
from vmaf_host_scoring.conform.pair import Pair
from vmaf_host_scoring.metrics.protocol import Columns, Format, Metric
from vmaf_host_scoring.run.chunks import Checkpoints, Chunk, ChunkResult, Stage
from vmaf_host_scoring.run.enhancement import twin_metric
from vmaf_host_scoring.run.evidence import Evidence
from vmaf_host_scoring.run.plan import ScorePlan
from vmaf_host_scoring.run.sampling import Sample
from vmaf_host_scoring.run.window import FrameWindow, choose_window

ENCODE_FAULTS = ToolError, OSError, SeekFailed
"""These errors fail one encode and leave the others to go on."""


def formats_of(pair: Pair) -> tuple[Format, Geometry]:
    """Return what a metric is fitted to: the frames that it is fed, and the encode as stored."""
    infos = pair.reference.video.info, pair.distorted.video.info
    format = Format(
        pair.geometry,
        pair.reference.rate or ASSUMED_RATE,
        pair.colours[0].matrix,
        pair.colours[0].full_range,
        infos[0].dynamic_range or infos[1].dynamic_range,
        any(each.luma_only for each in infos),
        sides=lights_of(pair),
        stored=stored_lights_of(pair),
    )
    width, height = pair.framing.distorted.size
    return format, attrs.evolve(infos[1].geometry, width=width, height=height)


class Comparison:
    """A pair that is known to be able to run, and what has been done for it."""

    def __init__(
        self, plan: ScorePlan, source: Source, pair: Pair, checkpoints: Checkpoints
    ) -> None:
        self.plan, self.source, self.pair, self.checkpoints = plan, source, pair, checkpoints
        self.error: Exception | None = None
        self.not_sampled: str | None = None
        """Every frame is scored for this reason, in spite of a tolerance."""
        self.resumed_frames = 0
        self.scored: dict[str, ChunkResult] = {}
        infos = pair.reference.video.info, pair.distorted.video.info
        if plan.request.one_size and len({each.geometry.size for each in infos}) > 1:
            raise ToolError(
                "geometry_mismatch",
                f"The reference is {infos[0].geometry.size} and the distorted video is "
                f"{infos[1].geometry.size}",
                "vmaf_score_encoded scales one to the other.",
            )
        self.format, self.encoded = formats_of(pair)
        self.metrics = [each.fit(self.format, self.encoded) for each in plan.metrics]
        self.window: FrameWindow = choose_window(pair, plan.request.frames, plan.request.pairing)

    @cached_property
    def twin_metric(self) -> Metric | None:
        """Return the metric that tells VMAF from VMAF NEG on a sample, if one is wanted."""
        return twin_metric(self.plan, self.format)

    def metrics_for(self, stage: Stage) -> Sequence[Metric]:
        """Return a stage's metrics. Frames that the encode lacks need only those of `as_played`."""
        if stage != "held":
            return self.metrics
        wanted = {str(self.plan.column)}
        for metric in self.metrics:
            if wanted & metric.spec.columns.keys():
                wanted.update(metric.spec.inputs)
        return list(filter(None, (each.only(wanted) for each in self.metrics)))

    @contextmanager
    def failing(self) -> Iterator[None]:
        try:
            yield
        except ENCODE_FAULTS as error:
            self.error = self.error or error

    def can_seek(self) -> bool:
        return all(side.can_seek() for side in self.pair.sides.values())

    def save(self, name: str, arrays: dict[str, Any]) -> None:
        # A resumed run would not meet the damage again, and so would not warn of it.
        if not any(side.video.faults or side.changes_midway for side in self.pair.sides.values()):
            self.checkpoints.save(name, arrays)


Round = dict[Comparison, Chunk]
"""A round has chunks of one stage that read the same part of the reference."""


@attrs.frozen
class Rows:
    """One row for each reference frame that was scored; frames count from each file's start."""

    reference: Positions
    distorted: Positions
    time: Times
    held: NDArray[np.bool_]
    """A row is held if the encode lacks its frame, and then counts only towards `as_played`."""

    def part(self, rows: slice | NDArray[np.bool_]) -> "Rows":
        return Rows(self.reference[rows], self.distorted[rows], self.time[rows], self.held[rows])


@attrs.frozen(kw_only=True)
class Sampling:
    """How an estimate was drawn."""

    sample: Sample
    as_played: float
    offset: int
    """The pictures at the start showed this offset, in frames."""
    counts: tuple[int, int]


@attrs.frozen(kw_only=True)
class Result:
    """One encode's scores, and the evidence for its warnings."""

    comparison: Comparison
    rows: Rows
    columns: Columns
    stills: dict[str, dict[int, float]] = attrs.field(factory=dict)
    overtime: dict[int, float] = attrs.field(factory=dict)
    aggregates: dict[str, float] = attrs.field(factory=dict)
    evidence: Evidence
    distances: tuple[Positions, Vectors]
    """These are reference frames, and how far each is from its best partner."""
    blank: Positions = attrs.field(factory=lambda: np.zeros(0, np.intp))
    """The encode shows nothing but one colour for these reference frames."""
    inserted: InsertedFrames | None = None
    overlays: Sequence[Box] = ()
    """Logos and the like cover these areas, which `distances` leaves out."""
    stalls: Sequence[Stall] = ()
    coverage: float
    is_aligned: bool
    method: tuple[Pairing, Pairing] | Sampling
    """The method is the sample, or the pairing that was scored and the one the pictures advise."""
