"""eval_model_on_split and compare_models."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from vmaf_host import Context, Image, Reply, ToolError
from vmaf_host_tinyai.arguments import CompareModels, EvalModel, Evaluation
from vmaf_host_tinyai.evaluation.agreement import pearson, spearman
from vmaf_host_tinyai.evaluation.plot import scatter_plot
from vmaf_host_tinyai.evaluation.predict import Prediction, of_column, of_model
from vmaf_host_tinyai.evaluation.split import select, source_column
from vmaf_host_tinyai.evaluation.table import Rows
from vmaf_host_tinyai.evaluation.trial import Judged, Trial, in_words, rated_table, warned
from vmaf_host_tinyai.models.model import notice

_MOST_GROUPS, _MOST_PREDICTED = 200, 100_000


def eval_model_on_split(arguments: EvalModel, context: Context) -> Reply:
    trial = _trial(arguments)
    found = of_model(str(arguments.model), trial.table, trial.rows, arguments, context)
    judged = _judged(found, trial, arguments)
    data = judged.entry | {"warnings": judged.entry["warnings"] + trial.warnings}
    return _reply(trial, arguments, data, f"{judged}, on {trial.size} rows.", [judged], "plcc")


def compare_models(arguments: CompareModels, context: Context) -> Reply:
    trial, figure = _trial(arguments, arguments.ci_column), arguments.rank_by
    groups = _groups(trial, arguments.group_by) if arguments.group_by else {}
    if arguments.predictions and trial.size > _MOST_PREDICTED:
        message = f"predictions lists {_MOST_PREDICTED} rows at most, and these are {trial.size}"
        raise ToolError("invalid_arguments", message, "Choose a split, or leave it out.")
    entrants = [(name, of_model) for name in dict.fromkeys(arguments.models)]
    entrants += [(name, of_column) for name in dict.fromkeys(arguments.columns)]
    ranked, errors = [], []
    for done, (name, predict) in enumerate(entrants):
        context.progress(done, len(entrants), Path(name).name)
        try:
            found = predict(name, trial.table, trial.rows, arguments, context)
            ranked.append(_judged(found, trial, arguments))
        except ToolError as error:
            errors.append({"model": name, **error.for_arguments(CompareModels).as_json()})
        except OSError as error:
            errors.append({"model": name, "error": str(error), "code": "io_error"})
    if any(each.entry[figure] is None for each in ranked):
        message = f"{trial.size} rows are too few for a mapping, so there is no {figure}"
        raise ToolError("too_few_rows", message, "Leave out rank_by.")
    ranked.sort(key=lambda each: -each.merit(figure))
    for each in filter(None, (*ranked, trial.baseline)) if groups else ():
        each.entry["groups"] = {name: _in_group(trial, each, part) for name, part in groups.items()}
    lead = trial.lead(ranked[0], ranked[1], figure) if len(ranked) > 1 else None
    best = f"Best{f' by {figure}' * (figure != 'plcc')} on {trial.size} rows"
    text = f"{best}: {ranked[0]}." if ranked else "No model could be judged."
    text += in_words(lead, figure) if lead else ""
    text = f"{len(errors)} of {len(entrants)} models failed; see errors. " * bool(errors) + text
    data = {"ranked": [each.entry for each in ranked], "errors": errors, "lead": lead}
    if arguments.predictions:
        data["predictions"] = _predictions(trial, ranked, arguments)
    return _reply(trial, arguments, data | {"warnings": trial.warnings}, text, ranked, figure)


def _trial(arguments: Evaluation, ci_column: str | None = None) -> Trial:
    table, target = rated_table(arguments.features, arguments.target_column)
    # A key column that the caller names may be the one that holds the sources.
    sources = source_column(table, arguments.source_column) or (
        arguments.key_column and table.find(arguments.key_column)
    )
    selection = select(table, arguments.split, arguments.key_column, sources)
    return Trial(table, target, selection, ci_column)


def _judged(found: Prediction, trial: Trial, arguments: Evaluation) -> Judged:
    about = {"features": trial.table.path, "split": arguments.split}
    judged = trial.judge(found.name, found.values, found.facts | about)
    if judged.entry["plcc"] < 0:
        way = "by the size of its correlation" if judged.sign < 0 else "as if it were wrong"
        message = f"Its scores fall as the target rises. It is ranked {way}."
        judged.entry["warnings"].append(notice("negative_correlation", message))
    return judged


def _groups(trial: Trial, column: str) -> dict[str, Rows]:
    header = trial.table.require(column, "group_by must name one.")
    names, places = trial.table.groups(header)
    if len(present := np.unique(places := places[trial.rows])) > _MOST_GROUPS:
        message = f"{header} has {len(present)} values, and group_by takes {_MOST_GROUPS} at most"
        raise ToolError("invalid_arguments", message, "Name a column such as codec or source.")
    return {names[each]: np.flatnonzero(places == each) for each in present}


def _in_group(trial: Trial, judged: Judged, part: Rows) -> dict[str, Any]:
    """The mapping is that of all rows, so `bias` shows a group that a model flatters."""
    predicted, target = judged.panel.predicted[part], trial.target[part]
    bias = None if judged.mapped is None else float(np.mean(judged.mapped[part] - target))
    figures = {"plcc": pearson(predicted, target), "srocc": spearman(predicted, target)}
    figures |= trial.after_mapping(judged.mapped, part) | {"bias": bias}
    return {"n": len(part)} | {k: v if v is None else round(v, 6) for k, v in figures.items()}


def _predictions(trial: Trial, ranked: list[Judged], given: Evaluation) -> list[dict[str, Any]]:
    table, times = trial.table, Counter(each.name for each in ranked)
    named = {e.name if times[e.name] == 1 else str(e.entry["model"]): e for e in ranked}
    labels = dict.fromkeys(
        filter(None, (table.find("key", "name"), table.find(given.key_column or "key")))
    )
    texts = {header: table.texts(header, trial.rows) for header in labels}
    return [
        {
            "row": int(row) + 1,
            **{header: each[n] for header, each in texts.items()},
            "target": float(trial.target[n]),
            "predicted": {k: round(float(e.panel.predicted[n]), 6) for k, e in named.items()},
            "mapped": {
                k: round(float(e.mapped[n]), 6) for k, e in named.items() if e.mapped is not None
            },
        }
        for n, row in enumerate(trial.rows)
    ]


def _reply(
    trial: Trial,
    arguments: Evaluation,
    data: dict[str, Any],
    text: str,
    ranked: list[Judged],
    figure: str,
) -> Reply:
    baseline, panels = trial.baseline, [each.panel for each in ranked]
    data |= {"baseline": baseline and baseline.entry}
    if baseline and ranked:
        data["lead_over_baseline"] = trial.lead(ranked[0], baseline, figure)
        if ranked[0].entry.get("column") != baseline.entry["column"]:
            text += in_words(data["lead_over_baseline"], figure)
        if all(each.entry.get("column") != baseline.entry["column"] for each in ranked[:5]):
            panels = [*panels[:5], baseline.panel]
    text += warned([each for one in ranked for each in one.entry["warnings"]] + trial.warnings)
    if not (arguments.plot and panels):
        return Reply({"text": text} | data, failure="" if ranked else text)
    picture = scatter_plot(panels, trial.target, trial.target_name)
    return Reply({"text": text} | data, (Image(picture),), failure="" if ranked else text)
