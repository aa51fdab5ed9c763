"""The run_benchmark tool."""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vmaf_host import Context, ToolError
from vmaf_host_media.api import DecodedFrame, Frame, sample_frames
from vmaf_host_scoring.arguments import MetricOptions, NoArguments
from vmaf_host_scoring.engines.choose import engines_for
from vmaf_host_scoring.engines.partial import PartialEngine
from vmaf_host_scoring.engines.program import optional_program
from vmaf_host_scoring.engines.trial import run_frames, usual_recipe
from vmaf_host_scoring.settings import ScoringSettings

_FIXTURES = ((576, 324, 48), (1920, 1080, 24), (3840, 2160, 8))
_SLOW_SECONDS = 5.0
_UNAVAILABLE = ("backend_unavailable", "engine_missing", "engine_not_built")


def run_benchmark(_: NoArguments, context: Context) -> dict[str, Any]:
    engines = engines_for(MetricOptions(), context)
    paths = [MetricOptions(backend="cpu", engine="builtin")]
    own: list[Any] = [each for each in engines if isinstance(each, PartialEngine)]
    paths += [MetricOptions(backend=each.backend, engine=each.name) for each in own]
    if optional_program():
        paths.append(MetricOptions(backend="cpu", engine="cli"))
    paths += [
        MetricOptions(backend=name, engine="cli") for name in ("cuda", "sycl", "hip", "metal")
    ]
    rows: list[dict[str, Any]] = []
    for width, height, count in _FIXTURES:
        pairs = list(_blurred_pairs(width, height, count))
        for options in paths:
            context.progress(len(rows), len(paths) * len(_FIXTURES), f"{width}x{height}")
            row = {
                "resolution": f"{width}x{height}",
                "backend": options.backend,
                "engine": options.engine,
            }
            rows.append(row | _timed(options, pairs, context))
    failures = [
        f"{row['backend']} at {row['resolution']}: {row['note']}"
        for row in rows
        if row["status"] == "FAIL"
    ]
    reply = {
        "exit_code": int(bool(failures)),
        "stdout": _table(rows),
        "stderr": "\n".join(failures),
    }
    reply |= {"threads": context.cores, "rows": rows}
    if folder := ScoringSettings().benchmark_folder:
        path = Path(
            folder, f"benchmark-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.json"
        ).absolute()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(reply, indent=1))
        reply["output"] = path
    if failures:
        raise ToolError(
            "benchmark_failed", "\n".join(failures), "probe_backend tries one backend alone."
        )
    return reply


def _blurred_pairs(width: int, height: int, count: int) -> Iterator[tuple[Frame, Frame]]:
    for frame in sample_frames(width, height, count):
        blurred = frame.reformat(width // 2, height // 2).reformat(width, height)
        yield DecodedFrame(frame, 0.0), DecodedFrame(blurred, 0.0)


def _timed(
    options: MetricOptions, pairs: list[tuple[Frame, Frame]], context: Context
) -> dict[str, Any]:
    try:
        recipe = usual_recipe(options, context)
        if isinstance(recipe.engine, PartialEngine) and recipe.engine.backend != "cpu":
            # Shaders are compiled at their first use.
            started = time.perf_counter()
            run_frames(recipe, pairs[:2])
            if time.perf_counter() - started > _SLOW_SECONDS:  # a software adapter
                pairs = pairs[:2]
        started = time.perf_counter()
        scores = run_frames(recipe, pairs, context.cores)["vmaf"]
    except ToolError as error:
        if error.code in _UNAVAILABLE:
            return {"status": "SKIP", "note": "not available here"}
        return {"status": "FAIL", "note": error.message}
    fps = round(len(pairs) / (time.perf_counter() - started), 1)
    return {
        "status": "OK",
        "frames": len(pairs),
        "fps": fps,
        "vmaf": round(float(scores.mean()), 6),
    }


def _table(rows: list[dict[str, Any]]) -> str:
    columns = "resolution", "backend", "engine", "status", "fps", "vmaf"
    lines = [columns, *([row.get(name, "") for name in columns] for row in rows)]
    return "".join("".join(f"{cell!s:<12}" for cell in line).rstrip() + "\n" for line in lines)
