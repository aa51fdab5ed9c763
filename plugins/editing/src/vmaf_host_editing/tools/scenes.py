"""build_catalog, scene_keyframes and scene_transcripts."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from vmaf_host import Context, Reply, ToolError
from vmaf_host_editing.analysis.names import named_paths
from vmaf_host_editing.analysis.scenes import Catalog, Scene, spoken_words
from vmaf_host_editing.arguments import (
    MOST_KEYFRAMES,
    BuildCatalog,
    SceneKeyframes,
    SceneTranscripts,
)
from vmaf_host_editing.media.keyframes import keyframes

_LONGEST_EXCERPT = 280


def build_catalog(arguments: BuildCatalog, context: Context) -> Reply:
    catalog = Catalog(context)
    sources = list(dict.fromkeys(arguments.sources)) or _analysed(arguments, catalog, context)
    scenes = [scene for path in sources for scene in catalog.scenes(path, arguments.speech)]
    rest = scenes[arguments.offset :]
    shown = rest[:MOST_KEYFRAMES]
    room = 400 + sum(len(scene.id) + 3 for scene in shown)
    entries = context.leading(map(_entry, rest), room)
    shown = shown[: len(entries)]
    notes = []
    if len(entries) > len(shown):
        notes.append("scene_keyframes shows the other scenes.")
    if len(rest) > len(entries):
        notes.append(f"For more scenes, pass offset: {arguments.offset + len(entries)}.")
    if arguments.speech:
        notes.append("Speech that does not fit min_duration and max_duration is left out.")
    data = {"scenes": entries, "total": len(scenes), "keyframes": [scene.id for scene in shown]}
    return Reply(data | {"note": " ".join(notes)}, keyframes(shown, context.cores))


def scene_keyframes(arguments: SceneKeyframes, context: Context) -> Reply:
    scenes = _found(arguments.scene_ids, context)
    return Reply({"keyframes": [scene.id for scene in scenes]}, keyframes(scenes, context.cores))


def scene_transcripts(arguments: SceneTranscripts, context: Context) -> dict[str, str]:
    scenes = _found(arguments.scene_ids, context)
    for scene in scenes:
        if scene.analysis.facts.has_audio:
            spoken_words(scene.source, scene.analysis)
    return {scene.id: scene.transcript or "" for scene in scenes}


def _analysed(arguments: BuildCatalog, catalog: Catalog, context: Context) -> list[Path]:
    analyses = {}
    for path in named_paths(context):
        # One that is gone, changed or outside the roots is no longer on offer.
        with suppress(ToolError):
            analyses[path] = catalog.analysis(path)
    if not analyses:
        raise ToolError(
            "analysis_missing", "No video has been analysed", "Call analyze_video first."
        )
    spoken = [path for path, analysis in analyses.items() if analysis.words is not None]
    return spoken if arguments.speech and spoken else list(analyses)


def _found(scene_ids: Sequence[str], context: Context) -> list[Scene]:
    catalog = Catalog(context)
    scenes = {scene_id: catalog.find(scene_id) for scene_id in scene_ids}
    if unknown := [scene_id for scene_id, scene in scenes.items() if scene is None]:
        raise ToolError(
            "unknown_scene_ids", f"There are no scenes {unknown}", "build_catalog lists the ids."
        )
    return [scene for scene in scenes.values() if scene]


def _entry(scene: Scene) -> dict[str, Any]:
    said = scene.transcript if scene.analysis.facts.has_audio else ""
    excerpt = said or ""
    if len(excerpt) > _LONGEST_EXCERPT:
        excerpt = f"{excerpt[: _LONGEST_EXCERPT - 3]}..."
    return {
        "id": scene.id,
        "source": str(scene.source),
        "start": round(scene.start, 3),
        "end": round(scene.end, 3),
        "duration": round(scene.end - scene.start, 3),
        "shot_type": scene.shot.shot_type,
        "caption": scene.shot.caption or "",
        "transcript": excerpt,
        "has_speech": None if said is None else bool(said),
        "has_faces": None,
    }
