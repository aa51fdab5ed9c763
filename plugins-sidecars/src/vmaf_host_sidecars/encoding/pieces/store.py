"""The finished pieces of one output, kept in the home until that output is written."""

import io
import json
import shutil
import sys
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import attrs
import numpy as np

from vmaf_host import Cache
from vmaf_host_media.api import scan, shots_by_keyframes
from vmaf_host_sidecars.encoding.files import sha256_of
from vmaf_host_sidecars.encoding.tuning.encode import EncodeRecipe
from vmaf_host_sidecars.encoding.tuning.history import digest
from vmaf_host_sidecars.encoding.tuning.master import Measured
from vmaf_host_sidecars.encoding.tuning.probe import keyframe_groups
from vmaf_host_sidecars.encoding.tuning.session import TuningSession

_Result = TypeVar("_Result")

SCAN_WORK, SCORE_WORK = 0.15, 0.5
"""To scan a frame for cuts, and to score it, take about this share of the time of its encoding."""
_NAME = "pieces"
_ABANDONED_SECONDS = 14 * 24 * 3600
_SCANNED_ROWS = 135


@attrs.frozen(kw_only=True)
class Task:
    """Work for another machine: a piece at a CRF or, with no frames, the search for cuts."""

    store: str
    start: int = 0
    stop: int = 0
    crf: float = 0

    @property
    def name(self) -> str:
        return f"{self.store}/{self.start}-{self.stop}-{self.crf:g}"


@attrs.define
class Waiting(Exception):
    """The signal that a file cannot go on until a cluster has done some tasks."""

    tasks: list[Task]
    model: str
    """The tasks must score by this model, which may have become NEG."""


@attrs.frozen
class Workers:
    """A cluster with room for `count` tasks at once. Those named in `tried` were handed out."""

    count: int
    tried: Collection[str] = ()


@attrs.frozen(kw_only=True, eq=False)
class EncodedPiece:
    """A piece at one CRF, with its scores."""

    span: range
    crf: float
    path: Path
    measured: Measured
    sha256: str
    video_bytes: int
    encode_seconds: float


