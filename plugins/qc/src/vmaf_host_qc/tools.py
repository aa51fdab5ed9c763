"""The check_delivery tool, which runs here or title by title on a cluster."""

import json
import secrets
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from vmaf_host import Context, ToolError
from vmaf_host_media import plural
from vmaf_host_media.api import Source
from vmaf_host_qc.arguments import OUTPUTS, CheckDelivery, CheckInParts
from vmaf_host_qc.baseline.comparing import Margins, hold_to_baseline
from vmaf_host_qc.baseline.stored import named_rows, read_baseline, write_baseline
from vmaf_host_qc.delivery.check import Checker
from vmaf_host_qc.delivery.encode import Check
from vmaf_host_qc.delivery.examine import offered_checks
from vmaf_host_qc.delivery.policy import Policy, Selector
from vmaf_host_qc.delivery.row import Row
from vmaf_host_qc.delivery.row_cache import RowCache
from vmaf_host_qc.delivery.rules_file import read_policy
from vmaf_host_qc.delivery.titles import Delivery, Title, sort_delivery
from vmaf_host_qc.outputs.markdown import write_markdown
from vmaf_host_qc.outputs.page import write_page
from vmaf_host_qc.outputs.tables import write_csv, write_junit
from vmaf_host_qc.outputs.terms import terms_of
from vmaf_host_qc.outputs.words import spec_in_words
from vmaf_host_scoring.api import Failure

_SHOWN = 3
_MAX_GROWTH = 5.0
_SPARE_CHARACTERS = 2500


def check_delivery(arguments: CheckDelivery, context: Context, run: str = "") -> dict[str, Any]:
    checker, delivery = _prepared(arguments, context, run)
    rows, policy = list(delivery.unmatched), checker.policy
    baseline = read_baseline(arguments.baseline) if arguments.baseline else None
    used: set[Selector] = set()
    for number, title in enumerate(delivery.titles):
        own = checker.rows(title, context.part(number, len(delivery.titles)))
        context.progress(number + 1, len(delivery.titles), "titles")
        rows += own
        names = {str(each.path): each.name for each in title.encodes}
        found = [(names[str(row.path)], row.size and row.size[1]) for row in own]
        used |= {s for s, _ in policy.sections if any(s.fits(*each) for each in found)}
        rows += _missing(policy, title, found)
    specs = [
        each.summary([row.clauses.get(each.name, {}) for row in rows]) for each in policy.specs
    ]
    named = named_rows(rows, delivery)
    growth = _MAX_GROWTH if arguments.max_growth is None else arguments.max_growth
    margins = Margins(arguments.max_drop, growth)
    if baseline:
        rows += hold_to_baseline(named, baseline, margins, policy)
    rows.sort(key=lambda row: (row.passed, row.reference or "", row.path or ""))
    warnings = list(_warnings(policy, used, delivery))
    text = _sentence(rows)
    if arguments.facts_only:
        text += " Only facts were checked, and no picture was looked at."
    for each in specs:
        tried = len(each["held"]) + len(each["broke"])
        text += (
            f" Of {each['name']}, {len(each['held'])} of {plural(tried, 'tested clause')} held, "
            f"and {len(each['not_checked'])} are not checked."
        )
    # Whoever reads one of the files has the command, and no tools.
    in_flags = context.in_flags("check")
    told = [row.reworded(in_flags) for row in rows]
    notes = [in_flags(each["message"]) for each in warnings]
    terms = [*terms_of(policy, rows, facts_only=arguments.facts_only), *map(spec_in_words, specs)]
    if arguments.baseline:
        terms.append(margins.in_words(arguments.baseline.name))
    writers: dict[str, Callable[[Path], None]] = {
        "csv": lambda path: write_csv(path, told),
        "junit": lambda path: write_junit(path, told, [*map(spec_in_words, specs), *notes]),
        "html": lambda path: write_page(path, told, notes, terms, checker),
        "markdown": lambda path: write_markdown(path, told, text, [*notes, *terms], context),
        "save_baseline": lambda path: write_baseline(path, named),
    }
    outputs = {kind: path for kind in OUTPUTS if (path := getattr(arguments, kind))}
    for kind, path in outputs.items():
        with context.write(path, overwrite=arguments.overwrite) as temporary:
            writers[kind](temporary)
    checker.row_cache.trim()
    shown = context.leading(
        (row.as_json() for row in rows[arguments.first_row :]),
        _SPARE_CHARACTERS + len(json.dumps(specs)),
    )
    reply = {
        "passed": all(row.passed for row in rows),
        "text": text,
        "rows": shown,
        "warnings": warnings,
    }
    reply |= {"specs": specs} if specs else {}
    reply |= {"total_rows": len(rows), "failed_rows": sum(not row.passed for row in rows)}
    reply |= {"cached_rows": sum(row.cached for row in rows), **outputs}
    if (following := arguments.first_row + len(shown)) < len(rows):
        cure = f"{len(rows) - following} more: call again with first_row: {following}, or give csv."
        reply["omitted"] = {"rows": cure}
    return reply


def check_in_parts(step: CheckInParts, context: Context) -> dict[str, Any]:
    """Run one step of a check on a cluster.

    The parts leave their rows in the shared home, where the last call finds them.
    """
    arguments = context.check(step.tool, step.arguments)
    if step.is_shared:
        return check_delivery(arguments, context, step.name)
    checker, delivery = _prepared(arguments, context, step.name)
    if not step.share:
        count = min(step.most_parts, len(delivery.titles))
        return {"parts": [{"share": [n, count]} for n in range(count)], "then": {"is_shared": True}}
    own = delivery.titles[step.share[0] :: step.share[1]]
    for number, title in enumerate(own):
        checker.rows(title, context.part(number, len(own)))
    checker.row_cache.trim()
    return {}


