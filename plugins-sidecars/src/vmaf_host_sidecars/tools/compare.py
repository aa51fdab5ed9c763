"""run_compare."""

import time
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import av

from vmaf_host import Context, ToolError
from vmaf_host_sidecars.arguments import Compare
from vmaf_host_sidecars.quoting import command_line
from vmaf_host_sidecars.tuning.encode import EncodeRecipe
from vmaf_host_sidecars.tuning.encoders import Encoder, settings_for
from vmaf_host_sidecars.tuning.goal import Goal
from vmaf_host_sidecars.tuning.mux import check_output, mux, unsupported_codecs
from vmaf_host_sidecars.tuning.probe import Probe, Prober
from vmaf_host_sidecars.tuning.session import (
    Session,
    open_session,
    whole_if_possible,
)

Row = dict[str, Any]

_LONG_SECONDS, _SAMPLED_SECONDS, _SAMPLE_SECONDS = 60, 24, 2


def run_compare(arguments: Compare, context: Context) -> dict[str, Any]:
    started = time.perf_counter()
    names = (arguments.encoders or "libx265,libsvtav1").split(",")
    all_settings = {
        each.encoder.name: each
        for each in (settings_for(n.strip(), arguments, context.cores) for n in names)
    }
    with open_session(arguments, context) as session:
        master, goal = session.master, session.goal
        targets = goal.targets(
            arguments, arguments.target_vmafs or arguments.target_vmaf, "94,96,97,98"
        )
        if arguments.output and (len(all_settings) * len(targets) > 1 or arguments.output_dir):
            raise ToolError(
                "invalid_arguments",
                "output takes one encoder and one target",
                "Give one of each, or output_dir.",
            )
        outputs = {
            (name, t): _output(arguments, session, all_settings[name].encoder, t)
            for name in all_settings
            for t in targets
        }
        spans = _samples(session, arguments.sample_seconds)
        is_whole = not spans or any(outputs.values())
        session.expect(len(outputs), sum(map(len, spans)) + is_whole * len(master.frames))
        rows: list[Row] = []
        for name, settings in all_settings.items():
            try:
                recipe = EncodeRecipe(master, settings, master.geometry_for(settings.encoder))
                rows += list(_rows(session, recipe, spans, {t: outputs[name, t] for t in targets}))
            except ToolError as error:
                if (
                    error.code not in ("unsupported_format", "encoder_failed")
                    or len(all_settings) == 1
                ):
                    raise
                rows += [
                    _row(session.goal, name, target) | {"error": f"{error.message}. {error.hint}"}
                    for target in targets
                ]
    if not any(row["ok"] for row in rows):
        reasons = "; ".join(f"{row['codec']}: {row['error']}" for row in rows)
        raise ToolError("target_unreachable", reasons, "Ease the target, or lift maxrate.")
    reply = session.common() | {"tool_version": metadata.version("vmaf-host-sidecars")}
    reply = {"text": _in_words(goal, rows, arguments.preset)} | reply
    reply["wall_time_ms"] = round((time.perf_counter() - started) * 1000, 1)
    if len(targets) > 1:
        return (
            reply
            | goal.keyed("targets", "target_vmafs", targets)
            | {"schema_version": 2, "rows": rows}
        )
    rows.sort(key=lambda row: (not row["ok"], row["bitrate_kbps"] or 0, row["codec"]))
    return reply | goal.keyed("target", "target_vmaf", targets[0]) | {"rows": rows}


def _in_words(goal: Goal, rows: list[Row], preset: str) -> str:
    met = [row for row in rows if row["ok"]]
    best = min(met, key=lambda row: (-goal.merit(row["target"]), row["bitrate_kbps"]))
    return (
        f"Smallest for {best['target']:g} at preset {preset}: {best['codec']}, CRF "
        f"{best['best_crf']:g}, {best['bitrate_kbps']:.0f} kb/s, {goal.words(best['score'])} "
        f"({'predicted from samples' if best['predicted'] else 'measured'})."
        + f" {len(rows) - len(met)} of {len(rows)} rows failed."
        * (len(met) < len(rows))
    )


