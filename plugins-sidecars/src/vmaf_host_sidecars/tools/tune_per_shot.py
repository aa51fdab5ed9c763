"""run_tune_per_shot."""

import base64
import shlex
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_sidecars.arguments import TunePerShot
from vmaf_host_sidecars.tuning.encode import EncodeRecipe, file_argument, input_arguments
from vmaf_host_sidecars.tuning.encoders import settings_for
from vmaf_host_sidecars.tuning.mux import audio_lead, check_output, mux
from vmaf_host_sidecars.tuning.session import (
    Session,
    open_session,
    whole_if_possible,
)


def run_tune_per_shot(arguments: TunePerShot, context: Context) -> dict[str, Any]:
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
    settings = attrs.evolve(
        settings_for(arguments.encoder, arguments, context.cores), joinable=True
    )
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
        if arguments.render:
            check_output(output, master, settings.encoder)
        recipe = EncodeRecipe(master, settings, master.geometry_for(settings.encoder))
        spans = session.shots(arguments.scene_threshold)
        session.expect(1, len(master.frames))
        shots, files, encodes = _tune(session, recipe, spans, target, keep=arguments.render)
        segments = [output.with_name(f"{output.stem}.shot{n:04d}.mp4") for n in range(len(spans))]
        commands = [
            recipe.command(s["crf"], path, span)
            for s, path, span in zip(shots, segments, spans, strict=True)
        ]
        concat = _concat_command(session, segments, spans, output)
        reply = session.common() | {
            "encoder": settings.encoder.name,
            "framerate": float(master.rate),
            "predicate": "bisect",
            **goal.keyed("target", "target_vmaf", target),
            "settings": settings.echo() | {"pix_fmt": recipe.geometry.pix_fmt},
            "encodes": encodes,
            "shots": shots,
            "segment_commands": commands,
            "concat_command": concat,
        }
        if arguments.render:
            reply |= {"output": output, "rendered": _render(session, recipe, files, spans, output)}
    if arguments.format == "csv":
        score = "predicted_vmaf" if goal.scale.is_vmaf else "predicted_score"
        columns = "start_frame", "end_frame", "crf", score, "bitrate_kbps"
        rows = [columns, *([shot[key] for key in columns] for shot in shots)]
        reply["text"] = "".join(",".join(map(str, row)) + "\n" for row in rows)
    elif arguments.format == "shell":
        lines = ["#!/bin/sh", "set -e", *map(shlex.join, [*commands, concat])]
        reply["text"] = "\n".join(lines) + "\n"
    return reply | {"format": arguments.format}


def _tune(
    session: Session, recipe: EncodeRecipe, spans: list[range], target: float, *, keep: bool
) -> tuple[list[dict[str, Any]], list[Path], int]:
    shots, files, encodes, start = [], [], 0, None
    for span in spans:
        prober = session.prober(recipe, [span], keep=keep)
        found = (session.find_with_file if keep else session.find)(prober, target, start)
        if keep:
            if found.crf not in prober.files:
                prober.encode(found.crf)
            files.append(prober.files.pop(found.crf))
            for other in prober.files.values():
                other.unlink()
        probe = prober.probes[found.crf]
        score = round(session.score(probe), 4 if session.goal.scale.is_vmaf else 6)
        shot = {
            "start_frame": span.start,
            "end_frame": span.stop,
            "crf": whole_if_possible(found.crf),
        }
        shot |= session.goal.keyed("predicted_score", "predicted_vmaf", score)
        shots.append(shot | {"bitrate_kbps": probe.bitrate_kbps, "ok": found.is_met})
        if found.is_met:
            start = found.crf
        else:
            session.master.notes.append(
                f"Frames {span.start}-{span.stop - 1} cannot reach {target:g}; see their best."
            )
        encodes += prober.encodes
    return shots, files, encodes


def _render(
    session: Session, recipe: EncodeRecipe, files: list[Path], spans: list[range], output: Path
) -> dict[str, Any]:
    master = session.master
    pieces = [
        (path, float(master.times[span.start])) for path, span in zip(files, spans, strict=True)
    ]
    session.tick.stage = "scoring the joined file"
    with session.context.write(output, overwrite=session.arguments.overwrite) as temporary:
        mux(pieces, master, temporary)
        scores = session.prober(recipe).measure(temporary, master.frames)
    by_shot = [
        round(session.goal.statistics(scores[s.start : s.stop])[session.arguments.statistic], 4)
        for s in spans
    ]
    whole = {name: round(value, 4) for name, value in session.goal.statistics(scores).items()}
    return {
        "frames": len(scores),
        "scores": whole,
        "worst_shot": min(by_shot, key=session.goal.merit),
        "shot_scores": by_shot,
        "bytes": output.stat().st_size,
    }


def _concat_command(
    session: Session, segments: list[Path], spans: list[range], output: Path
) -> list[str]:
    """The list travels inside the command, because a plan writes no file."""
    master = session.master
    listing = "".join(
        "file 'file:{}'\nduration {:.6f}\n".format(
            str(path).replace("'", "'\\''"), master.seconds(span)
        )
        for path, span in zip(segments, spans, strict=True)
    )
    data = base64.b64encode(listing.encode("utf-8", "surrogateescape")).decode()
    argv = [
        "ffmpeg",
        "-itsoffset",
        f"{audio_lead(master):.6f}",
        "-f",
        "concat",
        "-safe",
        "0",
        "-protocol_whitelist",
        "data,file",
        "-i",
        f"data:text/plain;base64,{data}",
    ]
    audio = (
        []
        if not master.video.info.sound
        else [*input_arguments(master), "-map", "0:v", "-map", "1:a?"]
    )
    return [*argv, *audio, "-c", "copy", file_argument(output)]
