"""validate_edit, repair_edit and run_edit."""

import json
import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_editing.analysis.store import stamp_of
from vmaf_host_editing.arguments import CheckEdit, RunEdit
from vmaf_host_editing.media.clip import Clip
from vmaf_host_editing.media.encoding import Encoding, write_mp4
from vmaf_host_editing.media.footage import Footage
from vmaf_host_editing.media.pictures import Pictures
from vmaf_host_editing.plans.assemble import Edit, assemble
from vmaf_host_scoring.api import Source, changed_while_read, frame_scores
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


def run_edit(arguments: RunEdit, context: Context) -> dict[str, Any]:
    with Footage(context.cores) as footage:
        edit = assemble(arguments.plan, context, footage)
        if edit.clip is None:
            return {"output_path": None, **_changes(edit), **_outline(edit)}
        output = _output(arguments, edit, context)
        facts = [scene.analysis.facts for scene in edit.scenes]
        encoding = Encoding(
            crf=arguments.crf or _USUAL_CRF,
            preset=arguments.preset,
            has_audio=any(each.has_audio for each in facts),
            primaries=facts[0].primaries,
            transfer=facts[0].transfer,
            chroma_siting=facts[0].chroma_siting,
            threads=context.cores,
        )
        with context.write(output, overwrite=arguments.overwrite) as temporary:
            if target := arguments.target_vmaf:
                quality = _reach(target, edit, temporary, encoding, context)
            else:
                write_mp4(
                    edit.clip, temporary, encoding, _Ticks(context, edit.clip).stage("render")
                )
                quality = {"crf": encoding.crf}
            for path, stamp in {each.source: each.analysis.stamp for each in edit.scenes}.items():
                if stamp_of(path) != stamp:
                    raise changed_while_read(path)
    size = {"size_bytes": output.stat().st_size, "has_audio": encoding.has_audio}
    return {"output_path": output, **_changes(edit), **_outline(edit), **size, **quality}


def _changes(edit: Edit) -> dict[str, Any]:
    return {"errors": edit.review.unrepaired, "repairs": edit.review.repairs}


def _outline(edit: Edit) -> dict[str, Any]:
    outline: dict[str, Any] = {"warnings": edit.review.warnings}
    if clip := edit.clip:
        outline |= {"frames": clip.count, "duration": round(clip.seconds, 6)}
        outline |= {"width": clip.width, "height": clip.height, "fps": round(float(clip.rate), 6)}
    return outline


def _output(arguments: RunEdit, edit: Edit, context: Context) -> Path:
    name = arguments.output_path
    if Path(name).name in ("", "..") or name.endswith("/") or "://" in name:
        raise ToolError("invalid_path", f"{name[:200]!r} names no file", "End it in NAME.mp4.")
    named = name if name.lower().endswith(".mp4") else f"{_SUFFIX.sub('', name)}.mp4"
    output = context.guard.output_file(named, overwrite=True)
    if output.exists() and any(map(output.samefile, edit.inputs)):
        raise ToolError(
            "output_exists", f"{output} is a source of this edit", "Choose another name."
        )
    return output


def _reach(
    target: float, edit: Edit, output: Path, encoding: Encoding, context: Context
) -> dict[str, Any]:
    """Scores each try against a lossless render, and delivers the very file that was scored."""
    clip, scores = edit.clip, {}
    assert clip
    if min(clip.width, clip.height) < _LEAST_SIDE:
        message = f"VMAF needs {_LEAST_SIDE} pixels a side; the edit is {clip.width}x{clip.height}"
        raise ToolError("frame_too_small", message, "Resize it, or give crf.")
    ticks = _Ticks(context, clip, passes=7)
    with tempfile.TemporaryDirectory() as folder:
        master = Path(folder, "master.mp4")
        lossless = attrs.evolve(encoding, crf=0, preset="ultrafast", has_audio=False)
        write_mp4(clip, master, lossless, ticks.stage("render"))
        rendered = attrs.evolve(clip, pictures=partial(_pictures, master, context.cores))

        def score_at(crf: float) -> float:
            attempt = Path(folder, f"{crf}.mp4")
            write_mp4(rendered, attempt, attrs.evolve(encoding, crf=crf), ticks.stage("encode"))
            pair = Source((master,)), Source((attempt,))
            each = frame_scores(*pair, range(clip.count), _MODEL, context, ticks.stage("score"))
            scores[crf] = float(each.mean())
            return scores[crf]

        found = highest_crf(score_at, target, "libx264")
        shutil.copyfile(Path(folder, f"{found.crf}.mp4"), output)
    score = round(scores[found.crf], 6)
    if not found.is_met:
        edit.review.warn(
            "target_not_met", f"No CRF reaches {target:g}; the best gives {score:.2f}."
        )
    return {"crf": found.crf, "vmaf": score, "model": _MODEL, "target_met": found.is_met}


def _pictures(path: Path, threads: int) -> Pictures:
    with closing(Source((path,)).open(threads=threads)) as video:
        yield from (frame.as_av() for frame in video.frames())


class _Ticks:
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
