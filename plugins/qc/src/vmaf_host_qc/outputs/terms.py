"""All that a delivery was held to, in sentences, so that a pass cannot hide a loosened limit."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from vmaf_host_qc.delivery.policy import Policy, RuleSet
from vmaf_host_qc.delivery.row import Row
from vmaf_host_qc.faults import Limits
from vmaf_host_qc.pictures.checks import CHECKS
from vmaf_host_scoring.display import short_model

_USUAL_LIMITS: dict[str, Any] = attrs.asdict(Limits()) | {
    name: limit
    for each in CHECKS
    for name, limit in ((each.code, each.limit), (f"added_{each.code}", each.added_limit))
}


def departures(policy: Policy) -> list[str]:
    """Return the kinds of setting that make a check other than the usual one."""
    kinds = {
        "limits of its own": policy.given_limits,
        "scoring options": policy.options,
        "accepted faults": any(each.allow for each in policy.rule_sets()),
    }
    return [name for name, given in kinds.items() if given]


def terms_of(policy: Policy, rows: Sequence[Row], *, facts_only: bool) -> Iterator[str]:
    if not facts_only:
        yield from _of_scoring(policy, rows)
        limits = [_limit(name, value) for name, value in policy.given_limits.items()]
        yield f"Limits: {', '.join(limits)}." if limits else "All limits are the usual ones."
    elif "peak_seconds" in policy.given_limits:
        yield f"Limits: {_limit('peak_seconds', policy.limits.peak_seconds)}."
    yield from _of_rules("all renditions", policy.general)
    for who, rule_set in policy.sections:
        yield from _of_rules(f"renditions {who}", rule_set)
    yield from (f"Each title has a rendition that is {each}." for each in policy.required)


def _of_scoring(policy: Policy, rows: Sequence[Row]) -> Iterator[str]:
    metrics = (row.figures.metric for row in rows if row.figures and row.figures.metric)
    if named := " or ".join(dict.fromkeys(map(_metric, metrics))):
        yield f"The score is {named}. It is the mean over the whole master, as the encode plays."
    against = ", against its master's where it has one" if any(e.reference for e in rows) else ""
    yield f"Every encode's pictures, sound and tracks were checked{against}."
    if options := [f"{name} = {_value(value)}" for name, value in policy.options.items()]:
        yield f"Scoring options: {', '.join(options)}."


def _metric(metric: str) -> str:
    column, _, model = metric.removesuffix(")").partition(" (")
    return (
        f"{column.replace('vmaf', 'VMAF')}, by the model {short_model(model)}" if model else column
    )


def _of_rules(who: str, rule_set: RuleSet) -> Iterator[str]:
    lists = {
        "Rules": map(str, rule_set.rules),
        "Faults that are accepted": sorted(rule_set.allow),
        "Warnings that fail": sorted(rule_set.forbid),
    }
    for kind, items in lists.items():
        if listed := ", ".join(items):
            yield f"{kind}, for {who}: {listed}."


def _limit(name: str, value: object) -> str:
    usual = _USUAL_LIMITS.get(name)
    return f"{name} = {_value(value)}" + ("" if usual is None else f" (usually {_value(usual)})")


def _value(value: object) -> str:
    if isinstance(value, list | tuple):
        return " and ".join(map(_value, value))
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else short_model(str(value))
