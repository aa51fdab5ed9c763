"""run_compare."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import Any

from vmaf_host import Context, Image, Reply, ToolError
from vmaf_host_scoring.api import PathShortener, Study, StudyPoint
from vmaf_host_sidecars.arguments import Compare
from vmaf_host_sidecars.encoders.registry import encoder_named, settings_for
from vmaf_host_sidecars.encoders.settings import EncoderSettings
from vmaf_host_sidecars.tuning.encode import recipe_for
from vmaf_host_sidecars.tuning.goal import Goal
from vmaf_host_sidecars.tuning.samples import choose_samples
from vmaf_host_sidecars.tuning.session import Session, open_session
from vmaf_host_sidecars.tuning.trial import Row, Trial, failed_row

_FAIL_ONE_ENCODER = ("unsupported_format", "encoder_failed", "encoder_unavailable")
_FEWEST_TARGETS = 3
_Entry = tuple[str, str]
"""An encoder and a preset."""


def run_compare(arguments: Compare, context: Context) -> Reply:
    started, entries = time.perf_counter(), _entries(arguments, context)
    if arguments.report:
        Study.check_output(arguments.report, context, overwrite=arguments.overwrite)
    errors: dict[_Entry, str] = {}

    @contextmanager
    def failing_alone(entry: _Entry) -> Iterator[None]:
        try:
            yield
        except ToolError as error:
            errors[entry] = f"{error.message}. {error.hint}"
            if error.code not in _FAIL_ONE_ENCODER or len(errors) == len(entries):
                raise

    settings: dict[_Entry, EncoderSettings] = {}
    for entry in entries:
        with failing_alone(entry):
            settings[entry] = settings_for(entry[0], arguments, context, entry[1])
    with open_session(arguments, context) as session:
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
        trials: dict[_Entry, Trial] = {}
        for entry, each in settings.items():
            with failing_alone(entry):
                trials[entry] = Trial(session, arguments, recipe_for(master, each), targets)
        names = _distinct(trials, errors, entries, arguments, session)
        spans, shots = choose_samples(session, arguments.sample_seconds)
        is_whole = not spans or bool(arguments.output or arguments.output_dir)
        frames = sum(map(len, spans)) + is_whole * len(master.frames)
        session.expect(len(names) * len(targets), frames)
        series: dict[str, list[Row]] = {}
        for entry, name in names.items():
            if entry in trials:
                with failing_alone(entry):
                    series[name] = trials[entry].rows(spans, shots)
            if entry in errors:
                blank = (failed_row(goal, entry[0], t, settings.get(entry)) for t in targets)
                series[name] = [row | {"error": errors[entry]} for row in blank]
    rows = [row for each in series.values() for row in each]
    _check_any_met(rows)
    study = _study(session, series).shortened(PathShortener([master.path], context))
    reply = session.common() | {"tool_version": metadata.version("vmaf-host-sidecars")}
    reply["source_bytes"] = master.source_bytes
    if arguments.output or arguments.output_dir:
        lost = {each["message"]: each for row in rows for each in row.get("dropped", ())}
        reply["dropped"] = list(lost.values())
    if len(targets) > 1:
        reply |= goal.keyed("targets", "target_vmafs", targets) | {"schema_version": 2}
        reply["curves"] = [_curve(name, each) for name, each in series.items()]
        reply["bd_rate"] = study.bd_rates() if len(targets) >= _FEWEST_TARGETS else []
    else:
        rows.sort(key=lambda row: (not row["ok"], row["bitrate_kbps"] or 0, row["codec"]))
        reply |= goal.keyed("target", "target_vmaf", targets[0])
    if arguments.report:
        study.write(arguments.report, context, overwrite=arguments.overwrite)
        reply["report"] = arguments.report
    plot = study.plot() if arguments.plot else None
    reply["wall_time_ms"] = round((time.perf_counter() - started) * 1000, 1)
    data = {"text": _in_words(goal, rows, reply), **reply, "rows": rows}
    return Reply(data, (Image(plot),) if plot else ())


def _entries(arguments: Compare, context: Context) -> list[_Entry]:
    """A preset is for every encoder, unless it is written `encoder:preset`."""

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
    entries = [
        (name, preset)
        for name in encoders
        for preset in [p for owner, p in presets if owner in ("", name)] or [arguments.preset]
    ]
    return list(dict.fromkeys(entries))


def _distinct(
    trials: dict[_Entry, Trial],
    errors: dict[_Entry, str],
    entries: list[_Entry],
    arguments: Compare,
    session: Session,
) -> dict[_Entry, str]:
    """The name of each entry's curve. Presets that would run alike are run once."""
    names: dict[_Entry, str] = {}
    for entry in entries:
        encoder, preset = entry
        if entry not in errors:
            recipe = trials[entry].recipe
            preset = recipe.settings.real_preset(recipe.geometry) or ""
        name = f"{encoder} {preset}".strip() if arguments.presets else encoder
        if name in names.values():
            session.master.note(f"Preset {entry[1]} is the same as {name}, which was run once.")
        else:
            names[entry] = name
    return names


