"""The run_compare tool."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from typing import Any

import attrs

from vmaf_host import Context, Image, Reply, ToolError
from vmaf_host_media.api import HDR_CURVES, Source
from vmaf_host_scoring.api import Rule
from vmaf_host_scoring.display import PathShortener, Study, StudyPoint
from vmaf_host_sidecars.encoding.arguments import DEFAULT_MODEL, Compare
from vmaf_host_sidecars.encoding.encoders.registry import encoder_named, settings_for
from vmaf_host_sidecars.encoding.encoders.settings import EncoderSettings
from vmaf_host_sidecars.encoding.tuning.curve import CurveSearch
from vmaf_host_sidecars.encoding.tuning.encode import recipe_for
from vmaf_host_sidecars.encoding.tuning.enhancement import without_gaming
from vmaf_host_sidecars.encoding.tuning.goal import Goal
from vmaf_host_sidecars.encoding.tuning.rows import CompareRow
from vmaf_host_sidecars.encoding.tuning.session import TuningSession, open_session

_FAIL_ONE_ENCODER = ("unsupported_format", "encoder_failed", "encoder_unavailable")
_FEWEST_TARGETS = 3
_Entry = tuple[str, str]
"""An entry is the name of an encoder and that of a preset."""
NewSearch = Callable[[TuningSession, EncoderSettings, list[float]], CurveSearch]


class _EntryErrors:
    """The errors of the entries that failed, while the others go on."""

    def __init__(self, entries: list[_Entry]) -> None:
        self._count = len(entries)
        self.messages: dict[_Entry, str] = {}

    @contextmanager
    def failing_alone(self, entry: _Entry) -> Iterator[None]:
        """Note an entry's error, and raise it if it is not the encoder's or all entries failed."""
        try:
            yield
        except ToolError as error:
            self.messages[entry] = f"{error.message}. {error.hint}"
            if error.code not in _FAIL_ONE_ENCODER or len(self.messages) == self._count:
                raise


def run_compare(arguments: Compare, context: Context) -> Reply:
    def new_search(
        session: TuningSession, settings: EncoderSettings, targets: list[float]
    ) -> CurveSearch:
        return CurveSearch(session, arguments, recipe_for(session.master, settings), targets)

    return without_gaming(lambda given: compare(given, context, new_search), arguments)


def compare(
    arguments: Compare, context: Context, new_search: NewSearch, rules: Sequence[Rule] = ()
) -> Reply:
    started, entries = time.perf_counter(), _entries(arguments, context)
    if arguments.report:
        Study.check_output(arguments.report, context, overwrite=arguments.overwrite)
    errors = _EntryErrors(entries)
    settings: dict[_Entry, EncoderSettings] = {}
    for entry in entries:
        with errors.failing_alone(entry):
            settings[entry] = settings_for(entry[0], arguments, context, entry[1])
    with open_session(arguments, context, rules) as session:
        master, goal = session.master, session.goal
        targets = goal.targets(
            arguments, arguments.target_vmafs or arguments.target_vmaf, "94,96,97,98"
        )
        if arguments.output and (len(entries) * len(targets) > 1 or arguments.output_dir):
            raise ToolError(
                "invalid_arguments",
                "output takes one encoder, one preset and one target",
                "Give one of each, or output_dir.",
            )
        searches: dict[_Entry, CurveSearch] = {}
        for entry, each in settings.items():
            with errors.failing_alone(entry):
                searches[entry] = new_search(session, each, targets)
        names = _distinct(searches, errors.messages, entries, arguments, session)
        series = _search_curves(session, names, searches, settings, targets, errors)
        calibrated = _calibrated(session, series)
    reply = _reply(arguments, session, series, targets)
    if calibrated:
        reply |= {"calibrated": calibrated, "notes": [*reply["notes"], calibrated["text"]]}
    study = _study(session, series).shortened(PathShortener([master.path], context))
    if len(targets) > 1:
        reply["bd_rate"] = study.bd_rates() if len(targets) >= _FEWEST_TARGETS else []
    if arguments.report:
        study.write(arguments.report, context, overwrite=arguments.overwrite)
        reply["report"] = arguments.report
    plot = study.plot() if arguments.plot else None
    reply["wall_time_ms"] = round((time.perf_counter() - started) * 1000, 1)
    rows = [row for each in series.values() for row in each]
    if len(targets) == 1:
        rows.sort(key=lambda e: (not e.met, e.met.point.bitrate_kbps if e.met else 0, e.encoder))
    data = {"text": _in_words(goal, rows, reply), **reply, "rows": [e.as_json(goal) for e in rows]}
    return Reply(data, (Image(plot),) if plot else ())


def _search_curves(
    session: TuningSession,
    names: dict[_Entry, str],
    searches: dict[_Entry, CurveSearch],
    settings: dict[_Entry, EncoderSettings],
    targets: list[float],
    errors: _EntryErrors,
) -> dict[str, list[CompareRow]]:
    """Return the rows of each curve by its name. An entry that failed has rows that say why."""
    frames = max((each.frames_of_a_probe() for each in searches.values()), default=0)
    session.expect(len(names) * len(targets), frames)
    series: dict[str, list[CompareRow]] = {}
    for entry, name in names.items():
        if entry in searches:
            with errors.failing_alone(entry):
                series[name] = searches[entry].rows()
        if error := errors.messages.get(entry):
            series[name] = [
                CompareRow(encoder=entry[0], target=t, settings=settings.get(entry), error=error)
                for t in targets
            ]
    return series


def _calibrated(
    session: TuningSession, series: dict[str, list[CompareRow]]
) -> dict[str, Any] | None:
    """Return the figure for HDR of the one file that was written, if it needs one."""
    files = [row.met.file for rows in series.values() for row in rows if row.met and row.met.file]
    master = session.master
    if len(files) != 1 or master.stored.transfer not in HDR_CURVES:
        return None
    return master.scorer.calibrated(Source((files[0].path,)), master.frames)


def _reply(
    arguments: Compare,
    session: TuningSession,
    series: dict[str, list[CompareRow]],
    targets: list[float],
) -> dict[str, Any]:
    """Return what the reply says of the call as a whole, or raise if no target was met."""
    goal, rows = session.goal, [row for each in series.values() for row in each]
    _check_any_met(rows)
    reply = session.common() | {"tool_version": metadata.version("vmaf-host-sidecars")}
    reply["source_bytes"] = session.master.source_bytes
    if arguments.output or arguments.output_dir:
        files = (row.met.file for row in rows if row.met and row.met.file)
        lost = dict.fromkeys(each for file in files for each in file.dropped)
        reply["dropped"] = [attrs.asdict(each) for each in lost]
    if len(targets) == 1:
        return reply | goal.keyed("target", "target_vmaf", targets[0])
    reply |= goal.keyed("targets", "target_vmafs", targets) | {"schema_version": 2}
    return reply | {"curves": [_curve(name, each) for name, each in series.items()]}


def _entries(arguments: Compare, context: Context) -> list[_Entry]:
    """Return the entries to compare.

    A preset is for every encoder, unless it is written `encoder:preset`.
    """

    def named(name: str) -> str:
        return encoder_named(name, context).name

    encoders = list(map(named, (arguments.encoders or "libx265,libsvtav1").split(",")))
    written = (
        each.strip().rpartition(":") for text in arguments.presets for each in text.split(",")
    )
    presets = [(owner and named(owner), preset) for owner, _, preset in written]
    if strays := {owner for owner, _ in presets} - {"", *encoders}:
        message = f"presets names {', '.join(sorted(strays))}, which is not among the encoders"
        raise ToolError("invalid_arguments", message, "Add it to encoders.")
    entries = []
    for name in encoders:
        own = [preset for owner, preset in presets if owner in ("", name)]
        entries += [(name, preset) for preset in own or [arguments.preset]]
    return list(dict.fromkeys(entries))


def _distinct(
    searches: dict[_Entry, CurveSearch],
    errors: dict[_Entry, str],
    entries: list[_Entry],
    arguments: Compare,
    session: TuningSession,
) -> dict[_Entry, str]:
    """Return the name of each entry's curve. Presets that would run alike are run once."""
    names: dict[_Entry, str] = {}
    for entry in entries:
        encoder, preset = entry
        if entry not in errors:
            recipe = searches[entry].recipe
            preset = recipe.settings.real_preset(recipe.geometry) or ""
        name = f"{encoder} {preset}".strip() if arguments.presets else encoder
        if name in names.values():
            session.master.note(f"Preset {entry[1]} is the same as {name}, which was run once.")
        else:
            names[entry] = name
    return names


