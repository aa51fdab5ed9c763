"""What the editing pack hands to the host. It imports no video library."""

import json
from collections.abc import Iterable
from typing import Any

from vmaf_host import Resource, Tool, hookimpl
from vmaf_host_editing import arguments
from vmaf_host_editing.settings import EditingSettings

VMAF_HOST_API = 1

_SCHEMA = "schema://videopython/edit-plan"
_PLAN = (
    "plan: {segments: [{scene_id, trim?: {start, end}, operations?, transition_in?}], "
    "post_operations?, canvas?: {width, height, mode: fit|fill}}. trim counts from the scene's "
    "start. "
    "transition_in: {type: fade|dissolve|wipeleft|wiperight|wipeup|wipedown|slideleft|slideright, "
    "duration}. An operation is {op, ...}, in seconds: resize(width, height), resample_fps(fps), "
    "crop(width, height), speed_change(speed), freeze_frame(timestamp, duration), "
    "silence_removal, fade(mode: "
    "in|out|in_out, duration), volume_adjust(volume), color_adjust(brightness, contrast, "
    "saturation, temperature), blur_effect(mode: constant|ascending|descending, iterations), "
    "sharpen(amount), text_overlay(text, position: [x, y] in 0-1, font_size), "
    "image_overlay(source, scale, position), full_image_overlay(source), add_subtitles, "
    "zoom_effect(zoom_factor, mode: in|out), ken_burns(start_region, end_region: {x, y, width, "
    "height} in 0-1), punch_in(zoom_factor), shake(intensity_px), mirror_flip(mode), vignette, "
    "pixelate(block_size, region), flash, chromatic_aberration(shift_px), glitch, film_grain, "
    "kaleidoscope. Those from fade on take window: {start, stop}. "
    f"All fields: {_SCHEMA}"
)


def _tool(name: str, module: str, takes: type, description: str, **traits: Any) -> Tool:
    run = f"vmaf_host_editing.tools.{module}:{name}"
    return Tool(name=name, description=description, arguments=takes, run=run, **traits)


@hookimpl
def vmaf_host_tools() -> Iterable[Tool]:
    settings = EditingSettings()
    reaches_out = bool(settings.whisper_model or settings.caption_model)
    return [
        _tool(
            "analyze_video",
            "analyze",
            arguments.AnalyzeVideo,
            "The first step of an edit: find a video's scenes, and its speech and captions if "
            "those are set up (see analyzers). The result is stored. Then call build_catalog.",
            open_world=reaches_out,
        ),
        _tool(
            "export_analysis",
            "exchange",
            arguments.ExportAnalysis,
            "Save a video's analysis as JSON, to move it or to correct its transcript.",
            read_only=False,
            destructive=True,
        ),
        _tool(
            "import_analysis",
            "exchange",
            arguments.ImportAnalysis,
            "Use an exported analysis in place of analyze_video. The video's SHA-256 must match. "
            "A stored transcript that differs is replaced only with overwrite.",
            read_only=False,
            destructive=True,
        ),
        _tool(
            "build_catalog",
            "scenes",
            arguments.BuildCatalog,
            "List the scenes of analysed videos, with the ids that a plan uses. The images are the "
            "scenes in keyframes, in that order. Speech mode cuts at sentence ends and pauses.",
        ),
        _tool(
            "scene_keyframes",
            "scenes",
            arguments.SceneKeyframes,
            "An image from the middle of each scene, in the order of keyframes.",
        ),
        _tool(
            "scene_transcripts",
            "scenes",
            arguments.SceneTranscripts,
            "All that is said in each of the scenes, where the catalog has only an excerpt.",
        ),
        _tool(
            "validate_edit",
            "edit",
            arguments.CheckEdit,
            "Check a run_edit plan without rendering. Read valid, errors and the output's length.",
        ),
        _tool(
            "repair_edit",
            "edit",
            arguments.CheckEdit,
            "Clamp a plan's times and match its sizes. The reply's edit is the repaired plan, "
            "and errors lists what could not be repaired.",
        ),
        _tool(
            "run_edit",
            "edit",
            arguments.RunEdit,
            "Repair a plan and render it as H.264 and AAC. If output_path is null, read errors. "
            "dropped lists what the sources had and it lacks. " + _PLAN,
            read_only=False,
            destructive=True,
        ),
    ]


@hookimpl
def vmaf_host_instructions() -> str:
    return "To edit: analyze_video on each source, build_catalog, then run_edit."


@hookimpl
def vmaf_host_resources() -> Iterable[Resource]:
    about = "The JSON Schema of the plan that run_edit takes"
    return [Resource(uri=_SCHEMA, name="edit-plan", description=about, read=_plan_schema)]


def _plan_schema() -> str:
    from vmaf_host_editing.plans.shape import Plan

    return json.dumps(Plan.model_json_schema(), separators=(",", ":"))
