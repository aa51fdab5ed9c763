"""The unit of work: some pairs of frames of one encode, scored on their own."""

import hashlib
import io
import json
import logging
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Literal

import attrs
import numpy as np

from vmaf_host import Cache, Context
from vmaf_host_scoring.alignment.sequence import TimedSignatures
from vmaf_host_scoring.metrics.protocol import FrameTable
from vmaf_host_scoring.run.evidence import Evidence

Numbers = tuple[int, int]
"""A pair's numbers are those of a reference frame and a distorted one."""
Stage = Literal["first", "aligned", "held", "sample"]

_MOST_BYTES = 2_000_000_000


@attrs.frozen
class Chunk:
    """The pairs to score, between the neighbours that their metrics need."""

    stage: Stage
    reference: Sequence[int]
    partners: Sequence[int]
    before: Sequence[Numbers] = ()
    after: Sequence[Numbers] = ()
    step: int = 1
    phase: int = 0
    """The chunk's first pair lies this many frames past one that the step takes."""

    @property
    def lead_in(self) -> list[Numbers]:
        """Return the pairs before the chunk, padded so the step takes a whole run's frames."""
        return [*self.before[:1]] * ((self.phase - len(self.before)) % self.step) + [*self.before]

    def pairs(self) -> Iterator[Numbers]:
        return chain(self.lead_in, zip(self.reference, self.partners, strict=True), self.after)

    def key(self) -> str:
        """Return a key that is equal for chunks that give equal scores."""
        parts = _runs(self.reference), _runs(self.partners), self.before, self.after, self.phase
        return hashlib.sha256(json.dumps([*parts, self.stage == "held"]).encode()).hexdigest()[:24]

    def name(self) -> str:
        """Return the name of the chunk's checkpoint. Only the first pass's hold signatures."""
        return f"{self.stage}-{self.key()}"

    def as_json(self) -> dict[str, Any]:
        return attrs.asdict(self) | {"reference": [*self.reference], "partners": [*self.partners]}


@attrs.frozen
class ChunkResult:
    """A chunk's scores and evidence.

    It is shorter than its chunk if a video ended, and has no scores if the pairing was given up.
    """

    table: FrameTable
    evidence: Evidence
    reference: TimedSignatures
    distorted: TimedSignatures
    frames: int
    followed_by: int
    """This many of the neighbours after the chunk were there."""


class Checkpoints:
    """Finished work on disk, so that a call that was stopped resumes. With no key, none is kept."""

    def __init__(self, context: Context, key: str | None) -> None:
        self._cache, self._key = Cache(context, "chunks", _MOST_BYTES), key

    def holds(self, name: str) -> bool:
        return bool(self._key) and f"{self._key}-{name}" in self._cache

    def load(self, name: str) -> dict[str, Any] | None:
        if not (self._key and (stored := self._cache.get(f"{self._key}-{name}"))):
            return None
        with np.load(io.BytesIO(stored)) as arrays:
            return dict(arrays)

    def save(self, name: str, arrays: dict[str, Any]) -> None:
        if self._key:
            np.savez(archive := io.BytesIO(), **arrays)
            try:
                self._cache.put(f"{self._key}-{name}", archive.getvalue())
            except OSError as error:
                logging.getLogger(__name__).warning("This call will not be resumable: %s", error)

    def discard(self) -> None:
        if self._key:
            for entry in self._cache.keys_from(f"{self._key}-"):
                self._cache.remove(entry)


def packed(result: ChunkResult) -> dict[str, Any]:
    names = [*result.table.columns], result.table.aggregates, result.frames, result.followed_by
    arrays = {name: getattr(result, name) for name in ("evidence", "reference", "distorted")}
    return arrays | {"names": json.dumps(names), "values": [*result.table.columns.values()]}


def unpacked(arrays: dict[str, Any]) -> ChunkResult:
    names, aggregates, *counts = json.loads(str(arrays["names"]))
    table = FrameTable(dict(zip(names, arrays["values"], strict=True)), aggregates)
    return ChunkResult(table, arrays["evidence"], arrays["reference"], arrays["distorted"], *counts)


def _runs(numbers: Sequence[int]) -> list[int]:
    """Shorten consecutive numbers to their first and their negated count; list any others."""
    is_straight = isinstance(numbers, range) or (np.diff(numbers) == 1).all()
    return [numbers[0], -len(numbers)] if is_straight else list(numbers)