class PieceStore:
    """A maker of pieces that never makes one twice, also when a run was killed in between."""

    def __init__(
        self, session: TuningSession, recipe: EncodeRecipe, workers: Workers | None = None
    ) -> None:
        self._session, self._recipe, self._workers = session, recipe, workers
        master, arguments = session.master, session.arguments
        aims = arguments.target, arguments.statistic, master.rules, getattr(arguments, "output", "")
        self.key = digest(repr((master.key, recipe.identity(), aims)))
        # Nothing is evicted, as a long film needs all its pieces at the end.
        self._entries = Cache(session.context, _NAME, sys.maxsize)
        self._folder = session.context.home / "cache" / _NAME / self.key
        self.used: dict[tuple[range, float], EncodedPiece] = {}
        self.made = 0
        """This call has encoded so many of the `used` pieces itself."""

    @property
    def is_shared(self) -> bool:
        return self._workers is not None

    @property
    def at_once(self) -> int:
        return self._workers.count if self._workers else 1

    def together(self, works: Iterable[Callable[[], _Result]]) -> list[_Result]:
        """Do some independent works. If any must wait for a cluster, hand out the tasks of all."""
        results, tasks = [], []
        for work in works:
            try:
                results.append(work())
            except Waiting as waiting:
                tasks += waiting.tasks
        if tasks:
            raise Waiting(tasks, self._session.arguments.model)
        return results

    def shots(self) -> list[range]:
        task, video, tick = Task(store=self.key), self._session.master.video, self._session.tick
        if marked := shots_by_keyframes(video):
            return marked
        if not (stored := self._entries.get(task.name)):
            self._hand_out(task)
            tick.stage, tick.weight = "finding shots", SCAN_WORK
            stride = max(1, video.info.geometry.height // _SCANNED_ROWS)
            shots = scan(video, tick, stride).shots()
            stored = json.dumps([[each.start, each.stop] for each in shots]).encode()
            self._entries.put(task.name, stored, trim=False)
        return [range(*ends) for ends in json.loads(stored)]

    def first_crf(self, span: range) -> float | None:
        """Return the CRF of a piece's first encode, by which a resumed run keeps that encode."""
        stored = self._entries.get(f"{self.key}/{span.start}-{span.stop}-first")
        return float(stored) if stored else None

    def piece(self, span: range, crf: float) -> EncodedPiece:
        """Return a piece at a CRF, which is encoded and scored unless it has been."""
        if (span, crf) not in self.used:
            task = Task(store=self.key, start=span.start, stop=span.stop, crf=crf)
            if piece := self._load(task):
                self._session.tick.weight = 1 + SCORE_WORK
                self._session.tick(len(span))
            else:
                self._hand_out(task)
                piece = self._make(task)
            self.used[span, crf] = piece
        return self.used[span, crf]

    def do(self, task: Task) -> None:
        if task.stop:
            self.piece(range(task.start, task.stop), task.crf)
        else:
            self.shots()

    def discard(self) -> None:
        """Remove the pieces, and those of other runs that nobody has resumed for a long time."""
        shutil.rmtree(self._folder, ignore_errors=True)
        for other in self._folder.parent.glob("*/"):
            with suppress(OSError):
                if time.time() - other.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(other)

    def are_intact(self, pieces: Iterable[EncodedPiece]) -> bool:
        """Tell whether the files are still those that were measured, and forget any that is not."""
        damaged = [each for each in pieces if sha256_of(each.path) != each.sha256]
        for each in damaged:
            each.path.unlink(missing_ok=True)
            del self.used[each.span, each.crf]
        return not damaged

    def _hand_out(self, task: Task) -> None:
        # A task that has failed on a worker is done here, so that its error is this call's.
        if self._workers and task.name not in self._workers.tried:
            raise Waiting([task], self._session.arguments.model)

    def _path(self, task: Task) -> Path:
        return self._folder.parent / f"{task.name}.mp4"

    def _make(self, task: Task) -> EncodedPiece:
        session, recipe, path = self._session, self._recipe, self._path(task)
        span, tick = range(task.start, task.stop), session.tick
        tick.stage, tick.weight = f"{recipe.settings.encoder.name}, CRF {task.crf:g}", 1
        seconds = recipe.encode(task.crf, span, scratch := session.folder / path.name, tick)
        tick.weight = SCORE_WORK
        measured = session.master.measure_in_place(scratch, span, tick)
        facts = {"sha256": sha256_of(scratch), "encode_seconds": seconds}
        facts["video_bytes"] = sum(keyframe_groups(scratch)[1])
        with session.context.store(f"cache/{_NAME}/{self.key}", path.name) as temporary:
            shutil.copyfile(scratch, temporary)
        scratch.unlink()
        about = json.dumps([facts, [*measured.frames], measured.gain, measured.gain_samples])
        np.savez(archive := io.BytesIO(), about=about, frames=[*measured.frames.values()])
        self._entries.put(task.name, archive.getvalue(), trim=False)
        if self.first_crf(span) is None:
            first = f"{self.key}/{span.start}-{span.stop}-first"
            self._entries.put(first, str(task.crf).encode(), trim=False)
        self.made += 1
        return self._parsed(task, archive.getvalue())

    def _load(self, task: Task) -> EncodedPiece | None:
        stored = self._entries.get(task.name)
        return self._parsed(task, stored) if stored and self._path(task).is_file() else None

    def _parsed(self, task: Task, stored: bytes) -> EncodedPiece:
        with np.load(io.BytesIO(stored)) as arrays:
            facts, names, *gain = json.loads(str(arrays["about"]))
            measured = Measured(dict(zip(names, arrays["frames"], strict=True)), *gain)
        span, path = range(task.start, task.stop), self._path(task)
        return EncodedPiece(span=span, crf=task.crf, path=path, measured=measured, **facts)
