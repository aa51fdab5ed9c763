"""The search that writes a file from pieces, as one row of a reply."""

import os
from collections.abc import Collection
from pathlib import Path

import attrs
import numpy as np

from vmaf_host import ToolError
from vmaf_host_media import moment
from vmaf_host_sidecars.encoding.arguments import Tune
from vmaf_host_sidecars.encoding.pieces.aims import Aim, floors_of, target_aim
from vmaf_host_sidecars.encoding.pieces.plan import is_short, pieces_of, why_whole
from vmaf_host_sidecars.encoding.pieces.steering import OutOfReach, Steering
from vmaf_host_sidecars.encoding.pieces.store import (
    SCAN_WORK,
    SCORE_WORK,
    EncodedPiece,
    PieceStore,
    Workers,
)
from vmaf_host_sidecars.encoding.tuning.cost import Cost, SizeForecast
from vmaf_host_sidecars.encoding.tuning.curve import CurveSearch
from vmaf_host_sidecars.encoding.tuning.encode import EncodeRecipe
from vmaf_host_sidecars.encoding.tuning.enhancement import Sharpened, check_gain, check_settings
from vmaf_host_sidecars.encoding.tuning.rows import CompareRow, CrfPoint, MetTarget, PieceCounts
from vmaf_host_sidecars.encoding.tuning.samples import choose_samples
from vmaf_host_sidecars.encoding.tuning.session import USUAL_PROBES, TuningSession

ENCODES_IN_PIECES = 1.1
"""Each frame is encoded about this many times, counting the corrections."""
_TELLING_SHARE, _DOUBT = 0.25, 1.25
"""After this share of the frames, a size that is predicted so far over the limit ends the work."""