def _check_any_met(rows: list[Row]) -> None:
    codes = [(row.pop("code", None), row.pop("hint", "")) for row in rows]
    if not any(row["ok"] for row in rows):
        reasons = "; ".join(f"{row['codec']}: {row['error']}" for row in rows)
        usual = "target_unreachable", "Ease the target, or lift maxrate."
        code, hint = next((each for each in codes if each[0]), usual)
        raise ToolError(code, reasons, hint)


def _curve(name: str, rows: list[Row]) -> dict[str, Any]:
    met = {row["best_crf"]: row for row in rows if row["ok"]}.values()
    points = sorted((row["bitrate_kbps"], row["score"]) for row in met)
    seconds = [row["predicted_encode_seconds"] for row in met]
    mean = round(sum(seconds) / len(seconds), 2) if seconds else None
    return {"name": name, "points": points, "encode_seconds": mean}


def _study(session: Session, series: dict[str, list[Row]]) -> Study:
    is_predicted = any(row.get("predicted") for rows in series.values() for row in rows)
    points = [
        StudyPoint(
            name=f"target {row['target']:g}" + f", CRF {row['best_crf']:g}" * row["ok"],
            groups=[name],
            bitrate_kbps=row["bitrate_kbps"],
            score=row["score"],
            encode_seconds=row.get("predicted_encode_seconds"),
            remark=row["error"],
        )
        for name, rows in series.items()
        for row in rows
    ]
    versions = {row["encoder_version"]: None for rows in series.values() for row in rows}
    notes = ["Only samples were encoded, so the figures are predictions."] * is_predicted
    notes += [*session.master.notes, f"Encoders: {'; '.join(filter(None, versions))}."]
    return Study(
        title=f"Quality ({session.goal.statistic}) against bitrate"
        + ", from samples" * is_predicted,
        source=session.master.path.name,
        scale=session.goal.scale,
        groups=list(series),
        points=points,
        notes=notes,
        is_labelled=False,
    )


def _in_words(goal: Goal, rows: list[Row], reply: dict[str, Any]) -> str:
    met = [row for row in rows if row["ok"]]
    best = min(met, key=lambda row: (-goal.merit(row["target"]), row["bitrate_kbps"]))
    preset = best["settings"]["preset"]
    text = (
        f"Smallest for {best['target']:g}{f' at preset {preset}' * bool(preset)}: {best['codec']}, "
        f"CRF {best['best_crf']:g}, {best['bitrate_kbps']:.0f} kb/s, {goal.words(best['score'])} "
        f"({'predicted from samples' if best['predicted'] else 'measured'}), "
        f"{best['size_percent']:.3g}% of the source's size."
    )
    text += f" {len(rows) - len(met)} of {len(rows)} rows failed." * (len(met) < len(rows))
    for entry in reply.get("bd_rate", ()):
        result = entry.get("error") or f"{entry['percent']:+.1f}%"
        text += f" BD-rate of {entry['group']} against {entry['anchor']}: {result}."
    kinds = dict.fromkeys(each["kind"] for each in reply.get("dropped", ()))
    return text + f" Dropped: {', '.join(kinds)}." * bool(kinds)
