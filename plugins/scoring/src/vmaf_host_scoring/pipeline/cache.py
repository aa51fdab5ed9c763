"""Answers that were given before. An entry only points at a report, so a hit always has one."""

import hashlib
import json
import os
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import av

from vmaf_host import Context, ToolError, trim_folder
from vmaf_host_scoring.arguments import MetricOptions
from vmaf_host_scoring.engines import libvmaf
from vmaf_host_scoring.engines.choose import choose_engine
from vmaf_host_scoring.engines.program import program_path
from vmaf_host_scoring.hooks import TinyModel
from vmaf_host_scoring.media.identity import fingerprint
from vmaf_host_scoring.metrics.recipe import Recipe, names_a_file
from vmaf_host_scoring.pipeline.request import ScoreRequest, to_json
from vmaf_host_scoring.pipeline.setup import recipe_before_opening
from vmaf_host_scoring.reports.store import Report, parse_report, report_path

_FOLDER = "cache/scores"
_MAX_BYTES = 400_000  # about 5,000 entries
_FORMAT = 1


def cache_key(request: ScoreRequest, context: Context, tiny: TinyModel | None = None) -> str | None:
    """From the whole request, so that a new option is in it without anyone remembering.

    None for a call that must run, because it writes files.
    """
    recipe = recipe_before_opening(request.metrics, context)
    if recipe.heatmaps:
        return None
    files = list(request.paths)
    for feature in recipe.features:
        files += [Path(value) for key, value in feature.options.items() if names_a_file(key, value)]
    parts = [
        _versions(),
        to_json(request),
        tiny and tiny.identity,
        [model.definition for model in recipe.models],
        [fingerprint(path) for path in files],
        _program_digest(request.metrics, recipe),
    ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:40]


def find_cached(key: str, context: Context) -> Report | None:
    entry = context.home / _FOLDER / key
    try:
        report_id, digest = entry.read_text(encoding="ascii").split()
        path = report_path(report_id, context)
        text = path.read_bytes()
        if _digest(key, text) != digest:
            return None
        report = parse_report(text, report_id)
    except (OSError, ValueError, ToolError):
        return None
    # What is in use is not the oldest.
    with suppress(OSError):
        os.utime(path)
        os.utime(entry)
    return report


def remember(key: str, report: Report, context: Context) -> None:
    with context.store(_FOLDER, key) as temporary:
        temporary.write_text(f"{report.id} {_digest(key, report.as_json().encode())}")
    trim_folder(context.home / _FOLDER, _MAX_BYTES)


def _digest(key: str, text: bytes) -> str:
    return hashlib.sha256(key.encode() + text).hexdigest()


@cache
def _versions() -> list[object]:
    pack = metadata.version("vmaf-host-scoring")
    return [_FORMAT, pack, _code_digest(), av.__version__, libvmaf.version()]


def _code_digest() -> str:
    """An install from git can bring new code under the same version."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _program_digest(options: MetricOptions, recipe: Recipe) -> str | None:
    """By content, like the code, so that the machines of a cluster agree on a key."""
    program = program_path()
    if not (program and program.is_file()) or choose_engine(options, recipe).name == "builtin":
        return None
    with program.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
