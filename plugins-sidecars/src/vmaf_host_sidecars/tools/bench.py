"""vmaf_bench."""

import os
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from vmaf_host import Context, ToolError
from vmaf_host_scoring import RawSide
from vmaf_host_scoring.api import (
    Column,
    DecodedFrame,
    Frame,
    Geometry,
    Source,
    sample_frames,
    start_feature,
)
from vmaf_host_sidecars.arguments import Bench
from vmaf_host_sidecars.bridge import Sidecar
from vmaf_host_sidecars.progress import Ticker

_PROGRAM = Sidecar("vmaf_bench", "VMAF_BENCH_BIN")
_SIZES = ("576x324", "640x480", "1280x720", "1920x1080", "3840x2160")
_FEATURES = ("motion", "vif", "adm", "float_ssim", "float_ms_ssim", "psnr")
_TOLERANCE = 1e-4
Pairs = list[tuple[Frame, Frame]]


def vmaf_bench(arguments: Bench, context: Context) -> dict[str, Any]:
    mode = {"mode": "validate" if arguments.validate else "benchmark"}
    if _PROGRAM.wanted(arguments.engine):
        return mode | _bridged(arguments, context)
    gpus = [
        name
        for name, usable in context.call("list_backends").data.items()
        if usable and name != "cpu"
    ]
    reply = mode | {"engine": "builtin", "exit_code": 0, "stderr": ""}
    if arguments.device_list:
        reply |= {"stdout": "\n".join(gpus) or "No GPU backend is usable here.", "devices": gpus}
        return reply | ({"validation_failed": False} if arguments.validate else {})
    if arguments.gpu_only and not gpus:
        raise ToolError(
            "backend_unavailable",
            "gpu_only was asked, but no GPU backend is usable",
            "See list_backends.",
        )
    rows: list[dict[str, Any]] = []
    folder, tick = _data_folder(arguments), Ticker(context)
    for size in [arguments.resolution] if arguments.resolution else _sizes_in(folder):
        width, height = map(int, size.split("x"))
        geometry = Geometry(width, height, "420", arguments.bpc or 8)
        pairs = _pairs(geometry, arguments.frames or 10, folder, context)
        for feature in _FEATURES:
            tick.stage = f"{feature} at {size}"
            tick()
            backends = gpus if arguments.gpu_only else ["cpu", *gpus]
            rows += (_validated if arguments.validate else _timed)(
                feature, backends, geometry, pairs
            )
    reply |= {"stdout": _table(rows), "rows": rows, "data": str(folder or "generated")}
    if arguments.validate:
        failed = any(row["result"] != "PASS" for row in rows)
        reply |= {"validation_failed": failed, "exit_code": int(failed)}
    return reply


def _timed(
    feature: str, backends: list[str], geometry: Geometry, pairs: Pairs
) -> Iterator[dict[str, Any]]:
    for backend in backends:
        _, setup, work = _run(feature, geometry, pairs, backend)
        yield {
            "Feature": f"{feature} ({backend.upper()})",
            "Res": geometry.size,
            "Init ms": round(setup * 1000, 1),
            "Avg ms": round(work * 1000 / len(pairs), 2),
            "Total ms": round(work * 1000, 1),
            "FPS": round(len(pairs) / work, 1),
        }


def _validated(
    feature: str, backends: list[str], geometry: Geometry, pairs: Pairs
) -> Iterator[dict[str, Any]]:
    usual = _run(feature, geometry, pairs, "cpu")[0]
    for backend in backends:
        other = _run(feature, geometry, pairs, backend, simd=backend != "cpu")[0]
        gaps = [np.abs(usual[name] - other[name]).max() for name in usual.keys() & other.keys()]
        worst = float(np.max(gaps)) if gaps else np.inf
        yield {
            "feature": feature,
            "resolution": geometry.size,
            "paths": "SIMD against scalar" if backend == "cpu" else f"{backend} against cpu",
            "max_diff": worst,
            "result": "PASS" if worst <= _TOLERANCE else "FAIL",
        }


def _run(
    feature: str, geometry: Geometry, pairs: Pairs, backend: str, *, simd: bool = True
) -> tuple[dict[str, Column], float, float]:
    started = time.perf_counter()
    with closing(start_feature(feature, geometry, backend=backend, simd=simd)) as run:
        ready = time.perf_counter()
        for pair in pairs:
            run.feed(*pair)
        return run.finish().columns, ready - started, time.perf_counter() - ready


def _data_folder(arguments: Bench) -> Path | None:
    named = os.environ.get("VMAF_TEST_DATA")
    return arguments.data_dir or (Path(named) if named else None)


def _sizes_in(folder: Path | None) -> list[str]:
    present = [size for size in _SIZES if folder is None or (folder / f"ref_{size}.yuv").exists()]
    if not present:
        raise ToolError(
            "not_found",
            f"{folder} holds no ref_WxH.yuv",
            "Leave out data_dir to use generated video.",
        )
    return present


def _pairs(geometry: Geometry, count: int, folder: Path | None, context: Context) -> Pairs:
    width, height = geometry.width, geometry.height
    if folder is None:
        sharp = list(sample_frames(width, height, count))
        sides = [
            sharp,
            [each.reformat(width // 2, height // 2).reformat(width, height) for each in sharp],
        ]
    else:
        sides = []
        for name in ("ref", "dis"):
            path = context.guard.input_file(folder / f"{name}_{geometry.size}.yuv")
            with closing(Source((path,), RawSide(width=width, height=height)).open()) as video:
                sides.append([frame.as_av() for frame in islice(video.frames(), count)])
            if len(sides[-1]) < count:
                raise ToolError(
                    "no_frames", f"{path} has only {len(sides[-1])} frames", "Lower frames."
                )
    reference, distorted = (
        [DecodedFrame(each.reformat(format=geometry.pix_fmt), 0) for each in side] for side in sides
    )
    return list(zip(reference, distorted, strict=True))


def _table(rows: list[dict[str, Any]]) -> str:
    lines = [
        list(rows[0]),
        *([f"{v:g}" if isinstance(v, float) else v for v in row.values()] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines)


def _bridged(arguments: Bench, context: Context) -> dict[str, Any]:
    if arguments.data_dir:
        for path in arguments.data_dir.glob("???_*x*.yuv"):
            context.guard.input_file(path)
    values = {
        "frames": arguments.frames,
        "resolution": arguments.resolution,
        "bpc": arguments.bpc,
        "data-dir": arguments.data_dir,
    }
    switches = {
        "list-devices": arguments.device_list,
        "gpu-only": arguments.gpu_only,
        "validate": arguments.validate,
    }
    argv = [part for flag, value in values.items() if value for part in (f"--{flag}", value)]
    done = _PROGRAM.run(
        argv + [f"--{flag}" for flag, on in switches.items() if on], check=not arguments.validate
    )
    verdict = {"validation_failed": done.exit_code != 0} if arguments.validate else {}
    return attrs.asdict(done) | verdict | {"engine": "cli"}
