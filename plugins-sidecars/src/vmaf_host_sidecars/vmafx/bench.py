"""The vmaf_bench tool."""

import time
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from vmaf_host import Context, ToolError
from vmaf_host_media.api import DecodedFrame, Frame, Geometry, Source, sample_frames
from vmaf_host_scoring import RawSide
from vmaf_host_scoring.api import Column, start_feature
from vmaf_host_sidecars.progress import Ticker
from vmaf_host_sidecars.settings import BENCH_VARIABLE, SidecarsSettings
from vmaf_host_sidecars.vmafx.arguments import Bench
from vmaf_host_sidecars.vmafx.bridge import HelperProgram

_PROGRAM = HelperProgram("vmaf_bench", BENCH_VARIABLE)
_SIZES = ("576x324", "640x480", "1280x720", "1920x1080", "3840x2160")
_FEATURES = ("motion", "vif", "adm", "float_ssim", "float_ms_ssim", "psnr")
_TOLERANCE, _NATIVE_TOLERANCE = 1e-4, 1e-9
Pairs = list[tuple[Frame, Frame]]
Columns = dict[str, Column]


@attrs.frozen
class _FeatureTiming:
    """One feature's scores, and the seconds that it took to start and to get them."""

    engine: str
    columns: Columns
    setup: float
    work: float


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
    sizes = [arguments.resolution] if arguments.resolution else _sizes_in(folder)
    features = (*_FEATURES, "cambi") if arguments.validate else _FEATURES
    measure = _validated if arguments.validate else _timed
    for size in sizes:
        width, height = map(int, size.split("x"))
        geometry = Geometry(width, height, "420", arguments.bpc or 8)
        pairs = _pairs(geometry, arguments.frames or 10, folder, context)
        for feature in features:
            tick.stage = f"{feature} at {size}"
            tick()
            own = [each for each in gpus if _computes(each, feature, geometry)]
            backends = own if arguments.gpu_only else ["cpu", *own]
            rows += measure(feature, backends, geometry, pairs)
    reply |= {"stdout": _table(rows), "rows": rows, "data": str(folder or "generated")}
    if arguments.validate:
        failed = any(row["result"] != "PASS" for row in rows)
        reply |= {"validation_failed": failed, "exit_code": int(failed)}
    return reply


def _timed(
    feature: str, backends: list[str], geometry: Geometry, pairs: Pairs
) -> Iterator[dict[str, Any]]:
    for backend in backends:
        trial = _run(feature, geometry, pairs, backend=backend)
        yield {
            "Feature": f"{feature} ({backend.upper()})",
            "Res": geometry.size,
            "Init ms": round(trial.setup * 1000, 1),
            "Avg ms": round(trial.work * 1000 / len(pairs), 2),
            "Total ms": round(trial.work * 1000, 1),
            "FPS": round(len(pairs) / trial.work, 1),
            "Engine": trial.engine,
        }


def _validated(
    feature: str, backends: list[str], geometry: Geometry, pairs: Pairs
) -> Iterator[dict[str, Any]]:
    def row(paths: str, one: Columns, other: Columns, tolerance: float) -> dict[str, Any]:
        gaps = [np.abs(one[name] - other[name]).max() for name in one.keys() & other.keys()]
        worst = float(np.max(gaps)) if gaps else np.inf
        found = {"feature": feature, "resolution": geometry.size, "paths": paths}
        return found | {"max_diff": worst, "result": "PASS" if worst <= tolerance else "FAIL"}

    usual = _run(feature, geometry, pairs, engine="builtin").columns
    if "cpu" in backends:
        scalar = _run(feature, geometry, pairs, engine="builtin", simd=False).columns
        yield row("SIMD against scalar", usual, scalar, _TOLERANCE)
        try:
            native = _run(feature, geometry, pairs, engine="native").columns
        except ToolError as error:
            if error.code == "engine_failed":  # the others say that it is absent, or lacks this
                yield row(error.message, {}, scalar, _NATIVE_TOLERANCE)
        else:
            yield row("native against scalar", native, scalar, _NATIVE_TOLERANCE)
    for backend in (each for each in backends if each != "cpu"):
        other = _run(feature, geometry, pairs, backend=backend).columns
        yield row(f"{backend} against cpu", usual, other, _TOLERANCE)


def _run(feature: str, geometry: Geometry, pairs: Pairs, **how: Any) -> _FeatureTiming:
    started = time.perf_counter()
    with closing(start_feature(feature, geometry, **how)) as run:
        ready = time.perf_counter()
        for pair in pairs:
            run.feed(*pair)
        columns = run.finish().columns
        return _FeatureTiming(run.engine, columns, ready - started, time.perf_counter() - ready)


def _computes(backend: str, feature: str, geometry: Geometry) -> bool:
    try:
        start_feature(feature, geometry, backend=backend).close()
    except ToolError as error:
        return error.code != "engine_missing"  # any other fault belongs in the feature's row
    return True


def _data_folder(arguments: Bench) -> Path | None:
    named = SidecarsSettings().test_data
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
