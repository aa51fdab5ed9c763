"""Scoring in an external `vmaf` program."""

import json
import math
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import attrs
import numpy as np

from vmaf_host import ToolError, open_regular
from vmaf_host_media.api import Frame, Geometry
from vmaf_host_scoring.arguments import MetricOptions
from vmaf_host_scoring.engines.builtin import beyond_libvmaf, check_complete
from vmaf_host_scoring.engines.pipes import PipeWriter
from vmaf_host_scoring.engines.program import (
    GPU_BACKENDS,
    VmafProgram,
    find_program,
    optional_program,
)
from vmaf_host_scoring.metrics import libvmaf
from vmaf_host_scoring.metrics.options import names_a_file
from vmaf_host_scoring.metrics.protocol import Format, FrameTable, Run, SeparateRuns
from vmaf_host_scoring.metrics.recipe import Engine, Recipe

GPU_INSTALL = 'If that pack is missing, run in the clone: pip install ".[gpu]".'
_NO_GPU = str(2**32 - 1)


class ExternalEngine(Engine):
    """The engine of an external `vmaf` program. It has no program until `accept` finds one."""

    name, priority = "cli", 5

    def __init__(self, program: VmafProgram | None = None, options: MetricOptions | None = None):
        self.backend, self.device = options.backend_and_device() if options else ("cpu", None)
        self.gpumask = options.gpumask if options else None
        self.exclusive = self.backend != "cpu"
        if program:
            self.program, self.version = program, program.version or "unknown"
            self.identity = program.digest

    def may_have(self, feature: str) -> bool:
        return bool(optional_program())

    def accept(self, recipe: Recipe, options: MetricOptions) -> Engine:
        backend = options.backend_and_device()[0]
        try:
            program = find_program(beyond_libvmaf(recipe, options) or 'engine: "cli"')
        except ToolError as error:
            twins = {f"float_{each.name}" for each in recipe.features} & libvmaf.extractors().keys()
            hint = "".join(f"{each} is built in, and needs none. " for each in twins) + error.hint
            code = error.code if backend == "cpu" else "backend_unavailable"
            if backend != "cpu":
                hint = f'{hint} Or use backend: "gpu", which needs no program. {GPU_INSTALL}'
            raise ToolError(code, error.message, hint) from None
        if backend not in ("cpu", *program.gpu_backends):
            raise ToolError(
                "backend_unavailable",
                f"{program.path} cannot use the {backend} backend on this machine",
                f'Use backend: "gpu", or point VMAF_BIN at a vmaf program built with {backend}.',
            )
        if backend == "cuda" and options.gpumask:
            message = "A gpumask other than 0 turns CUDA off"
            raise ToolError("invalid_arguments", message, "Leave one of them out.")
        return ExternalEngine(program, options)

    def start(self, recipe: Recipe, format: Format, encodes: int, threads: int) -> Run:
        start = partial(_Process, self, recipe, format.geometry, format.step)
        return SeparateRuns(start, encodes, threads)

    def backend_flags(self) -> list[str]:
        mask = [] if self.gpumask is None else ["--gpumask", str(self.gpumask)]
        if self.program.dialect == "netflix":
            # A CUDA build of Netflix's program uses the GPU unless it is masked.
            must_mask = self.backend == "cpu" and self.program.gpu_backends
            return ["--gpumask", _NO_GPU] if must_mask else mask
        others = (f"--no_{name}" for name in GPU_BACKENDS if name != self.backend)
        flags = [flag for flag in others if flag in self.program.flags]
        if self.backend == "cuda":
            return flags + (mask or ["--gpumask", "0"])
        if self.backend != "cpu":
            flags += [f"--{self.backend}_device", str(self.device or 0)]
        return flags + mask


