"""eval_model_on_split and compare_models."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from vmaf_host import Context, Image, Reply, ToolError
from vmaf_host_tinyai.arguments import CompareModels, EvalModel, Evaluation
from vmaf_host_tinyai.evaluation.agreement import correlations, logistic_mapping, rmse
from vmaf_host_tinyai.evaluation.bootstrap import LEAST_CLIPS, Bootstrap
from vmaf_host_tinyai.evaluation.plot import Panel, scatter_plot
from vmaf_host_tinyai.evaluation.predict import predict
from vmaf_host_tinyai.evaluation.split import select
from vmaf_host_tinyai.evaluation.table import Table
from vmaf_host_tinyai.models.model import Floats, notice

_FEW_CLIPS = 30
_RANGES = {"plcc": (-1, 1), "srocc": (-1, 1), "krocc": (-1, 1)}


def eval_model_on_split(arguments: EvalModel, context: Context) -> Reply:
    trial = _Trial(arguments, context)
    judged = trial.judge_model(str(arguments.model))
    text = f"{judged}, on {trial.size} rows."
    data = judged.entry | {"warnings": judged.entry["warnings"] + trial.warnings}
    return trial.reply(data, text, [judged])


def compare_models(arguments: CompareModels, context: Context) -> Reply:
    trial = _Trial(arguments, context)
    ranked, errors = [], []
    paths = list(dict.fromkeys(arguments.models))
    for done, path in enumerate(paths):
        context.progress(done, len(paths), Path(path).name)
        try:
            ranked.append(trial.judge_model(path))
        except ToolError as error:
            errors.append({"model": path, **error.as_json()})
        except OSError as error:
            errors.append({"model": path, "error": str(error), "code": "io_error"})
    ranked.sort(key=lambda each: -each.entry["plcc"])
    lead = trial.lead(ranked[0], ranked[1]) if len(ranked) > 1 else None
    text = f"Best on {trial.size} rows: {ranked[0]}." if ranked else "No model could be judged."
    text += _in_words(lead) if lead else ""
    text = f"{len(errors)} of {len(paths)} models failed; see errors. " * bool(errors) + text
    data = {"ranked": [each.entry for each in ranked], "errors": errors, "lead": lead}
    return trial.reply(data | {"warnings": trial.warnings}, text, ranked)


@attrs.frozen
class _Judged:
    name: str
    entry: dict[str, Any]
    plcc_deviations: Floats
    panel: Panel

    def __str__(self) -> str:
        interval = self.entry["intervals"]["plcc"]
        around = f" (95%: {interval[0]:.3f} to {interval[1]:.3f})" if interval else ""
        return (
            f"{self.name}, PLCC {self.entry['plcc']:.3f}{around}, SROCC {self.entry['srocc']:.3f}"
        )


class _Trial:
    """One split of one table, on which every model is judged."""

    def __init__(self, arguments: Evaluation, context: Context) -> None:
        self._arguments, self._context = arguments, context
        try:
            self._table = table = Table(arguments.features, arguments.target_column)
            self._target_name = table.require(arguments.target_column, "")
        except ToolError as error:
            advice = " target_column names the viewers' scores." * (error.code == "missing_column")
            raise ToolError(error.code, error.message, error.hint + advice) from None
        selection = select(table, arguments.split, arguments.key_column)
        self._rows, self.size = selection.rows, len(selection.rows)
        self._target = table.numbers(self._target_name, self._rows)
        if not np.ptp(self._target):
            raise ToolError(
                "constant_target",
                f"{self._target_name} is {self._target[0]:g} in all {self.size} rows",
                "A correlation needs scores that differ; check target_column and the split.",
            )
        self._bootstrap = Bootstrap(selection.clips, self._target)
        self._warnings = []
        if (clips := self._bootstrap.clips) < _FEW_CLIPS:
            effect = "there are no intervals" if clips < LEAST_CLIPS else "the intervals are rough"
            self._warnings.append(notice("few_clips", f"With {clips} independent clips, {effect}."))
        self._baseline = self._plain_vmaf()

    @property
    def warnings(self) -> list[dict[str, str]]:
        return [*self._warnings, *self._table.warnings.values()]

    def judge_model(self, path: str) -> _Judged:
        found = predict(path, self._table, self._rows, self._arguments, self._context)
        about = {"features": self._table.path, "split": self._arguments.split}
        judged = self._judge(found.facts["model"].name, found.values, found.facts | about)
        if judged.entry["plcc"] < 0:
            message = (
                "Its scores fall as the target rises, as with DMOS; ranking is by signed plcc."
            )
            judged.entry["warnings"].append(notice("negative_correlation", message))
        return judged

    def lead(self, first: _Judged, second: _Judged) -> dict[str, Any]:
        """A paired test: both meet the same resamples."""
        gap = first.entry["plcc"] - second.entry["plcc"]
        interval = self._bootstrap.interval(gap, first.plcc_deviations - second.plcc_deviations)
        return {
            "over": second.name,
            "plcc": gap,
            "interval": interval,
            "significant": interval and (interval[0] > 0 or interval[1] < 0),
        }

    def reply(self, data: dict[str, Any], text: str, ranked: list[_Judged]) -> Reply:
        baseline, panels = self._baseline, [each.panel for each in ranked]
        data |= {"baseline": baseline and baseline.entry}
        if baseline and ranked:
            data["lead_over_baseline"] = self.lead(ranked[0], baseline)
            text += _in_words(data["lead_over_baseline"])
            panels = [*panels[:5], baseline.panel]
        warned = [each for judged in ranked for each in judged.entry["warnings"]] + self.warnings
        if warned:
            text += f" Read the warnings: {', '.join(dict.fromkeys(w['code'] for w in warned))}."
        if not (self._arguments.plot and panels):
            return Reply({"text": text} | data)
        picture = scatter_plot(panels, self._target, self._target_name)
        return Reply({"text": text} | data, (Image(picture),))

    def _plain_vmaf(self) -> _Judged | None:
        try:
            header = self._table.find("vmaf")
            if header is None or header == self._target_name:
                return None
            values = self._table.numbers(header, self._rows)
            return self._judge("plain VMAF", values, {"column": header})
        except ToolError as error:
            self._warnings.append(notice("no_baseline", error.message))
            return None

    def _judge(self, name: str, predicted: Floats, facts: dict[str, Any]) -> _Judged:
        # Beyond float32's rounding, which is all that some dead models vary by.
        if np.ptp(predicted) <= 4e-7 * abs(predicted[0]):
            raise ToolError(
                "constant_prediction",
                f"{name} gives {predicted[0]:g} for all {self.size} rows, so it has no correlation",
                "Check that the features vary, and the sidecar's order and scaling.",
            )
        with ThreadPoolExecutor(1) as beside:
            sorting = beside.submit(correlations, predicted, self._target)
            mapping = logistic_mapping(predicted, self._target)
            mapped = mapping(predicted) if mapping else None
            deviations = self._bootstrap.deviations(predicted, mapped)
        figures: dict[str, Any] = sorting.result()
        figures["rmse_mapped"] = None if mapped is None else rmse(mapped, self._target)
        intervals = {}
        for key, spread in deviations.items():
            ends = self._bootstrap.interval(figures[key], spread)
            intervals[key] = ends and np.clip(ends, *_RANGES.get(key, (0, None))).tolist()
        entry = facts | {"n": self.size, **figures, "intervals": intervals}
        panel = Panel(f"{name[:40]}: PLCC {figures['plcc']:.3f}", predicted, mapping)
        return _Judged(name, entry, deviations["plcc"], panel)


def _in_words(lead: dict[str, Any]) -> str:
    verdicts = {True: "significant", False: "not significant", None: "too few clips"}
    verdict = verdicts[lead["significant"]]
    side = "ahead of" if lead["plcc"] >= 0 else "behind"
    return f" It is {abs(lead['plcc']):.4f} {side} {lead['over']} (paired test: {verdict})."