def _check_any_met(rows: list[CompareRow]) -> None:
    if any(row.met for row in rows):
        return
    reasons = "; ".join(f"{row.encoder}: {row.error}" for row in rows)
    if refusal := next((row.refusal for row in rows if row.refusal), None):
        raise ToolError(refusal.code, reasons, refusal.hint)
    is_capped = any(row.settings and row.settings.maxrate for row in rows)
    hint = "Ease the target, or lift `maxrate`." if is_capped else "Ease the target."
    raise ToolError("target_unreachable", reasons, hint)


def _curve(name: str, rows: list[CompareRow]) -> dict[str, Any]:
    met = {row.met.point.crf: row.met for row in rows if row.met}.values()
    points = sorted((each.point.bitrate_kbps, each.point.score) for each in met)
    seconds = [each.forecast.predicted_encode_seconds for each in met]
    mean = round(sum(seconds) / len(seconds), 2) if seconds else None
    return {"name": name, "points": points, "encode_seconds": mean}


def _study_point(curve: str, row: CompareRow) -> StudyPoint:
    name, met = f"target {row.target:g}", row.met
    return StudyPoint(
        name=f"{name}, CRF {met.point.crf:g}" if met else name,
        groups=[curve],
        bitrate_kbps=met.point.bitrate_kbps if met else None,
        score=met.point.score if met else None,
        encode_seconds=met.forecast.predicted_encode_seconds if met else None,
        remark=row.error,
    )


