"""Checking one title: its master is decoded once, for all the encodes that are not yet known."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_media.api import (
    Source,
    identity,
    is_manifest,
    members_of,
    split_name,
)
from vmaf_host_qc.delivery import subtitles
from vmaf_host_qc.delivery.encode import Check, Encode
from vmaf_host_qc.delivery.evidence import evidence_of
from vmaf_host_qc.delivery.examine import (
    FILE_ERRORS,
    ClauseEvidence,
    Findings,
    examine,
    identity_of,
)
from vmaf_host_qc.delivery.figures import figures_of
from vmaf_host_qc.delivery.inventory import Item
from vmaf_host_qc.delivery.policy import Policy
from vmaf_host_qc.delivery.readings import TitleReadings
from vmaf_host_qc.delivery.row import Row
from vmaf_host_qc.delivery.row_cache import RowCache
from vmaf_host_qc.delivery.ruin import ruin
from vmaf_host_qc.delivery.titles import Title
from vmaf_host_qc.delivery.verdict import is_untrusted, judge, judge_facts
from vmaf_host_qc.faults import Finding, whole_of
from vmaf_host_qc.pictures.metric import NAME
from vmaf_host_scoring.api import Failure, Report, Rule, Scorer

_AT_ONCE = 24


@attrs.frozen(kw_only=True)
class Checker:
    """The policy and the caches of a check, which stay the same from title to title."""

    policy: Policy
    checks: list[Check]
    facts_only: bool
    row_cache: RowCache
    cache: bool
    with_pictures: bool

    def scorer(self, master: Source | None, context: Context, **more: object) -> Scorer:
        options = dict(self.policy.options)
        features = options.get("feature") or []
        features = [features] if isinstance(features, str) else features
        if isinstance(features, list):
            features = [f"{NAME}=master=true" if master else NAME, *features]
        columns = dict.fromkeys(each.column for each in self.policy.score_rules() if each.column)
        return Scorer(
            master, options | {"feature": features} | more, columns, context, by_tags=True
        )

    def rows(self, title: Title, context: Context) -> list[Row]:
        rows: list[Row] = []
        with _TitleCheck(self, title, context) as check:
            if self.facts_only:
                return [check.row_of_facts(each) for each in title.encodes]
            for first in range(0, len(title.encodes), _AT_ONCE):
                rows += check.rows(title.encodes[first : first + _AT_ONCE])
        return rows


class _TitleCheck(ExitStack):
    """The check of one title, which takes its rows from the cache where it can."""

    def __init__(self, checker: Checker, title: Title, context: Context) -> None:
        super().__init__()
        self._checker, self._title, self._context = checker, title, context
        self._policy, self._row_cache = checker.policy, checker.row_cache
        self._master: Source | None = None
        self._members: dict[Path, str] = {}

    @cached_property
    def _readings(self) -> TitleReadings:
        return self.enter_context(TitleReadings(self._master, self._context))

    def _encode(self, source: Source, report: Report | None) -> Encode:
        return Encode(
            source=source, report=report, limits=self._policy.limits, title=self._readings
        )

    def row_of_facts(self, item: Item) -> Row:
        """Return the row of an encode that is held to rules and clauses alone."""
        try:
            encode = self._encode(self._source(item), None)
            findings = examine(encode, self._checker.checks, self._policy.named_facts())
            broken, clauses = self._by_specs(encode, findings)
            figures = figures_of(encode.source, findings, None)
        except FILE_ERRORS as error:
            return self._failed(item, error)
        rule_set = self._policy.rule_set_for(item.name, findings.size[1])
        failures, warnings = judge_facts(
            attrs.evolve(findings, found=[*broken, *findings.found]), rule_set
        )
        return Row(
            reference=None,
            path=str(item.path),
            failures=failures,
            warnings=warnings,
            size=findings.size,
            bitrate_kbps=findings.facts.whole["bitrate_kbps"],
            sound=_stated(findings.sound),
            clauses=clauses,
            figures=figures,
        )

    def _by_specs(
        self, encode: Encode, findings: Findings
    ) -> tuple[list[Finding], dict[str, dict[str, str]]]:
        """Return the clauses that an encode breaks, and each specification's verdicts."""
        evidence = ClauseEvidence(encode, findings.facts, self._checker.checks)
        judged = {each.name: each.judge(evidence) for each in self._policy.specs}
        broken = [each for found, _ in judged.values() for each in found]
        return broken, {name: verdicts for name, (_, verdicts) in judged.items()}

    def rows(self, encodes: list[Item]) -> Iterator[Row]:
        master = self._title.master
        waiting: dict[Item, tuple[Source, str]] = {}
        try:
            if master:
                self._master = self._source(master)
            scorer = self._checker.scorer(self._master, self._context)
        except FILE_ERRORS as error:
            yield from (self._failed(each, error) for each in encodes)
            return
        for encode in encodes:
            try:
                source = self._source(encode)
                key = self._row_cache.key(
                    scorer.key(source),
                    self._siblings(source),
                    self._policy.limits,
                    identity_of(self._checker.checks),
                )
            except FILE_ERRORS as error:
                yield self._failed(encode, error)
                continue
            if row := self._known_row(encode, key, scorer):
                yield row
            else:
                waiting[encode] = source, key
        yield from self._fresh_rows(waiting, scorer)

    def _fresh_rows(self, waiting: dict[Item, tuple[Source, str]], scorer: Scorer) -> Iterator[Row]:
        """Score and judge the encodes that the cache lacks. Each comes with its source and key."""
        reports = self._reports(
            scorer, list(dict.fromkeys(source for source, _ in waiting.values()))
        )
        for encode, (source, key) in waiting.items():
            try:
                if isinstance(report := reports[source], Exception):
                    yield self._failed(encode, report)
                    continue
                row, is_keyed = self._row(encode, source, key, report)
            except FILE_ERRORS as error:
                yield self._failed(encode, error)
            else:
                if is_keyed:
                    self._row_cache.put(self._row_key(encode, key), row)
                yield row

    def _source(self, item: Item) -> Source:
        if item.error:
            raise item.error
        return Source((self._context.guard.input_source(item.path),))

    def _siblings(self, source: Source) -> str:
        """Return a digest of the files in a rendition's package, or "" if it is in none.

        A rendition's keyframes are held against the others', so their files are part of its key.
        """
        manifest = split_name(source.paths[0])[0]
        if is_manifest(manifest) and manifest not in self._members:
            known = []
            for path in sorted(members_of(manifest)):
                with suppress(ToolError, OSError):
                    known.append(identity(self._context.guard.input_file(path)))
            self._members[manifest] = self._row_cache.key(known)
        return self._members.get(manifest, "")

    def _row_key(self, encode: Item, key: str) -> str:
        policy, title = self._policy, self._title
        rule_set = [(None, policy.general), *policy.sections]
        said = [
            (who, [*map(str, each.rules)], sorted(each.allow), sorted(each.forbid))
            for who, each in rule_set
        ]
        names = encode.path, encode.name, title.master and title.master.path, title.is_assumed
        return self._row_cache.key(
            key, said, policy.specs, names, self._checker.with_pictures, self._context.lasting
        )

    def _known_row(self, encode: Item, key: str, scorer: Scorer) -> Row | None:
        row = self._row_cache.get(self._row_key(encode, key), Row)
        names = (name for each in (row.evidence if row else ()) for name in each.panels.values())
        if not (row and all(map(self._row_cache.picture, names))):
            return None
        # A long delivery outgrows the store of reports, and must not be scored again for that.
        is_stored = row.report_id and scorer.is_stored(row.report_id)
        return attrs.evolve(row, cached=True, report_id=row.report_id if is_stored else None)

    def _reports(self, scorer: Scorer, sources: list[Source]) -> dict[Source, Report | Exception]:
        if not sources:
            return {}
        reports: dict[Source, Report | Exception]
        try:
            reports = scorer.reports(sources, cache=self._checker.cache)
        except FILE_ERRORS as error:
            reports = dict.fromkeys(sources, error)
            if self._master:  # the fault is the master's
                return reports
        # To say where the damage is, and how the rest looks.
        if damaged := [
            each for each in sources if getattr(reports[each], "code", "") == "corrupt_media"
        ]:
            lenient = self._checker.scorer(self._master, self._context, allow_errors=True)
            with suppress(*FILE_ERRORS):
                again = lenient.reports(damaged, cache=self._checker.cache)
                reports |= {each: again[each] for each in damaged if _says_damage(again[each])}
        return reports

    def _row(self, encode: Item, source: Source, key: str, report: Report) -> tuple[Row, bool]:
        """Return an encode's row, and whether the row depends only on what is in its key."""
        examined = self._encode(source, report)
        if not (findings := self._row_cache.get(key, Findings)):
            findings = examine(examined, self._checker.checks, ())
            self._row_cache.put(key, findings)
        rule_set = self._policy.rule_set_for(encode.name, findings.size[1])
        master = self._title.master
        more = [*self._missing_subtitles(encode, examined, findings)]
        if self._title.is_assumed:
            message = "Its name fits no master's, so it was held to the only one."
            more.append(Failure("only_master", message))
        is_void = not master or is_untrusted(report, rule_set)
        if master and not any(isinstance(e, Rule) and e.is_of_scores for e in rule_set.rules):
            more += ruin(report, findings.size, self._policy, self._context, self._checker.cache)
        broken, clauses = self._by_specs(examined, findings)
        found = [*broken, *findings.found, *map(Finding.of, more)]
        failures, warnings = judge(report, attrs.evolve(findings, found=found), rule_set)
        score = report.summary.as_played
        row = Row(
            reference=str(master.path) if master else None,
            path=str(encode.path),
            failures=failures,
            warnings=warnings,
            as_played=None if is_void or score is None else round(score, 6),
            calibrated=None if is_void else report.facts().get("calibrated"),
            report_id=report.id,
            size=findings.size,
            bitrate_kbps=report.summary.bitrate_kbps,
            sound=_stated(findings.sound),
            clauses=clauses,
            figures=figures_of(source, findings, None if is_void else report),
        )
        if self._checker.with_pictures:
            row.evidence = evidence_of(failures, report, findings, rule_set, self._row_cache)
        return row, not findings.lacks_subtitles

    def _missing_subtitles(
        self, item: Item, encode: Encode, findings: Findings
    ) -> Iterator[Failure]:
        if findings.lacks_subtitles and encode.master and encode.report and self._title.master:
            tracks = subtitles.lacking(encode.master, encode.presentation)
            elsewhere = subtitles.TitleSubtitles(
                self._title.master, self._title.encodes, self._context
            )
            if tracks := elsewhere.lacks(tracks, item):
                words = subtitles.in_words(tracks)
                yield Failure("subtitles_missing", words, *whole_of(encode.report))

    def _failed(self, encode: Item, error: Exception) -> Row:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or isinstance(
            error, MemoryError
        ):
            raise error  # which is no fault of the file
        master = self._title.master
        return Row.of_error(master.path if master else None, encode.path, error)


def _stated(tracks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{k: v for k, v in each.items() if v is not None} for each in tracks]


def _says_damage(answer: Report | Exception) -> bool:
    return isinstance(answer, Report) and any(
        each.code == "decode_errors" for each in answer.warnings
    )
