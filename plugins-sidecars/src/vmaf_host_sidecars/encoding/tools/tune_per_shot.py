"""The run_tune_per_shot tool."""

import shlex
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_media.api import Source
from vmaf_host_sidecars.encoding.arguments import TunePerShot
from vmaf_host_sidecars.encoding.encoders.registry import settings_for
from vmaf_host_sidecars.encoding.shipping.output import write_file
from vmaf_host_sidecars.encoding.tuning.command import concat_command, encode_command
from vmaf_host_sidecars.encoding.tuning.cost import Cost
from vmaf_host_sidecars.encoding.tuning.encode import recipe_for
from vmaf_host_sidecars.encoding.tuning.enhancement import without_gaming
from vmaf_host_sidecars.encoding.tuning.rows import ShotRow
from vmaf_host_sidecars.encoding.tuning.session import TuningSession, open_session


def run_tune_per_shot(arguments: TunePerShot, context: Context) -> dict[str, Any]:
    return without_gaming(lambda given: _per_shot(given, context), arguments)


def _per_shot(arguments: TunePerShot, context: Context) -> dict[str, Any]:
    if not 0 <= (arguments.scene_threshold or 0) <= 255:
        raise ToolError(
            "invalid_arguments",
            "scene_threshold must be from 0 to 255",
            "Leave it out to detect the cuts.",
        )
    if arguments.render and not arguments.output:
        raise ToolError("invalid_arguments", "render needs output", "Name the file to write.")
    name = arguments.output or "per_shot_encode.mp4"
    if not name.isprintable() or not Path(name).name:
        raise ToolError(
            "invalid_arguments", "output must be a file's name, on one line", "Choose another."
        )
    settings = attrs.evolve(settings_for(arguments.encoder, arguments, context), joinable=True)
    with open_session(arguments, context) as session:
        master, goal = session.master, session.goal
        target, *others = goal.targets(arguments, arguments.target_vmaf, "92")
        if others:
            raise ToolError("invalid_arguments", "The shots take one target", "Give it in target.")
        output = (
            context.guard.output_file(name, overwrite=arguments.overwrite)
            if arguments.render
            else Path(name)
        )
        recipe = recipe_for(master, settings)
        streams = session.streams(recipe, output, is_written=arguments.render)
        cost = Cost(recipe, streams, arguments.max_size_percent)
        spans = session.shots(arguments.scene_threshold)
        session.expect(1, len(master.frames))
        shots, files, totals = _tune(session, cost, spans, target, keep=arguments.render)
        segments = [output.with_name(f"{output.stem}.shot{n:04d}.mp4") for n in range(len(spans))]
        commands = [
            encode_command(recipe, shot.crf, path, span=shot.frames)
            for shot, path in zip(shots, segments, strict=True)
        ]
        concat = concat_command(recipe, list(zip(segments, spans, strict=True)), streams, output)
        reply: dict[str, Any] = session.common() | {
            "encoder": settings.encoder.name,
            "framerate": float(master.rate),
            "predicate": "bisect",
            **goal.keyed("target", "target_vmaf", target),
            "settings": settings.echo(recipe.geometry),
            "encoder_version": settings.version,
            "source_bytes": master.source_bytes,
            **totals,
            "shots": [each.as_json(goal) for each in shots],
            "segment_commands": commands,
            "concat_command": concat,
        }
        if arguments.render:
            reply |= _render(session, cost, files, shots, output)
        size = reply["rendered"]["bytes"] if arguments.render else totals["predicted_size_bytes"]
        master.note(cost.growth_note(size))
        reply["size_percent"] = cost.percent(size)
    if arguments.format == "csv":
        score = "predicted_vmaf" if goal.scale.is_vmaf else "predicted_score"
        columns = "start_frame", "end_frame", "crf", score, "bitrate_kbps"
        rows = [columns, *([shot[key] for key in columns] for shot in reply["shots"])]
        reply["text"] = "".join(",".join(map(str, row)) + "\n" for row in rows)
    elif arguments.format == "shell":
        lines = ["#!/bin/sh", "set -e", *map(shlex.join, [*commands, concat])]
        reply["text"] = "\n".join(lines) + "\n"
    return reply | {"format": arguments.format}


def _tune(
    session: TuningSession, cost: Cost, spans: list[range], target: float, *, keep: bool
) -> tuple[list[ShotRow], list[Path], dict[str, Any]]:
    shots, files = [], []
    encodes, size, seconds = 0, 0.0, 0.0
    start = None
    for span in spans:
        prober = session.prober(cost.recipe, [span], keep=keep, is_shot=True)
        found = (session.find_with_file if keep else session.find)(prober, target, start)
        if keep:
            if found.crf not in prober.files:
                prober.encode(found.crf)
            files.append(prober.files.pop(found.crf))
            for other in prober.files.values():
                other.unlink()
        probe = prober.probes[found.crf]
        score = round(session.score(probe), 4 if session.goal.scale.is_vmaf else 6)
        shots.append(
            ShotRow(
                frames=span,
                crf=found.crf,
                score=score,
                bitrate_kbps=probe.bitrate_kbps,
                is_met=found.is_met,
            )
        )
        if found.is_met:
            start = found.crf
        else:
            session.master.notes.append(
                f"Frames {span.start}-{span.stop - 1} cannot reach {target:g}; see their best."
            )
        encodes += prober.encodes
        size += probe.bitrate_kbps * 125 * session.master.seconds(span)
        seconds += probe.encode_time_ms / 1000
        cost.check(cost.file_bytes(size), f"With the shots up to frame {span.stop}")
    totals = {"encodes": encodes, "predicted_size_bytes": cost.file_bytes(size)}
    return shots, files, totals | {"predicted_encode_seconds": round(seconds, 2)}


def _render(
    session: TuningSession, cost: Cost, files: list[Path], shots: list[ShotRow], output: Path
) -> dict[str, Any]:
    master, goal, recipe = session.master, session.goal, cost.recipe
    spans = [slice(shot.frames.start, shot.frames.stop) for shot in shots]
    starts = (float(master.times[span.start]) for span in spans)
    session.tick.stage = "scoring the joined file"
    with session.context.write(output, overwrite=session.arguments.overwrite) as temporary:
        dropped = write_file(
            list(zip(files, starts, strict=True)), recipe.planned_file, cost.streams, temporary
        )
        cost.check(temporary.stat().st_size, "Once it is joined")
        measured = master.measure(Source((temporary,)), master.frames, session.tick)
    scores = measured.frames[goal.column]
    by_shot = [round(goal.statistics(scores[span])[goal.statistic], 4) for span in spans]
    rendered = {
        "frames": len(scores),
        "scores": {name: round(value, 4) for name, value in goal.statistics(scores).items()},
        "worst_shot": min(by_shot, key=goal.merit),
        "shot_scores": by_shot,
        "bytes": output.stat().st_size,
    }
    return {"output": output, "rendered": rendered, "dropped": list(map(attrs.asdict, dropped))}
