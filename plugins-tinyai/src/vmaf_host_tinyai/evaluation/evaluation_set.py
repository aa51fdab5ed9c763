"""Judging predictions against one table's viewer scores."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from vmaf_host import ToolError
from vmaf_host_tinyai.evaluation.agreement import correlations, logistic_mapping, pearson, rmse
from vmaf_host_tinyai.evaluation.bootstrap import LEAST_CLIPS, Bootstrap
from vmaf_host_tinyai.evaluation.plot import Panel
from vmaf_host_tinyai.evaluation.split import SplitRows
from vmaf_host_tinyai.evaluation.table import Table
from vmaf_host_tinyai.models.model import Floats, notice

_FEW_CLIPS = 30
_RANGES = dict.fromkeys(("plcc", "plcc_mapped", "srocc", "krocc"), (-1, 1))


def rated_table(path: Path, target: str) -> tuple[Table, str]:
    """Read a table, and return it with the header of its viewer scores."""
    try:
        table = Table(path, target)
        return table, table.require(target, "")
    except ToolError as error:
        hint = error.hint
        if error.code == "missing_column":
            hint += " target_column names the viewers' scores."
        raise ToolError(error.code, error.message, hint) from None


@attrs.frozen
class ModelResult:
    """One set of predictions, with its figures."""

    name: str
    entry: dict[str, Any]
    deviations: dict[str, Floats]
    panel: Panel
    mapped: Floats | None
    sign: int = 1
    """The sign is -1 if the model's scores are meant to fall as the target rises."""

    def merit(self, figure: str) -> float:
        return float(self.entry[figure] * self.sign_of(figure))

    def sign_of(self, figure: str) -> int:
        return 1 if figure == "plcc_mapped" else self.sign

    def __str__(self) -> str:
        interval = self.entry["intervals"]["plcc"]
        around = f" (95%: {interval[0]:.3f} to {interval[1]:.3f})" if interval else ""
        return (
            f"{self.name}, PLCC {self.entry['plcc']:.3f}{around}, SROCC {self.entry['srocc']:.3f}"
        )


class EvaluationSet:
    """Some rows of one table, on which every model is judged."""

    def __init__(
        self, table: Table, target_name: str, selection: SplitRows, ci_column: str | None = None
    ) -> None:
        self.table, self.target_name = table, target_name
        self.rows, self.size = selection.rows, len(selection.rows)
        self.target = table.numbers(target_name, self.rows)
        if not np.ptp(self.target):
            raise ToolError(
                "constant_target",
                f"{target_name} is {self.target[0]:g} in all {self.size} rows",
                "A correlation needs scores that differ; check target_column and the rows.",
            )
        self._bootstrap = Bootstrap(selection.clips, self.target)
        self._warnings = []
        if (clips := self._bootstrap.clips) < _FEW_CLIPS:
            effect = "there are no intervals" if clips < LEAST_CLIPS else "the intervals are rough"
            what = "clips" if clips == self.size else f"groups among the {self.size} rows"
            message = f"With {clips} independent {what}, {effect}."
            self._warnings.append(notice("few_clips", message))
        self.margins = self._margins(ci_column)
        self._falls = "dmos" in target_name.lower()
        self.baseline = self._plain_vmaf()
        self._falls |= bool(self.baseline and self.baseline.sign < 0)

    @property
    def warnings(self) -> list[dict[str, str]]:
        return [*self._warnings, *self.table.warnings.values()]

    def judge(self, name: str, predicted: Floats, facts: dict[str, Any]) -> ModelResult:
        # Beyond float32's rounding, which is all that some dead models vary by.
        if np.ptp(predicted) <= 4e-7 * abs(predicted[0]):
            raise ToolError(
                "constant_prediction",
                f"{name} gives {predicted[0]:g} for all {self.size} rows, so it has no correlation",
                "Check that the features vary, and the sidecar's order and scaling.",
            )
        with ThreadPoolExecutor(1) as beside:
            sorting = beside.submit(correlations, predicted, self.target)
            mapping = logistic_mapping(predicted, self.target)
            mapped = mapping(predicted) if mapping else None
            deviations = self._bootstrap.deviations(predicted, mapped)
        figures: dict[str, Any] = sorting.result() | self.after_mapping(mapped, slice(None))
        intervals = {}
        for key, spread in deviations.items():
            ends = figures[key] is not None and self._bootstrap.interval(figures[key], spread)
            intervals[key] = np.clip(ends, *_RANGES.get(key, (0, None))).tolist() if ends else None
        entry = facts | {"n": self.size, **figures, "intervals": intervals}
        panel = Panel(f"{name[:40]}: PLCC {figures['plcc']:.3f}", predicted, mapping)
        # A model that runs against rising scores is wrong, but a column such as cambi is not.
        is_falling = figures["plcc"] < 0 and (self._falls or "column" in facts)
        return ModelResult(name, entry, deviations, panel, mapped, -1 if is_falling else 1)

    def after_mapping(self, mapped: Floats | None, part: Any) -> dict[str, float | None]:
        """Return the figures in the viewers' units, for a part of the rows."""
        if mapped is None:
            return dict.fromkeys(("plcc_mapped", "rmse_mapped", "outlier_ratio"))
        mapped, target, margins = mapped[part], self.target[part], self.margins
        outliers = None if margins is None else float(np.mean(abs(mapped - target) > margins[part]))
        return {
            "plcc_mapped": pearson(mapped, target),
            "rmse_mapped": rmse(mapped, target),
            "outlier_ratio": outliers,
        }

    def lead(self, first: ModelResult, second: ModelResult, figure: str = "plcc") -> dict[str, Any]:
        """Return one model's lead over another, with a paired test on the same resamples."""
        gap = first.merit(figure) - second.merit(figure)
        spreads = [each.deviations[figure] * each.sign_of(figure) for each in (first, second)]
        interval = self._bootstrap.interval(gap, spreads[0] - spreads[1])
        return {
            "over": second.name,
            "plcc": first.merit("plcc") - second.merit("plcc"),
            figure: gap,
            "interval": interval,
            "significant": interval and (interval[0] > 0 or interval[1] < 0),
        }

    def _margins(self, named: str | None) -> Floats | None:
        """Return half the width of each viewer score's 95% interval, if the table has that."""
        if named:
            header = self.table.require(named, "ci_column must name one.")
            return self.table.numbers(header, self.rows)
        own = f"{self.target_name}_ci"
        try:
            found = self.table.find(own, f"{own}95", "ci", "ci95")
            return self.table.numbers(found, self.rows) if found else None
        except ToolError as error:
            self._warnings.append(notice("no_outlier_ratio", error.message))
            return None

    def _plain_vmaf(self) -> ModelResult | None:
        try:
            header = self.table.find("vmaf")
            if header is None or header == self.target_name:
                return None
            values = self.table.numbers(header, self.rows)
            return self.judge("plain VMAF", values, {"column": header})
        except ToolError as error:
            self._warnings.append(notice("no_baseline", error.message))
            return None


def in_words(lead: dict[str, Any], figure: str = "plcc") -> str:
    verdicts = {True: "significant", False: "not significant", None: "too few clips"}
    side = "ahead of" if lead[figure] >= 0 else "behind"
    test = f"paired test: {verdicts[lead['significant']]}"
    return f" It is {abs(lead[figure]):.4f} {side} {lead['over']} ({test})."


def warned(warnings: list[dict[str, str]]) -> str:
    codes = ", ".join(dict.fromkeys(each["code"] for each in warnings))
    return f" Read the warnings: {codes}." if codes else ""