def _study(session: TuningSession, series: dict[str, list[CompareRow]]) -> Study:
    points = [_study_point(name, row) for name, rows in series.items() for row in rows]
    versions = {row.encoder_version: None for rows in series.values() for row in rows}
    title, notes = f"Quality ({session.goal.statistic}) against bitrate", []
    if any(row.is_predicted for rows in series.values() for row in rows):
        title += ", from samples"
        notes.append("Only samples were encoded, so the figures are predictions.")
    notes += [*session.master.notes, f"Encoders: {'; '.join(filter(None, versions))}."]
    return Study(
        title=title,
        source=session.master.path.name,
        scale=session.goal.scale,
        groups=list(series),
        points=points,
        notes=notes,
        is_labelled=False,
        model=(session.goal.model or DEFAULT_MODEL) if session.goal.scale.is_vmaf else None,
        outcome=_smallest(series, session.goal),
    )


def _smallest(series: dict[str, list[CompareRow]], goal: Goal) -> str:
    """Say which curve needs the fewest bits for each target, the highest first."""
    rates: dict[float, list[tuple[float, str]]] = {}
    for name, rows in series.items():
        for row in rows:
            if row.met:
                rates.setdefault(row.target, []).append((row.met.point.bitrate_kbps, name))
    if not rates:
        return "No encoder reached a target, so none wins."
    winners, sentences = set(), []
    for target in sorted(rates, key=goal.merit, reverse=True):
        (rate, name), *others = sorted(rates[target])
        savings = [f"{1 - rate / its_rate:.1%} less than {other}" for its_rate, other in others]
        lead = f", which is {', and '.join(savings)}" if savings else ""
        who = name if others or len(series) == 1 else f"Only {name}"
        sentences.append(f"{who} reaches {goal.words(target)} with {rate:.0f} kb/s{lead}.")
        winners.add(name)
    if len(series) > 1:
        sentences.insert(0, "None wins at every target." if len(winners) > 1 else f"{name} wins.")
    return " ".join(sentences)


def _in_words(goal: Goal, rows: list[CompareRow], reply: dict[str, Any]) -> str:
    met = [(row, row.met) for row in rows if row.met]
    row, best = min(met, key=lambda e: (-goal.merit(e[0].target), e[1].point.bitrate_kbps))
    preset, point = (row.shown_settings or {}).get("preset"), best.point
    aim = f"{row.target:g} at preset {preset}" if preset else f"{row.target:g}"
    text = (
        f"Smallest for {aim}: {row.encoder}, "
        f"CRF {point.crf:g}, {point.bitrate_kbps:.0f} kb/s, {goal.words(point.score)} "
        f"({'predicted from samples' if row.is_predicted else 'measured'}), "
        f"{best.size_percent:.3g}% of the source's size."
    )
    if len(met) < len(rows):
        text += f" {len(rows) - len(met)} of {len(rows)} rows failed."
    for entry in reply.get("bd_rate", ()):
        result = entry.get("error") or f"{entry['percent']:+.1f}%"
        text += f" BD-rate of {entry['group']} against {entry['anchor']}: {result}."
    kinds = dict.fromkeys(each["kind"] for each in reply.get("dropped", ()))
    if kinds:
        text += f" Dropped: {', '.join(kinds)}."
    return text