class _Process:
    """One run of the program, for one encode."""

    def __init__(
        self,
        engine: ExternalEngine,
        recipe: Recipe,
        geometry: Geometry,
        subsample: int,
        threads: int,
    ) -> None:
        across, down = geometry.chroma_shift
        if geometry.width % (1 << across) or geometry.height % (1 << down):
            if recipe.reads_chroma:
                raise ToolError(
                    "odd_frame_size",
                    f"The vmaf program misreads the chroma planes of {geometry}",
                    "Use the built-in libvmaf, or cut both videos to an even size.",
                )
            geometry = attrs.evolve(geometry, chroma="444")
        self._engine, self._recipe, self._geometry = engine, recipe, geometry
        self._subsample = subsample
        self._count = 0
        self._ended = False
        self._blank_chroma = bytes(2 * geometry.plane_bytes(1))
        with ExitStack() as cleanup:
            self._folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            self._pipes = [PipeWriter(self._folder, name) for name in ("ref.yuv", "dis.yuv")]
            with (self._folder / "log").open("wb") as log:
                self._process = subprocess.Popen(
                    self._argv(threads),
                    cwd=self._folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
            for pipe in self._pipes:
                pipe.start(lambda: self._process.poll() is None)
            cleanup.callback(self._stop)
            self._cleanup = cleanup.pop_all()

    def feed(self, reference: Frame, distorted: Frame) -> None:
        if self._process.poll() is not None:
            raise self._failure("stopped early")
        for pipe, frame in zip(self._pipes, (reference, distorted), strict=True):
            if self._recipe.reads_chroma:
                pipe.send(b"".join(frame.plane(index).tobytes() for index in range(3)))
            else:
                pipe.send(frame.plane(0).tobytes() + self._blank_chroma)
        self._count += 1

    def finish(self) -> FrameTable:
        self._end_streams()
        if self._process.wait():
            raise self._failure("failed")
        try:
            report = json.loads((self._folder / "report.json").read_text(errors="replace"))
            frames = {each["frameNum"]: each["metrics"] for each in report["frames"]}
            columns = {name: np.full(self._count, math.nan) for name in frames[0]}
            for index in range(0, self._count, self._subsample):
                for name, column in columns.items():
                    column[index] = frames[index][name]
            aggregates = {
                name: math.nan if value is None else float(value)
                for name, value in report.get("aggregate_metrics", {}).items()
            }
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            raise self._failure(f"did not report on all {self._count} frames") from None
        wanted = self._engine.backend
        if wanted != "cpu" and (
            "using CPU" in self._log() or report.get("backend_used", wanted) != wanted
        ):
            raise self._failure(f"did not run on {wanted}", "backend_unavailable")
        check_complete(self._recipe, columns)
        return FrameTable(columns, aggregates)

    def close(self) -> None:
        self._cleanup.close()

    def _argv(self, threads: int) -> list[str]:
        geometry, recipe, program = self._geometry, self._recipe, self._engine.program
        argv = [str(program.path), "-r", self._pipes[0].path, "-d", self._pipes[1].path]
        argv += ["--width", str(geometry.width), "--height", str(geometry.height)]
        argv += ["-p", geometry.chroma, "-b", str(geometry.depth)]
        argv += ["-q", "-o", "report.json", "--json"]
        for number, model in enumerate(recipe.models):
            # The checked bytes, under a name with no colon; older programs also lack the v1 models.
            (self._folder / f"model{number}.json").write_text(json.dumps(model.definition))
            argv += ["-m", f"path=model{number}.json{model.request.modifiers()}"]
        for feature in recipe.features:
            options = {key: self._spelt(key, value) for key, value in feature.options.items()}
            if any(re.search("[:=]", value) for value in options.values()):
                raise ToolError(
                    "invalid_feature",
                    f"The vmaf program cannot take : or = inside an option of {feature.name}",
                    "Leave them out.",
                )
            argv += ["--feature", str(attrs.evolve(feature, options=options))]
        if "--precision" in program.flags:
            argv += ["--precision", "max"]
        if self._subsample > 1:
            argv += ["--subsample", str(self._subsample)]
        if self._engine.backend == "cpu" and not recipe.heatmaps:
            argv += ["--threads", str(threads)]
        if recipe.cpumask:
            argv += ["--cpumask", str(recipe.cpumask)]
        if not recipe.model_columns():
            argv.append("--no_prediction")
        return argv + self._engine.backend_flags()

    def _spelt(self, key: str, value: str) -> str:
        """Return an option's value as the program is given it, and copy any file that it names.

        A path goes relative to the program's folder, since a drive's colon would end it.
        """
        if key == "heatmaps_path":
            return os.path.relpath(value, self._folder)
        if not names_a_file(key, value):
            return value
        copy = Path(tempfile.mkdtemp(dir=self._folder), re.sub(r"[^\w.-]", "_", Path(value).name))
        with open_regular(Path(value)) as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        return str(copy.relative_to(self._folder))

    def _end_streams(self) -> None:
        if not self._ended:
            self._ended = True
            for pipe in self._pipes:
                pipe.send(None)

    def _stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._end_streams()

    def _log(self) -> str:
        return (self._folder / "log").read_text(errors="replace").strip()

    def _failure(self, what: str, code: str = "engine_failed") -> ToolError:
        return ToolError(
            code,
            f"{self._engine.program.path} {what} (exit status {self._process.poll()}): "
            f"{self._log()[-600:] or 'it said nothing'}",
            "Check that this build has the feature, model or backend; list_extractors and "
            "probe_backend try them.",
        )