def _prepared(arguments: CheckDelivery, context: Context, run: str) -> tuple[Checker, Delivery]:
    """Return the checker and the sorted delivery.

    All that is wrong with the call itself is raised here, before any score.
    """
    checks = offered_checks(context)
    policy = read_policy(arguments, checks, context)
    row_cache = RowCache(context, "" if arguments.cache else run or secrets.token_hex(8))
    checker = Checker(
        policy=policy,
        checks=checks,
        facts_only=arguments.facts_only,
        row_cache=row_cache,
        cache=arguments.cache,
        with_pictures=bool(arguments.html),
    )
    has_masters = bool(arguments.masters or arguments.pairs_file)
    _check_rules(policy, checks, has_masters, arguments)
    try:
        scorer = checker.scorer(Source(()) if has_masters else None, context)
    except ToolError as error:
        raise error.for_arguments(CheckDelivery) from None
    if scorer.writes_files:
        message = "A feature that writes files takes one encode at a time"
        raise ToolError("invalid_arguments", message, "Leave it out of `options`.")
    delivery = sort_delivery(arguments, context)
    videos = {each.path for t in delivery.titles for each in (t.master, *t.encodes) if each}
    context.guard.protect(videos)
    return checker, delivery


def _check_rules(
    policy: Policy, checks: list[Check], has_masters: bool, arguments: CheckDelivery
) -> None:
    """Refuse the rules that this kind of check could never measure."""
    unmeasured = [str(e) for e in policy.score_rules() if e.is_of_scores and not e.column]
    unmeasured += {"audio_offset_ms"} & policy.named_facts()
    if unmeasured and not has_masters:
        hint = "Give `masters`, or name a metric that needs none, as in cambi.max<=5."
        raise ToolError("invalid_rule", f"{unmeasured[0]} needs a master", hint)
    if not arguments.facts_only:
        return
    if rules := policy.score_rules():
        message = f"{rules[0]} needs the pictures, which facts_only does not decode"
        raise ToolError("invalid_rule", message, "Leave out one of the two.")
    possible = {"spec_should", "not_in_baseline"}
    possible |= {code for each in checks if not each.needs_pictures for code in each.warnings}
    forbidden = (code for each in policy.rule_sets() for code in each.forbid if ":" not in code)
    if unseen := sorted(set(forbidden) - possible):
        message = f"{unseen[0]} is forbidden, and facts_only does not look for it"
        raise ToolError("invalid_rule", message, "Leave out one of the two.")
    if not (policy.named_facts() or policy.specs or arguments.baseline or arguments.save_baseline):
        message = "With facts_only and no rule, nothing would be checked"
        raise ToolError("invalid_rule", message, "Give `rules` or `specs`.")


def _missing(policy: Policy, title: Title, found: list[tuple[str, int | None]]) -> Iterator[Row]:
    """Yield a failed row for each required rendition that a title lacks.

    Files that are checked alone make no title, unless a manifest lists them.
    """
    if not title.master and "#" not in title.encodes[0].path.name:
        return
    for wanted in policy.required:
        # One that cannot be read has a failed row already, and only its name to go by.
        heights = (
            (name, height or (wanted.height if str(wanted.height) in name else None))
            for name, height in found
        )
        if not any(wanted.fits(*each) for each in heights):
            of = (
                title.master.path
                if title.master
                else Path(str(title.encodes[0].path).rpartition("#")[0])
            )
            yield Row.failed(
                of, None, Failure("rendition_missing", f"It has no rendition that is {wanted}.")
            )


def _warnings(policy: Policy, used: set[Selector], delivery: Delivery) -> Iterator[dict[str, str]]:
    if unused := [str(each) for each, _ in policy.sections if each not in used]:
        message = f"No rendition is {', or '.join(unused[:10])}, so those rules were not applied."
        yield {"code": "rules_unused", "message": message[:800]}
    if policy.required and any(
        not t.master and "#" not in t.encodes[0].path.name for t in delivery.titles
    ):
        message = "Without masters, required renditions are looked for only in manifests."
        yield {"code": "rules_unused", "message": message}
    if ignored := delivery.ignored:
        kinds: dict[str, list[str]] = {}
        for path in sorted(ignored):
            kinds.setdefault(path.suffix.lower(), []).append(path.name[:80])
        # The rarest first, as a misnamed video is likelier to be among those.
        groups = sorted(kinds.values(), key=len)
        listed = [f"{g[0]} and {len(g) - 1} like it" if g[1:] else g[0] for g in groups[:10]]
        if len(groups) > 10:
            listed.append(f"{plural(len(groups) - 10, 'other kind')} of file")
        message = f"Not checked, as hidden or not named like video: {', '.join(listed)}."
        yield {"code": "not_video", "message": message}


def _sentence(rows: list[Row]) -> str:
    failed = [row for row in rows if not row.passed]
    if not failed:
        warned = sum(bool(row.warnings) for row in rows)
        if len(rows) == 1:
            return "The one encode passes, with warnings." if warned else "The one encode passes."
        text = "Both encodes pass" if len(rows) == 2 else f"All {len(rows)} encodes pass"
        return f"{text}, {warned} with warnings." if warned else f"{text}."
    causes = Counter(
        cause for row in failed for cause in dict.fromkeys(f.rule or f.code for f in row.failures)
    )
    listed = [f"{cause} ({count})" for cause, count in causes.most_common(_SHOWN)]
    more = f" and {plural(len(causes) - _SHOWN, 'other cause')}" if len(causes) > _SHOWN else ""
    verb = "fails" if len(failed) == 1 else "fail"
    return f"{len(failed)} of {plural(len(rows), 'row')} {verb}, on {', '.join(listed)}{more}."
