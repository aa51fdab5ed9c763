"""validate_edit, repair_edit and run_edit."""

import json
import re
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Context, Reply, ToolError
from vmaf_host_editing.analysis.store import stamp_of
from vmaf_host_editing.arguments import CheckEdit, RunEdit
from vmaf_host_editing.media.clip import Clip
from vmaf_host_editing.media.encoding import Encoding, write_video
from vmaf_host_editing.media.finishing import FORMATS, finish
from vmaf_host_editing.media.footage import Footage
from vmaf_host_editing.media.losses import read_back
from vmaf_host_editing.media.pictures import Pictures
from vmaf_host_editing.plans.assemble import AssembledEdit, assemble
from vmaf_host_media.api import Source, changed_while_read
from vmaf_host_scoring.api import frame_scores
from vmaf_host_sidecars.api import highest_crf

_USUAL_CRF = 23
_MODEL, _LEAST_SIDE = "vmaf_v0.6.1", 34
_SUFFIX = re.compile(r"(?<=[^/])\.([a-z]{2,4}|m4v|m2ts)$", re.IGNORECASE)  # not .v2


def validate_edit(arguments: CheckEdit, context: Context) -> dict[str, Any]:
    edit = assemble(arguments.plan, context, Footage(1))
    errors = edit.review.found
    return {"valid": not errors, "errors": errors, **_outline(edit)}


def repair_edit(arguments: CheckEdit, context: Context) -> dict[str, Any]:
    edit = assemble(arguments.plan, context, Footage(1))
    plan = edit.plan and edit.plan.model_dump(mode="json", exclude_defaults=True)
    return {"edit": plan, **_changes(edit), **_outline(edit)}


def run_edit(arguments: RunEdit, context: Context) -> Reply:
    with Footage(context.cores) as footage, tempfile.TemporaryDirectory() as folder:
        edit = assemble(arguments.plan, context, footage)
        if edit.clip is None:
            data = {"output_path": None, **_changes(edit), **_outline(edit)}
            return Reply(data, failure=f"Nothing was made: {edit.review.unrepaired[0]['message']}")
        output, format = _output(arguments, context)
        first, crf = edit.scenes[0].analysis.facts, arguments.crf or _USUAL_CRF
        encoding = Encoding(
            crf=crf,
            preset=arguments.preset,
            primaries=first.primaries,
            transfer=first.transfer,
            chroma_siting=first.chroma_siting,
            threads=context.cores,
        )
        with context.write(output, overwrite=arguments.overwrite) as temporary:
            if target := arguments.target_vmaf:
                video, quality = _reach(target, edit, Path(folder), encoding, context)
            else:
                video, quality = Path(folder, "video.mp4"), {"crf": crf}
                write_video(
                    edit.clip, video, encoding, _RenderProgress(context, edit.clip).stage("render")
                )
            finish(video, edit.clip, edit.streams, format, temporary)
            dropped = read_back(temporary, edit.clip, edit.streams)
            for path, stamp in {each.source: each.analysis.stamp for each in edit.scenes}.items():
                if stamp_of(path) != stamp:
                    raise changed_while_read(path)
    data = {"output_path": output, **_changes(edit), **_outline(edit), "dropped": dropped}
    data |= {"size_bytes": output.stat().st_size, "has_audio": bool(edit.streams.audio)}
    return Reply(data | quality)


def _changes(edit: AssembledEdit) -> dict[str, Any]:
    return {"errors": edit.review.unrepaired, "repairs": edit.review.repairs}


def _outline(edit: AssembledEdit) -> dict[str, Any]:
    outline: dict[str, Any] = {"warnings": edit.review.warnings}
    if clip := edit.clip:
        outline |= {"frames": clip.count, "duration": round(clip.seconds, 6)}
        outline |= {"width": clip.width, "height": clip.height, "fps": round(float(clip.rate), 6)}
    return outline


def _output(arguments: RunEdit, context: Context) -> tuple[Path, str]:
    """Return the file that was named, and its container's format."""
    name, cure = arguments.output_path, f"End its name in {', '.join(FORMATS)}."
    if Path(name).name in ("", "..") or name.endswith("/") or "://" in name:
        raise ToolError("invalid_path", f"{name[:200]!r} names no file", cure)
    if format := FORMATS.get(Path(name).suffix.lower()):
        return context.guard.output_file(name, overwrite=arguments.overwrite), format
    if _SUFFIX.search(name):
        message = f"An edit cannot be written as {Path(name).suffix}"
        raise ToolError("unsupported_format", message, cure)
    # A name with no suffix gets one, but then replaces nothing, since that file was not named.
    try:
        return context.guard.output_file(f"{name}.mp4"), FORMATS[".mp4"]
    except ToolError as error:
        if error.code != "output_exists":
            raise
        raise ToolError(error.code, error.message, "Give the whole name, with .mp4.") from None


def _reach(
    target: float, edit: AssembledEdit, folder: Path, encoding: Encoding, context: Context
) -> tuple[Path, dict[str, Any]]:
    """Find the CRF that reaches a VMAF target, and return the video and its quality.

    Each try is scored against a lossless render, and the very video that was scored is returned.
    """
    clip, scores = edit.clip, {}
    assert clip
    if min(clip.width, clip.height) < _LEAST_SIDE:
        message = f"VMAF needs {_LEAST_SIDE} pixels a side; the edit is {clip.width}x{clip.height}"
        raise ToolError("frame_too_small", message, "Resize it, or give crf.")
    ticks = _RenderProgress(context, clip, passes=7)
    master, lossless = folder / "master.mp4", attrs.evolve(encoding, crf=None, preset="ultrafast")
    write_video(clip, master, lossless, ticks.stage("render"))
    rendered = attrs.evolve(clip, pictures=partial(_pictures, master, context.cores))

    def score_at(crf: float) -> float:
        attempt = folder / f"{crf}.mp4"
        write_video(rendered, attempt, attrs.evolve(encoding, crf=crf), ticks.stage("encode"))
        pair = Source((master,)), Source((attempt,))
        each = frame_scores(*pair, range(clip.count), _MODEL, context, ticks.stage("score"))
        scores[crf] = float(each.mean())
        return scores[crf]

    found = highest_crf(score_at, target, "libx264")
    score = round(scores[found.crf], 6)
    if not found.is_met:
        edit.review.warn(
            "target_not_met", f"No CRF reaches {target:g}; the best gives {score:.2f}."
        )
    quality = {"crf": found.crf, "vmaf": score, "model": _MODEL, "target_met": found.is_met}
    return folder / f"{found.crf}.mp4", quality


def _pictures(path: Path, threads: int) -> Pictures:
    with closing(Source((path,)).open(threads=threads)) as video:
        yield from (frame.as_av() for frame in video.frames())


class _RenderProgress:
    """One rising count over all passes; the message is JSON, as videopython's is."""

    def __init__(self, context: Context, clip: Clip, passes: int = 1) -> None:
        self._context, self._count = context, clip.count
        self._done, self._total = 0, passes * clip.count

    def stage(self, name: str) -> Callable[[], None]:
        start = self._done

        def tick() -> None:
            self._done += 1
            if self._done > self._total:
                self._total += 2 * self._count
            done = min(self._count, self._done - start)
            state = {"stage": name, "completed": done, "total": self._count, "unit": "frames"}
            message = json.dumps(state | {"finished": done == self._count})
            self._context.progress(self._done, self._total, message)

        return tick
