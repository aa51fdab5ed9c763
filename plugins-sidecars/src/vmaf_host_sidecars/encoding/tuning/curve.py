"""One encoder at one preset, searched for each target, as the rows of run_compare."""

from functools import partial
from pathlib import Path

import attrs

from vmaf_host import ToolError
from vmaf_host_sidecars.encoding.arguments import Compare
from vmaf_host_sidecars.encoding.quoting import command_line
from vmaf_host_sidecars.encoding.shipping.mux import Piece
from vmaf_host_sidecars.encoding.shipping.output import best_suffix, write_file
from vmaf_host_sidecars.encoding.tuning.command import encode_command
from vmaf_host_sidecars.encoding.tuning.cost import Cost, SizeForecast
from vmaf_host_sidecars.encoding.tuning.encode import EncodeRecipe
from vmaf_host_sidecars.encoding.tuning.history import Probe
from vmaf_host_sidecars.encoding.tuning.probe import Prober
from vmaf_host_sidecars.encoding.tuning.rows import (
    CompareRow,
    CrfPoint,
    MetTarget,
    WrittenFile,
)
from vmaf_host_sidecars.encoding.tuning.samples import choose_samples
from vmaf_host_sidecars.encoding.tuning.session import TuningSession

_PROBES_SHOWN = 6


