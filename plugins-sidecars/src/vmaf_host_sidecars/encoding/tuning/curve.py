"""One encoder at one preset, searched for each target, as the rows of run_compare."""

from functools import partial
from pathlib import Path

import attrs

from vmaf_host import ToolError
from vmaf_host_sidecars.encoding.arguments import Compare
from vmaf_host_sidecars.encoding.quoting import command_line
from vmaf_host_sidecars.encoding.shipping.output import best_suffix, write_file
from vmaf_host_sidecars.encoding.tuning.command import encode_command
from vmaf_host_sidecars.encoding.tuning.cost import Cost
from vmaf_host_sidecars.encoding.tuning.encode import EncodeRecipe
from vmaf_host_sidecars.encoding.tuning.history import Probe
from vmaf_host_sidecars.encoding.tuning.probe import Prober
from vmaf_host_sidecars.encoding.tuning.rows import (
    CompareRow,
    CrfPoint,
    MetTarget,
    WrittenFile,
)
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

    def rows(self, spans: list[range], shots: int) -> list[CompareRow]:
        """Search for each target: on the spans if there are any, and else on the whole source."""
        session, recipe, rows = self._session, self.recipe, []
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
        session, settings = self._session, self.recipe.settings
        check = partial(self._check_size, cost, target)
        prober = whole if self._is_written else sampled
        start = None
        row = CompareRow(
            encoder=settings.encoder.name,
            target=target,
            settings=settings,
            shown_settings=settings.echo(self.recipe.geometry),
        )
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
        return attrs.evolve(row, error=session.why_unmet(prober, found, target), best_point=best)

    def _finish(self, prober: Prober, crf: float, target: float, cost: Cost) -> MetTarget:
        """Write the file if one is wanted, unless it turns out too large."""
        session, probe, output = self._session, prober.probes[crf], self._outputs[target]
        forecast = cost.predicted(probe, prober.spans)
        size = forecast.predicted_size_bytes
        when = f"At {session.goal.words(session.score(probe))}"
        file = None
        if self._is_written:
            with session.context.write(output, overwrite=self._arguments.overwrite) as temporary:
                pieces = [(prober.files[crf], 0.0)]
                dropped = write_file(pieces, self.recipe.planned_file, self._streams, temporary)
                cost.check(size := temporary.stat().st_size, when)
            file = WrittenFile(
                path=output, size_bytes=size, size_percent=cost.percent(size), dropped=dropped
            )
        cost.check(size, when)
        session.master.note(cost.growth_note(size))
        return MetTarget(
            point=self._point(probe),
            statistics={key: round(value, 6) for key, value in probe.scores.items()},
            forecast=forecast,
            command=command_line(encode_command(self.recipe, crf, output, self._streams)),
            file=file,
        )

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