def _output(arguments: Compare, session: Session, encoder: Encoder, target: float) -> Path | None:
    master = session.master
    if arguments.output_dir:
        suffix = ".mkv" if unsupported_codecs(".mp4", master, encoder) else ".mp4"
        column = f"{session.goal.column}_" if session.goal.metric else "vmaf"
        name = str(
            arguments.output_dir / f"{master.path.stem}_{encoder.name}_{column}{target:g}{suffix}"
        )
    elif not (name := arguments.output or ""):
        return None
    path = session.context.guard.output_file(name, overwrite=arguments.overwrite)
    check_output(path, master, encoder)
    return path


def _samples(session: Session, seconds: float | None) -> list[range]:
    """Evenly spaced, so that shots count by their length, and each moved into one shot."""
    master = session.master
    count = len(master.frames)
    if seconds is None:
        seconds = _SAMPLED_SECONDS if master.seconds(master.frames) > _LONG_SECONDS else 0
    if not seconds or seconds * master.rate > 0.75 * count:
        return []
    pieces = max(1, round(seconds / _SAMPLE_SECONDS))
    length, shots = max(2, round(seconds * master.rate / pieces)), session.shots()
    spans = []
    for piece in range(pieces):
        middle = (2 * piece + 1) * count // (2 * pieces)
        shot = next(each for each in shots if middle in each)
        home = shot if len(shot) >= length else master.frames
        start = min(max(home.start, middle - length // 2), home.stop - length)
        spans.append(range(start, start + length))
    return spans


def _rows(
    session: Session, recipe: EncodeRecipe, spans: list[range], outputs: dict[float, Path | None]
) -> Iterator[Row]:
    whole = session.prober(recipe, keep=any(outputs.values()))
    sampled = session.prober(recipe, spans) if spans else None
    name = recipe.settings.encoder.name
    for target, output in outputs.items():
        before = whole.encodes + (sampled.encodes if sampled else 0)
        row, prober, start = _row(session.goal, name, target), sampled or whole, None
        if sampled and output:
            start, prober = session.find(sampled, target).crf, whole
            row["first_guess"] = _point(session, sampled.probes[start])
        found = (session.find_with_file if output else session.find)(prober, target, start)
        probe = prober.probes[found.crf]
        row |= {
            "predicted": prober is sampled,
            "encodes": whole.encodes + (sampled.encodes if sampled else 0) - before,
            "settings": recipe.settings.echo() | {"pix_fmt": recipe.geometry.pix_fmt},
            "bisect_samples": _closest(session, prober, found.crf),
        }
        if not found.is_met:
            yield row | {
                "error": session.why_unmet(prober, found, target),
                "best_point": _point(session, probe),
            }
            continue
        if output:
            with session.context.write(output, overwrite=session.arguments.overwrite) as temporary:
                mux([(prober.files[found.crf], 0)], session.master, temporary)
            row |= {"output": output, "size_bytes": output.stat().st_size}
        point = _point(session, probe)
        command = recipe.command(found.crf, output or f"{session.master.path.stem}_{name}.mkv")
        scores = {key: round(value, 6) for key, value in probe.scores.items()}
        yield row | {
            "ok": True,
            "best_crf": point.pop("crf"),
            **point,
            "scores": scores,
            "command": command_line(command),
        }


def _row(goal: Goal, name: str, target: float) -> Row:
    row: Row = {"codec": name, **goal.keyed("target", "target_vmaf", target), "ok": False}
    row |= {"best_crf": -1, **goal.keyed("score", "vmaf_score", None)}
    row |= dict.fromkeys(("bitrate_kbps", "encode_time_ms"))
    versions = {"encoder_version": f"{name} in FFmpeg {av.ffmpeg_version_info}"}
    return row | {"error": "", "adapter": name, "runtime_variant": "", "ffmpeg_bin": ""} | versions


def _closest(session: Session, prober: Prober, crf: float) -> list[Row]:
    nearby = sorted(sorted(prober.probes, key=lambda other: abs(other - crf))[:6])
    return [_point(session, prober.probes[each]) for each in nearby]


def _point(session: Session, probe: Probe) -> Row:
    return {
        "crf": whole_if_possible(probe.crf),
        **session.goal.keyed("score", "vmaf_score", round(session.score(probe), 6)),
        "bitrate_kbps": probe.bitrate_kbps,
        "encode_time_ms": probe.encode_time_ms,
    }
