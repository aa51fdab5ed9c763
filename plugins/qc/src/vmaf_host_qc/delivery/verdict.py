"""Turning all that was found into a row's failures and warnings."""

import math
from collections.abc import Iterator

import attrs

from vmaf_host_qc.delivery.causes import without_symptoms
from vmaf_host_qc.delivery.examine import Findings
from vmaf_host_qc.delivery.policy import RuleSet
from vmaf_host_qc.facts.rule import FactRule
from vmaf_host_qc.faults import Finding, at_each, merged, whole_of
from vmaf_host_qc.pictures.faults import FLICKER
from vmaf_host_scoring.api import UNTRUSTWORTHY, Failure, Report, Rule

_PATCH = 0.2
"""A patch covers less than this share of the picture."""
_PLACED = {
    "decode_errors": "The video is damaged",
    "wrong_pictures": "The picture is blank, ruined or of something else",
}


def judge(
    report: Report, findings: Findings, rule_set: RuleSet
) -> tuple[list[Failure], list[Failure]]:
    """Return a row's failures and its warnings."""
    every = (*findings.found, *_of_the_score(report, findings))
    found = [attrs.evolve(each, is_fault=_fails(each, rule_set)) for each in every]
    found = _as_patches(found, report, rule_set) or without_symptoms(found, rule_set.forbid)
    failures = list(dict.fromkeys(each.failure for each in found if each.is_fault))
    # A score that means nothing breaks no rule, and keeps none.
    is_void = is_untrusted(report, rule_set)
    rules = (e for e in rule_set.rules if not (is_void and isinstance(e, Rule) and e.is_of_scores))
    broken = [each for rule in rules if (each := _broken(rule, report, findings))]
    warnings = [
        attrs.evolve(each, start=None, end=None)
        if (each.start, each.end) == whole_of(report)
        else each
        for each in (each.failure for each in found if not each.is_fault)
    ]
    return broken + failures, warnings


def judge_facts(findings: Findings, rule_set: RuleSet) -> tuple[list[Failure], list[Failure]]:
    """Return the failures and the warnings of a row whose pictures were not checked."""
    rules = (each for each in rule_set.rules if isinstance(each, FactRule))
    failures = [each for rule in rules if (each := rule.failure(findings.facts))]
    failures += [each.failure for each in findings.found if _fails(each, rule_set)]
    return failures, [each.failure for each in findings.found if not _fails(each, rule_set)]


def _as_patches(found: list[Finding], report: Report, rule_set: RuleSet) -> list[Finding] | None:
    """Return the findings without content_mismatch, if only small patches fail in its stead.

    A bright patch can make dull pictures seem unrelated, and its time and region say more.
    """
    rest = [each for each in found if each.code != "content_mismatch"]
    if len(rest) == len(found) or "content_mismatch" in rule_set.forbid:
        return None
    rest = without_symptoms(rest, rule_set.forbid)
    regions = [each.failure.region for each in rest if each.is_fault]
    most = _PATCH * math.prod(report.size)
    is_small = (each and math.prod(map(int, each.split(":")[:2])) < most for each in regions)
    return rest if regions and all(is_small) else None


def _fails(finding: Finding, rule_set: RuleSet) -> bool:
    # To allow blur is to allow it however it was found.
    names = {finding.code, finding.subject if finding.code == "picture_differs" else None}
    clause = finding.failure.rule
    if clause in rule_set.allow | rule_set.forbid:
        return clause in rule_set.forbid
    return finding.code in rule_set.forbid or (finding.is_fault and not names & rule_set.allow)


def is_untrusted(report: Report, rule_set: RuleSet) -> bool:
    return any(e.code in UNTRUSTWORTHY and e.code not in rule_set.allow for e in report.warnings)


def _of_the_score(report: Report, findings: Findings) -> Iterator[Finding]:
    """Yield the score's warnings, but for those of which the check has said more."""
    said = {"audio_missing", *(each.code for each in findings.found if each.subject is None)}
    for notice in report.warnings:
        code, places = notice.code, report.places.get(notice.code, [])
        if places and code in _PLACED:
            yield from map(Finding.of, at_each(code, _PLACED[code], merged(places, FLICKER)))
        elif code not in said:
            span = (places[0][0], places[-1][1]) if places else whole_of(report)
            is_fault = code in (*UNTRUSTWORTHY, "decode_errors")
            yield Finding(Failure(code, notice.message, *span), is_fault)


def _broken(rule: Rule | FactRule, report: Report, findings: Findings) -> Failure | None:
    return rule.failure(report) if isinstance(rule, Rule) else rule.failure(findings.facts)
