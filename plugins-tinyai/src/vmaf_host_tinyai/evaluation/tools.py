"""eval_model_on_split and compare_models."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from vmaf_host import Context, Image, Reply, ToolError
from vmaf_host_tinyai.arguments import CompareModels, EvalModel, Evaluation
from vmaf_host_tinyai.evaluation.agreement import pearson, spearman
from vmaf_host_tinyai.evaluation.evaluation_set import (
    EvaluationSet,
    ModelResult,
    in_words,
    rated_table,
    warned,
)
from vmaf_host_tinyai.evaluation.plot import scatter_plot
from vmaf_host_tinyai.evaluation.predict import Prediction, of_column, of_model
from vmaf_host_tinyai.evaluation.split import select, source_column
from vmaf_host_tinyai.evaluation.table import Rows
from vmaf_host_tinyai.models.model import notice

_MOST_GROUPS, _MOST_PREDICTED = 200, 100_000


def eval_model_on_split(arguments: EvalModel, context: Context) -> Reply:
    evaluation = _evaluation_set(arguments)
    found = of_model(str(arguments.model), evaluation.table, evaluation.rows, arguments, context)
    result = _result_of(found, evaluation, arguments)
    data = result.entry | {"warnings": result.entry["warnings"] + evaluation.warnings}
    return _reply(
        evaluation, arguments, data, f"{result}, on {evaluation.size} rows.", [result], "plcc"
    )


def compare_models(arguments: CompareModels, context: Context) -> Reply:
    evaluation = _evaluation_set(arguments, arguments.ci_column)
    figure = arguments.rank_by
    groups = _groups(evaluation, arguments.group_by) if arguments.group_by else {}
    if arguments.predictions and evaluation.size > _MOST_PREDICTED:
        message = (
            f"predictions lists {_MOST_PREDICTED} rows at most, and these are {evaluation.size}"
        )
        raise ToolError("invalid_arguments", message, "Choose a split, or leave it out.")
    candidates = [(name, of_model) for name in dict.fromkeys(arguments.models)]
    candidates += [(name, of_column) for name in dict.fromkeys(arguments.columns)]
    ranked, errors = [], []
    for done, (name, predict) in enumerate(candidates):
        context.progress(done, len(candidates), Path(name).name)
        try:
            found = predict(name, evaluation.table, evaluation.rows, arguments, context)
            ranked.append(_result_of(found, evaluation, arguments))
        except ToolError as error:
            errors.append({"model": name, **error.for_arguments(CompareModels).as_json()})
        except OSError as error:
            errors.append({"model": name, "error": str(error), "code": "io_error"})
    if any(each.entry[figure] is None for each in ranked):
        message = f"{evaluation.size} rows are too few for a mapping, so there is no {figure}"
        raise ToolError("too_few_rows", message, "Leave out rank_by.")
    ranked.sort(key=lambda each: -each.merit(figure))
    if groups:
        for each in filter(None, (*ranked, evaluation.baseline)):
            each.entry["groups"] = {
                name: _in_group(evaluation, each, part) for name, part in groups.items()
            }
    lead = evaluation.lead(ranked[0], ranked[1], figure) if len(ranked) > 1 else None
    text = _ranking_text(ranked, lead, figure, evaluation.size)
    if errors:
        text = f"{len(errors)} of {len(candidates)} models failed; see errors. {text}"
    data = {"ranked": [each.entry for each in ranked], "errors": errors, "lead": lead}
    if arguments.predictions:
        data["predictions"] = _predictions(evaluation, ranked, arguments)
    return _reply(
        evaluation, arguments, data | {"warnings": evaluation.warnings}, text, ranked, figure
    )


def _ranking_text(
    ranked: list[ModelResult], lead: dict[str, Any] | None, figure: str, rows: int
) -> str:
    if not ranked:
        return "No model could be judged."
    best = "Best" if figure == "plcc" else f"Best by {figure}"
    text = f"{best} on {rows} rows: {ranked[0]}."
    if lead:
        text += in_words(lead, figure)
    return text


def _evaluation_set(arguments: Evaluation, ci_column: str | None = None) -> EvaluationSet:
    table, target = rated_table(arguments.features, arguments.target_column)
    # A key column that the caller names may be the one that holds the sources.
    sources = source_column(table, arguments.source_column) or (
        arguments.key_column and table.find(arguments.key_column)
    )
    selection = select(table, arguments.split, arguments.key_column, sources)
    return EvaluationSet(table, target, selection, ci_column)


def _result_of(found: Prediction, evaluation: EvaluationSet, arguments: Evaluation) -> ModelResult:
    about = {"features": evaluation.table.path, "split": arguments.split}
    result = evaluation.judge(found.name, found.values, found.facts | about)
    if result.entry["plcc"] < 0:
        way = "by the size of its correlation" if result.sign < 0 else "as if it were wrong"
        message = f"Its scores fall as the target rises. It is ranked {way}."
        result.entry["warnings"].append(notice("negative_correlation", message))
    return result


def _groups(evaluation: EvaluationSet, column: str) -> dict[str, Rows]:
    header = evaluation.table.require(column, "group_by must name one.")
    names, places = evaluation.table.groups(header)
    places = places[evaluation.rows]
    present = np.unique(places)
    if len(present) > _MOST_GROUPS:
        message = f"{header} has {len(present)} values, and group_by takes {_MOST_GROUPS} at most"
        raise ToolError("invalid_arguments", message, "Name a column such as codec or source.")
    return {names[each]: np.flatnonzero(places == each) for each in present}


def _in_group(evaluation: EvaluationSet, result: ModelResult, part: Rows) -> dict[str, Any]:
    """Return a model's figures for one group of rows.

    The mapping is that of all rows, so `bias` shows a group that a model flatters.
    """
    predicted, target = result.panel.predicted[part], evaluation.target[part]
    bias = None if result.mapped is None else float(np.mean(result.mapped[part] - target))
    figures = {"plcc": pearson(predicted, target), "srocc": spearman(predicted, target)}
    figures |= evaluation.after_mapping(result.mapped, part) | {"bias": bias}
    return {"n": len(part)} | {k: v if v is None else round(v, 6) for k, v in figures.items()}


def _predictions(
    evaluation: EvaluationSet, ranked: list[ModelResult], given: Evaluation
) -> list[dict[str, Any]]:
    table = evaluation.table
    name_counts = Counter(each.name for each in ranked)
    named = {e.name if name_counts[e.name] == 1 else str(e.entry["model"]): e for e in ranked}
    labels = dict.fromkeys(
        filter(None, (table.find("key", "name"), table.find(given.key_column or "key")))
    )
    texts = {header: table.texts(header, evaluation.rows) for header in labels}
    return [
        {
            "row": int(row) + 1,
            **{header: each[n] for header, each in texts.items()},
            "target": float(evaluation.target[n]),
            "predicted": {k: round(float(e.panel.predicted[n]), 6) for k, e in named.items()},
            "mapped": {
                k: round(float(e.mapped[n]), 6) for k, e in named.items() if e.mapped is not None
            },
        }
        for n, row in enumerate(evaluation.rows)
    ]


def _reply(
    evaluation: EvaluationSet,
    arguments: Evaluation,
    data: dict[str, Any],
    text: str,
    ranked: list[ModelResult],
    figure: str,
) -> Reply:
    baseline, panels = evaluation.baseline, [each.panel for each in ranked]
    data |= {"baseline": baseline and baseline.entry}
    if baseline and ranked:
        data["lead_over_baseline"] = evaluation.lead(ranked[0], baseline, figure)
        if ranked[0].entry.get("column") != baseline.entry["column"]:
            text += in_words(data["lead_over_baseline"], figure)
        if all(each.entry.get("column") != baseline.entry["column"] for each in ranked[:5]):
            panels = [*panels[:5], baseline.panel]
    text += warned([each for one in ranked for each in one.entry["warnings"]] + evaluation.warnings)
    if not (arguments.plot and panels):
        return Reply({"text": text} | data, failure="" if ranked else text)
    picture = scatter_plot(panels, evaluation.target, evaluation.target_name)
    return Reply({"text": text} | data, (Image(picture),), failure="" if ranked else text)
