"""The vmaf_per_shot tool."""

import json
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from vmaf_host import Context, ToolError
from vmaf_host_media.api import Scan, Source, scan
from vmaf_host_sidecars.progress import Ticker
from vmaf_host_sidecars.settings import PER_SHOT_VARIABLE
from vmaf_host_sidecars.vmafx.arguments import PerShot
from vmaf_host_sidecars.vmafx.bridge import HelperProgram, reference_of

_PROGRAM = HelperProgram("vmaf-perShot", PER_SHOT_VARIABLE)
_MOST_SHOTS = 4096
_CSV_FORMATS = {"mean_complexity": ".6f", "mean_motion": ".6f", "predicted_crf": ".2f"}
_NOTE = "predicted_crf is a heuristic, and nothing was encoded; run_tune_per_shot measures it."


def vmaf_per_shot(arguments: PerShot, context: Context) -> dict[str, Any]:
    source = reference_of(arguments)
    reply = {"format": arguments.format, "exit_code": 0, "stderr": "", "note": _NOTE}
    if _PROGRAM.wanted(arguments.engine):
        return reply | _bridged(arguments, source) | {"engine": "cli", "detector": "threshold"}
    with closing(source.open(threads=context.cores)) as video:
        found = scan(video, Ticker(context, video.info.frame_count))
    spans = found.shots(arguments.diff_threshold)
    if len(spans) > _MOST_SHOTS:
        raise ToolError(
            "too_many_shots",
            f"There are {len(spans)} shots; the most is {_MOST_SHOTS}",
            "Raise diff_threshold.",
        )
    shots = [_shot(number, span, found, arguments) for number, span in enumerate(spans)]
    reply |= {
        "engine": "builtin",
        "detector": "adaptive" if arguments.diff_threshold is None else "threshold",
    }
    if arguments.format == "csv":
        rows = [
            [format(value, _CSV_FORMATS.get(key, "")) for key, value in shot.items()]
            for shot in shots
        ]
        return reply | {"output": "".join(",".join(row) + "\n" for row in [list(shots[0]), *rows])}
    bounds = {"crf_min": arguments.crf_min, "crf_max": arguments.crf_max}
    return reply | {
        "plan": {"target_vmaf": round(arguments.target_vmaf, 2), **bounds, "shots": shots}
    }


def _shot(number: int, span: range, found: Scan, arguments: PerShot) -> dict[str, float]:
    complexity, motion = (
        float(each[span.start : span.stop].mean()) for each in (found.variance, found.motion)
    )
    masking = min(1, 20 * motion) * (0.5 if len(span) < 24 else 1)
    demand = min(1, max(0, (arguments.target_vmaf - 70) / 30))
    share = 0.5 + 0.2 * masking - 0.2 * min(1, complexity / 0.05) - 0.15 * demand
    return {
        "shot_id": number,
        "start_frame": span.start,
        "end_frame": span.stop - 1,
        "frames": len(span),
        "mean_complexity": round(complexity, 6),
        "mean_motion": round(motion, 6),
        "predicted_crf": round(
            arguments.crf_min + (arguments.crf_max - arguments.crf_min) * share, 2
        ),
    }


def _bridged(arguments: PerShot, source: Source) -> dict[str, Any]:
    width, height = _PROGRAM.require_raw(source)
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "plan")
        argv = ["--reference", arguments.reference, "--width", width, "--height", height]
        argv += ["--pixel_format", arguments.pixel_format, "--bitdepth", arguments.bitdepth]
        argv += ["--output", output, "--target-vmaf", float(arguments.target_vmaf)]
        argv += ["--crf-min", arguments.crf_min, "--crf-max", arguments.crf_max]
        if arguments.diff_threshold is not None:
            argv += ["--diff-threshold", arguments.diff_threshold]
        done = _PROGRAM.run([*argv, "--format", arguments.format])
        try:
            text = output.read_text()
            result = {"output": text} if arguments.format == "csv" else {"plan": _plan(text)}
        except (OSError, ValueError, RecursionError):
            raise _PROGRAM.failure("it wrote no readable plan") from None
    return result | {"stderr": done.stderr}


def _plan(text: str) -> Any:
    plan = json.loads(text)
    if not (isinstance(plan, dict) and isinstance(plan.get("shots"), list)):
        raise ValueError
    return plan