class PieceSearch(CurveSearch):
    """The search for one target that encodes most frames only once."""

    def __init__(
        self,
        session: TuningSession,
        arguments: Tune,
        recipe: EncodeRecipe,
        targets: list[float],
        workers: Workers | None = None,
    ) -> None:
        super().__init__(session, arguments, recipe, targets)
        check_settings(recipe)
        self._floors, self._keeps_time = floors_of(session.master), arguments.keep_time
        self._cost = Cost(recipe, self._streams, arguments.max_size_percent)
        self._store = PieceStore(session, recipe, workers)

    def frames_of_a_probe(self) -> int:
        return 0  # it makes its own estimate, once it knows its pieces

    def rows(self) -> list[CompareRow]:
        (target,) = self._outputs
        row = self._blank_row(target)
        try:
            row = attrs.evolve(row, met=self._written(target), is_predicted=False)
        except OutOfReach as miss:
            row = self._unmet(row, miss)
        except Sharpened:
            # A cluster's next step must come to the same finding from the same pieces.
            if not self._store.is_shared:
                self._store.discard()
            raise
        except ToolError as error:
            if error.code != "not_small_enough":
                raise
            row = attrs.evolve(row, error=error.message, refusal=error)
        self._store.discard()
        return [attrs.evolve(row, encodes=len(self._store.used))]

    def _written(self, target: float) -> MetTarget:
        session, master, store = self._session, self._session.master, self._store
        aim, spans = target_aim(master, target), self._spans()
        start = self._first_guess(target) if len(spans) == 1 else None
        encodes = ENCODES_IN_PIECES if len(spans) > 1 else USUAL_PROBES
        session.tick.expect(len(master.frames) * encodes * (1 + SCORE_WORK))
        while True:
            pieces = Steering(store, self.recipe, spans, aim, self._floors, self._watch).run(start)
            if store.are_intact(pieces):
                break
        point, video_bytes = self._joined(pieces, aim), sum(each.video_bytes for each in pieces)
        self._check_bitrate(point)
        if aim.excess(point.score) > aim.window:
            why = "To keep the rules" if self._floors else "As no CRF came closer"
            master.note(f"{why}, the score lies further above {target:g} than usual.")
        size = self._cost.file_bytes(video_bytes)
        forecast = SizeForecast(
            predicted_size_bytes=size,
            predicted_encode_seconds=round(point.encode_time_ms / 1000, 2),
            size_percent=self._cost.percent(size),
        )
        files = [(each.path, float(master.times[each.span.start])) for each in pieces]
        frames = np.concatenate([each.measured.frames[aim.column] for each in pieces])
        met = self._met(point, master.goal.statistics(frames), forecast, files, target, self._cost)
        return attrs.evolve(met, pieces=self._counts(pieces))

    def _finishing(self, temporary: Path) -> None:
        if self._keeps_time:
            status = self._session.master.file.stat()
            os.utime(temporary, ns=(status.st_atime_ns, status.st_mtime_ns))

    def _spans(self) -> list[range]:
        master = self._session.master
        if is_short(master):
            return [master.frames]
        if why := why_whole(self.recipe):
            master.note(f"The video is encoded whole for each try, because {why}.")
            return [master.frames]
        work = SCAN_WORK + ENCODES_IN_PIECES * (1 + SCORE_WORK)
        self._session.tick.expect(len(master.frames) * work)
        return pieces_of(self.recipe, self._store.shots())

    def _first_guess(self, target: float) -> float | None:
        """Return the CRF that samples give for a long video of one piece."""
        session = self._session
        spans, _ = choose_samples(session, self._arguments.sample_seconds)
        return session.find(session.prober(self.recipe, spans), target).crf if spans else None

    def _watch(self, pieces: Collection[EncodedPiece]) -> None:
        """End the work if the encoder sharpens, or if the file is clearly going to be too large."""
        master = self._session.master
        check_gain(self.recipe, [each.measured for each in self._store.used.values()])
        done = sum(each.video_bytes for each in pieces)
        share = sum(len(each.span) for each in pieces) / len(master.frames)
        if share == 1 and len(pieces) == 1:
            self._cost.check(self._cost.file_bytes(done), "While it still misses the target")
        elif share >= _TELLING_SHARE and self._cost.most_percent is not None:
            size = self._cost.file_bytes(done / self._share_of_bits(pieces, share))
            if self._cost.percent(size) > _DOUBT * self._cost.most_percent:
                self._cost.check(size, f"Going by {share:.0%} of the frames")

    def _share_of_bits(self, pieces: Collection[EncodedPiece], share_of_frames: float) -> float:
        """Return some pieces' share of the frames, or of the source's bits if that is more."""
        master = self._session.master

        def bits(span: range) -> float:
            return (master.video.bitrate_kbps(span) or 1) * master.seconds(span)

        return max(share_of_frames, sum(bits(e.span) for e in pieces) / bits(master.frames))

    def _joined(self, pieces: list[EncodedPiece], aim: Aim) -> CrfPoint:
        master, step = self._session.master, self.recipe.settings.step
        crf = np.average([each.crf for each in pieces], weights=[len(e.span) for e in pieces])
        bits = 8 * sum(each.video_bytes for each in pieces)
        return CrfPoint(
            crf=round(round(crf / step) * step, 2),
            score=round(aim.of(pieces), 6),
            bitrate_kbps=round(bits / 1000 / master.seconds(master.frames), 3),
            encode_time_ms=round(1000 * sum(each.encode_seconds for each in pieces), 1),
        )

    def _check_bitrate(self, point: CrfPoint) -> None:
        for rule in self._session.master.rules:
            if not (rule.is_of_scores or rule.is_kept_by(point.bitrate_kbps)):
                message = f"The target takes {point.bitrate_kbps:.0f} kb/s, which breaks {rule}"
                hint = "Ease the target or the rule, or try a slower preset."
                raise ToolError("not_small_enough", message, hint)

    def _counts(self, pieces: list[EncodedPiece]) -> PieceCounts:
        store, spans = self._store, [each.span for each in pieces]
        frames = sum(len(span) for span, _ in store.used)
        return PieceCounts(
            count=len(pieces),
            lowest_crf=min(each.crf for each in pieces),
            highest_crf=max(each.crf for each in pieces),
            encodes_of_each_frame=round(frames / spans[-1].stop, 2),
            resumed=len(store.used) - store.made,
        )

    def _unmet(self, row: CompareRow, miss: OutOfReach) -> CompareRow:
        session, master, aim = self._session, self._session.master, miss.aim
        crf = self.recipe.settings.encoder.as_crf(miss.crf)
        if not aim.rule:
            error = session.why_unmet(self.recipe, miss.spans, (crf, miss.best), aim.limit)
            return attrs.evolve(row, error=error)
        start = float(master.times[miss.spans[0].start])
        end = start + sum(map(master.seconds, miss.spans))
        error = (
            f"{aim.rule} is out of reach from {moment(start)} to {moment(end)}. "
            f"The best was {aim.scale.text(miss.best)}, at CRF {crf:g}"
        )
        hint = "Ease the rule: more bits do not mend what the source itself has."
        if not (aim.rule.column or aim.scale.is_vmaf):
            hint = f"The rule is about {aim.column}. Ease it, or for VMAF write vmaf.{aim.rule}."
        return attrs.evolve(row, error=error, refusal=ToolError("target_unreachable", error, hint))