class CurveSearch:
    """The searches of one curve. Its outputs are checked first, so that no work is wasted."""

    def __init__(
        self, session: TuningSession, arguments: Compare, recipe: EncodeRecipe, targets: list[float]
    ) -> None:
        self._session, self._arguments, self.recipe = session, arguments, recipe
        self._is_written = bool(arguments.output or arguments.output_dir)
        self._outputs = {target: self._output(target) for target in targets}
        for path in self._outputs.values():
            self._streams = session.streams(recipe, path, is_written=self._is_written)

    def frames_of_a_probe(self) -> int:
        """Return the frames that each step of a search encodes, for the estimate of its work."""
        spans, _ = choose_samples(self._session, self._arguments.sample_seconds)
        whole = len(self.recipe.master.frames) if self._is_written or not spans else 0
        return sum(map(len, spans)) + whole

    def rows(self) -> list[CompareRow]:
        """Search for each target: on samples of a long source, and else on the whole."""
        session, recipe, rows = self._session, self.recipe, []
        spans, shots = choose_samples(session, self._arguments.sample_seconds)
        cost = Cost(recipe, self._streams, self._arguments.max_size_percent, shots)
        whole = session.prober(recipe, keep=self._is_written)
        sampled = session.prober(recipe, spans) if spans else whole
        for target in self._outputs:
            before = sum(each.encodes for each in {whole, sampled})
            row = self._search(target, sampled, whole, cost)
            encodes = sum(each.encodes for each in {whole, sampled}) - before
            rows.append(attrs.evolve(row, encodes=encodes))
        return rows

    def _search(self, target: float, sampled: Prober, whole: Prober, cost: Cost) -> CompareRow:
        session = self._session
        check = partial(self._check_size, cost, target)
        prober = whole if self._is_written else sampled
        start, row = None, self._blank_row(target)
        try:
            if prober is not sampled:
                start = session.find(sampled, target, check=check).crf
                forecast = cost.predicted(sampled.probes[start], sampled.spans)
                row = attrs.evolve(row, first_guess=(self._point(sampled.probes[start]), forecast))
                cost.check(forecast.predicted_size_bytes, f"By samples at CRF {start:g}")
            find = session.find_with_file if self._is_written else session.find
            found = find(prober, target, start, check=check)
            nearest = sorted(prober.probes, key=lambda crf: abs(crf - found.crf))[:_PROBES_SHOWN]
            shown = [self._point(prober.probes[crf]) for crf in sorted(nearest)]
            row = attrs.evolve(row, is_predicted=prober is not whole, nearest_probes=shown)
            if found.is_met:
                return attrs.evolve(row, met=self._finish(prober, found.crf, target, cost))
        except ToolError as error:
            if error.code != "not_small_enough":
                raise
            return attrs.evolve(row, error=error.message, refusal=error)
        best = self._point(prober.probes[found.crf])
        why = session.why_unmet(self.recipe, prober.spans, (best.crf, best.score), target)
        return attrs.evolve(row, error=why, best_point=best)

    def _blank_row(self, target: float) -> CompareRow:
        settings = self.recipe.settings
        shown = settings.echo(self.recipe.geometry)
        name = settings.encoder.name
        return CompareRow(encoder=name, target=target, settings=settings, shown_settings=shown)

    def _finish(self, prober: Prober, crf: float, target: float, cost: Cost) -> MetTarget:
        probe = prober.probes[crf]
        pieces = [(prober.files[crf], 0.0)] if self._is_written else []
        forecast = cost.predicted(probe, prober.spans)
        met = self._met(self._point(probe), probe.scores, forecast, pieces, target, cost)
        with_scoring = 1 + probe.score_time_ms / max(probe.encode_time_ms, 1)
        return attrs.evolve(met, pass_seconds=forecast.predicted_encode_seconds * with_scoring)

    def _met(
        self,
        point: CrfPoint,
        statistics: dict[str, float],
        forecast: SizeForecast,
        pieces: list[Piece],
        target: float,
        cost: Cost,
    ) -> MetTarget:
        """Write the file of the pieces if there are any, unless it turns out too large."""
        session, output, size = self._session, self._outputs[target], forecast.predicted_size_bytes
        when = f"At {session.goal.words(point.score)}"
        file = None
        if pieces:
            with session.context.write(output, overwrite=self._arguments.overwrite) as temporary:
                dropped = write_file(pieces, self.recipe.planned_file, self._streams, temporary)
                cost.check(size := temporary.stat().st_size, when)
                self._finishing(temporary)
            session.written.append(output)
            file = WrittenFile(
                path=output, size_bytes=size, size_percent=cost.percent(size), dropped=dropped
            )
        cost.check(size, when)
        session.master.note(cost.growth_note(size))
        return MetTarget(
            point=point,
            statistics={key: round(value, 6) for key, value in statistics.items()},
            forecast=forecast,
            command=command_line(encode_command(self.recipe, point.crf, output, self._streams)),
            file=file,
        )

    def _finishing(self, temporary: Path) -> None:
        """Do nothing; a subclass overrides this method to touch a file before it gets its name."""

    def _check_size(self, cost: Cost, target: float, prober: Prober) -> None:
        """Raise if a probe is too large and still misses the target, as then no encode will do."""
        goal = self._session.goal
        for probe in prober.probes.values():
            if goal.merit(score := self._session.score(probe)) < goal.merit(target):
                size = cost.predicted(probe, prober.spans).predicted_size_bytes
                cost.check(size, f"Already at {goal.words(score)}, short of {target:g}")

    def _point(self, probe: Probe) -> CrfPoint:
        return CrfPoint(
            crf=probe.crf,
            score=round(self._session.score(probe), 6),
            bitrate_kbps=probe.bitrate_kbps,
            encode_time_ms=probe.encode_time_ms,
        )

    def _output(self, target: float) -> Path:
        arguments, goal, recipe = self._arguments, self._session.goal, self.recipe
        stem = f"{recipe.master.path.stem}_{recipe.settings.encoder.name}"
        if arguments.presets:
            stem += f"_{recipe.settings.real_preset(recipe.geometry)}"
        if not self._is_written:
            return Path(f"{stem}.mkv")
        name = arguments.output or ""
        if arguments.output_dir:
            column = f"{goal.column}_" if goal.metric else "vmaf"
            name = str(
                arguments.output_dir
                / f"{stem}_{column}{target:g}{best_suffix(recipe.planned_file)}"
            )
        return self._session.context.guard.output_file(name, overwrite=arguments.overwrite)
