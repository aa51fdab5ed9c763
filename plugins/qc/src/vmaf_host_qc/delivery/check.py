"""Checking one title: its master is decoded once, for all the encodes that are not yet known."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import attrs
import av
import numpy as np

from vmaf_host import Context, ToolError
from vmaf_host_media.api import (
    Sound,
    Source,
    VideoInfo,
    identity,
    is_manifest,
    members_of,
    split_name,
)
from vmaf_host_qc.declared import Package
from vmaf_host_qc.delivery.inventory import Item
from vmaf_host_qc.delivery.memory import Memory
from vmaf_host_qc.delivery.policy import Policy
from vmaf_host_qc.delivery.row import Row
from vmaf_host_qc.delivery.titles import Title
from vmaf_host_qc.delivery.verdict import Findings, judge
from vmaf_host_qc.pictures.metric import NAME
from vmaf_host_qc.sound.faults import Soundtrack, hear, joins
from vmaf_host_qc.sound.tracks import Track, listen
from vmaf_host_scoring.api import UNTRUSTWORTHY, Failure, Report, Scorer, turned

_FAULTS = ToolError, OSError, av.FFmpegError
_AT_ONCE = 24
_PICTURE_BYTES, _MOST_PICTURES = 150_000, 8


@attrs.frozen(kw_only=True)
class Checker:
    """What stays the same from title to title."""

    policy: Policy
    memory: Memory
    cache: bool
    with_pictures: bool

    def scorer(self, master: Source | None, context: Context, **more: object) -> Scorer:
        options = dict(self.policy.options)
        features = options.get("feature") or []
        features = [features] if isinstance(features, str) else features
        if isinstance(features, list):
            features = [f"{NAME}=master=true" if master else NAME, *features]
        columns = dict.fromkeys(each.column for each in self.policy.rules() if each.column)
        return Scorer(master, options | {"feature": features} | more, columns, context)

    def rows(self, title: Title, context: Context) -> list[Row]:
        rows: list[Row] = []
        with _TitleCheck(self, title, context) as check:
            for first in range(0, len(title.encodes), _AT_ONCE):
                rows += check.rows(title.encodes[first : first + _AT_ONCE])
        return rows


class _TitleCheck(ExitStack):
    """It holds the sound that several encodes are compared with, or share."""

    def __init__(self, checker: Checker, title: Title, context: Context) -> None:
        super().__init__()
        self._checker, self._title, self._context = checker, title, context
        self._policy, self._memory = checker.policy, checker.memory
        self._master: Source | None = None
        self._soundtrack: Soundtrack | None = None
        self._heard: dict[tuple[Sound, tuple[int, ...]], list[Track]] = {}
        self._packages: dict[Path, Package] = {}
        self._members: dict[Path, str] = {}

    def rows(self, encodes: list[Item]) -> Iterator[Row]:
        master, waiting = self._title.master, dict[Item, tuple[Source, str]]()
        try:
            if master:
                self._master = self._source(master)
            scorer = self._checker.scorer(self._master, self._context)
        except _FAULTS as error:
            yield from (self._failed(each, error) for each in encodes)
            return
        for encode in encodes:
            try:
                source = self._source(encode)
                key = self._memory.key(
                    scorer.key(source), self._siblings(source), self._policy.limits
                )
            except _FAULTS as error:
                yield self._failed(encode, error)
                continue
            if row := self._known_row(encode, key, scorer):
                yield row
            else:
                waiting[encode] = source, key
        reports = self._reports(
            scorer, list(dict.fromkeys(source for source, _ in waiting.values()))
        )
        for encode, (source, key) in waiting.items():
            try:
                if isinstance(report := reports[source], Exception):
                    yield self._failed(encode, report)
                    continue
                row = self._row(encode, source, key, report, scorer)
            except _FAULTS as error:
                yield self._failed(encode, error)
            else:
                self._memory.put(self._row_key(encode, key), row)
                yield row

    def _source(self, item: Item) -> Source:
        if item.error:
            raise item.error
        return Source((self._context.guard.input_source(item.path),))

    def _siblings(self, source: Source) -> str:
        """A rendition's keyframes are held against the others', so they are part of its key."""
        manifest = split_name(source.paths[0])[0]
        if is_manifest(manifest) and manifest not in self._members:
            known = []
            for path in sorted(members_of(manifest)):
                with suppress(ToolError, OSError):
                    known.append(identity(self._context.guard.input_file(path)))
            self._members[manifest] = self._memory.key(known)
        return self._members.get(manifest, "")

    def _row_key(self, encode: Item, key: str) -> str:
        policy, title = self._policy, self._title
        terms = [(None, policy.general), *policy.sections]
        said = [
            (who, [*map(str, each.rules)], sorted(each.allow), sorted(each.forbid))
            for who, each in terms
        ]
        names = encode.path, encode.name, title.master and title.master.path, title.is_assumed
        return self._memory.key(
            key, said, names, self._checker.with_pictures, self._context.lasting
        )

    def _known_row(self, encode: Item, key: str, scorer: Scorer) -> Row | None:
        row = self._memory.get(self._row_key(encode, key), Row)
        if not (row and all(self._memory.path(each).exists() for each in row.pictures if each)):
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
        except _FAULTS as error:
            reports = dict.fromkeys(sources, error)
            if self._master:  # the fault is the master's
                return reports
        # To say where the damage is, and how the rest looks.
        if damaged := [
            each for each in sources if getattr(reports[each], "code", "") == "corrupt_media"
        ]:
            lenient = self._checker.scorer(self._master, self._context, allow_errors=True)
            with suppress(*_FAULTS):
                again = lenient.reports(damaged, cache=self._checker.cache)
                reports |= {each: again[each] for each in damaged if _says_damage(again[each])}
        return reports

    def _row(self, encode: Item, source: Source, key: str, report: Report, scorer: Scorer) -> Row:
        if not (findings := self._memory.get(key, Findings)):
            self._memory.put(key, findings := self._findings(source, report))
        terms = self._policy.terms_for(encode.name, findings.size[1])
        if self._title.is_assumed:
            note = Failure(
                "only_master", "Its name fits no master's, so it was held to the only one."
            )
            findings = attrs.evolve(findings, declared=[*findings.declared, note])
        failures, warnings = judge(report, findings, terms, self._policy.limits)
        score, master = report.summary.as_played, self._title.master
        is_void = not master or any(each.code in UNTRUSTWORTHY for each in failures)
        return Row(
            reference=str(master.path) if master else None,
            path=str(encode.path),
            failures=failures,
            warnings=warnings,
            as_played=None if is_void or score is None else round(score, 6),
            report_id=report.id,
            size=findings.size,
            bitrate_kbps=report.summary.bitrate_kbps,
            sound=[
                {k: v for k, v in each.items() if v is not None} for each in findings.hearing.tracks
            ],
            pictures=self._pictures(report, failures, scorer)
            if self._checker.with_pictures
            else [],
        )

    def _findings(self, source: Source, report: Report) -> Findings:
        info, (manifest, rendition) = _info(source), split_name(source.paths[0])
        declared = []
        if is_manifest(manifest):
            if manifest not in self._packages:
                self._packages[manifest] = Package(manifest)
            declared = self._packages[manifest].faults(rendition)
        if self._master and not self._soundtrack:
            self._soundtrack = self._listen(self._master, _info(self._master), self)
        with ExitStack() as own:
            # A package's renditions often share their sound.
            soundtrack = self._listen(source, info, self if is_manifest(manifest) else own)
            master = self._soundtrack
            if (
                self._master
                and master
                and len(self._master.sound()) == 1
                and (counts := joins(master, soundtrack))
            ):
                master = self._listen(self._master, _info(self._master), self, counts)
            hearing = hear(master, soundtrack, report, self._policy.limits)
        size = turned((info.geometry.width, info.geometry.height), info.orientation)
        return Findings(size, round(1 / info.frame_seconds, 3), hearing, declared)

    def _listen(
        self, source: Source, info: VideoInfo, closer: ExitStack, counts: tuple[int, ...] = ()
    ) -> Soundtrack:
        seconds, tracks = (info.frame_count or 0) * info.frame_seconds, []
        for sound in source.sound() if info.sound else ():
            # They are all listened to after the scores, so the bar stays full.
            heard = self._heard.get((sound, counts)) or listen(
                sound,
                closer,
                lambda at: self._context.progress(0.999, 1, f"sound, {at:.0f} of {seconds:.0f} s"),
                counts,
            )
            if closer is self:
                self._heard[sound, counts] = heard
            tracks += heard
        return Soundtrack(tracks, info.first_timestamp)

    def _pictures(
        self, report: Report, failures: list[Failure], scorer: Scorer
    ) -> list[str | None]:
        rows = [_worst_row(report, each) for each in failures]
        names = {}
        for row in list(dict.fromkeys(rows))[:_MOST_PICTURES]:
            with suppress(ToolError):  # such as a frame that is too damaged to show
                names[row] = self._memory.keep(scorer.picture(report, row, _PICTURE_BYTES))
        return [names.get(row) for row in rows]

    def _failed(self, encode: Item, error: Exception) -> Row:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or isinstance(
            error, MemoryError
        ):
            raise error  # which is no fault of the file
        master = self._title.master
        return Row.of_error(master.path if master else None, encode.path, error)


def _info(source: Source) -> VideoInfo:
    with closing(source.open(allow_errors=True)) as video:
        return video.info


def _says_damage(answer: Report | Exception) -> bool:
    return isinstance(answer, Report) and any(
        each.code == "decode_errors" for each in answer.warnings
    )


def _worst_row(report: Report, failure: Failure) -> int:
    times = report.rows.time
    first = min(len(times) - 1, int(np.searchsorted(times, (failure.start or 0) - 1e-3)))
    stop = max(
        first + 1,
        int(np.searchsorted(times, np.inf if failure.end is None else failure.end - 1e-3)),
    )
    name = failure.code if failure.code in report.played else str(report.key)
    if failure.rule:
        name = next((each for each in report.played if failure.rule.startswith(f"{each}.")), name)
    scores = report.on_screen(name)[first:stop] * report.scales[name].sign
    return first + int(np.nan_to_num(scores, nan=np.inf).argmin())
