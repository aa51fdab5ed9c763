"""Checking a plan and building its clip are one pass, so what validates also renders."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
from pydantic import ValidationError

from vmaf_host import Context, ToolError
from vmaf_host_editing.analysis.scenes import Catalog, Scene
from vmaf_host_editing.media.clip import Clip
from vmaf_host_editing.media.footage import Footage
from vmaf_host_editing.media.output_streams import OutputStreams, output_streams_of
from vmaf_host_editing.plans import shape
from vmaf_host_editing.plans.assets import Assets
from vmaf_host_editing.plans.conforming import canvases
from vmaf_host_editing.plans.effects import with_effect
from vmaf_host_editing.plans.joining import Piece, joined
from vmaf_host_editing.plans.review import Fault, Review
from vmaf_host_editing.plans.transforms import transformed

_FAULTS_SHOWN = 20


@attrs.define
class AssembledEdit:
    review: Review = attrs.field(factory=Review)
    plan: shape.Plan | None = None
    """The plan includes its repairs."""
    clip: Clip | None = None
    """The clip is None if a fault is left unrepaired."""
    scenes: list[Scene] = attrs.field(factory=list)
    streams: OutputStreams = attrs.field(factory=OutputStreams)


def assemble(given: Mapping[str, Any], context: Context, footage: Footage) -> AssembledEdit:
    edit = AssembledEdit()
    review, assets = edit.review, Assets(context.guard)
    try:
        plan = _parsed(given)
        edit.scenes = _scenes(plan, Catalog(context), review)
    except Fault as fault:
        review.refuse(fault)
        return edit
    context.guard.protect(scene.source for scene in edit.scenes)
    edit.plan = plan
    edit.streams = output_streams_of(edit.scenes)
    clips = []
    for index, canvas in enumerate(canvases(plan, edit.scenes, edit.streams, review)):
        segment, place = plan.segments[index], f"segments[{index}]"
        review.at(place)
        clip = footage.clip(_trimmed(edit.scenes[index], segment.trim, review), canvas)
        clip = _minding_subtitles(clip, [*segment.operations, *plan.post_operations])
        clips.append(_operated(clip, segment.operations, f"{place}.operations", review, assets))
    clips = _matched(clips, plan, review)
    pieces = [_piece(index, clips, plan, review) for index in range(len(clips))]
    every = [op for segment in plan.segments for op in segment.operations]
    clip = _minding_subtitles(joined(pieces), [*every, *plan.post_operations])
    clip = _operated(clip, plan.post_operations, "post_operations", review, assets)
    edit.clip = None if review.unrepaired else clip
    return edit


def _parsed(given: Mapping[str, Any]) -> shape.Plan:
    try:
        return shape.Plan.model_validate(given)
    except ValidationError as error:
        detail = [
            {"loc": [_short(part) for part in each["loc"]], "msg": _short(each["msg"], 400)}
            | {"type": each["type"]}
            for each in error.errors()[:_FAULTS_SHOWN]
        ]
        first = ".".join(map(str, detail[0]["loc"]))
        message = f"{error.error_count()} fault(s) in the plan; {first}: {detail[0]['msg']}"
        if detail[0]["loc"][2:] in (["start"], ["end"]):
            message += ". To shorten a segment, give it trim: {start, end}"
        raise Fault("schema_invalid", message, detail=detail) from None


def _short(part: str | int, length: int = 80) -> Any:
    return part[:length] if isinstance(part, str) else part


def _scenes(plan: shape.Plan, catalog: Catalog, review: Review) -> list[Scene]:
    scenes, unknown = [], []
    for index, segment in enumerate(plan.segments):
        try:
            scene = catalog.find(segment.scene_id)
        except ToolError as error:
            review.at(f"segments[{index}]")
            message = f"{error.message}. {error.hint}"
            raise Fault("source_unreadable", message, "scene_id", segment.scene_id) from None
        if scene:
            scenes.append(scene)
        else:
            unknown.append(segment.scene_id[:200])
    if unknown:
        message = "There are no such scenes; build_catalog lists the ids"
        raise Fault("unknown_scene_ids", message, "scene_id", list(dict.fromkeys(unknown)))
    return scenes


def _trimmed(scene: Scene, trim: shape.Trim | None, review: Review) -> Scene:
    if trim is None:
        return scene
    seconds, rate = round(scene.end - scene.start, 6), scene.analysis.facts.rate
    if trim.start is not None and trim.start < 0:
        fault = Fault("segment_negative", "trim.start is below 0", "trim.start", trim.start, 0)
        review.repair(fault, 0)
        trim.start = 0
    if trim.end is not None and trim.end > seconds + 0.501 / rate:
        message = f"The scene lasts {seconds:.3f} s, and trim counts from its start"
        fault = Fault("segment_end_exceeds_source", message, "trim.end", trim.end, seconds)
        review.repair(fault, seconds)
        trim.end = seconds
    ends = trim.start or 0, seconds if trim.end is None else trim.end
    # On whole frames, so that the sound starts with its picture.
    start, end = (float(round(min(each, seconds) * rate) / rate) for each in ends)
    if start >= end:
        message = f"The trim holds no frame; it needs start < end, from 0 to {seconds:.3f} s"
        review.refuse(Fault("segment_range", message, "trim", list(ends), seconds))
        return scene
    return attrs.evolve(scene, start=scene.start + start, end=min(scene.end, scene.start + end))


def _minding_subtitles(clip: Clip, operations: Sequence[shape.Operation]) -> Clip:
    """Tell a clip whether any of the operations on its frames draws subtitles in the lower part."""
    are_low = any(
        op.position[1] > 0.6 if op.position else op.region == "bottom"
        for op in operations
        if isinstance(op, shape.Subtitles)
    )
    return attrs.evolve(clip, has_low_subtitles=are_low)


def _operated(
    clip: Clip, operations: Sequence[shape.Operation], place: str, review: Review, assets: Assets
) -> Clip:
    for index, op in enumerate(operations):
        review.at(f"{place}[{index}]", op.op)
        try:
            if isinstance(op, shape.Effect):
                clip = with_effect(clip, op, review, assets)
            else:
                clip = transformed(clip, op, review)
        except Fault as fault:
            review.refuse(fault)
    return clip


def _matched(clips: list[Clip], plan: shape.Plan, review: Review) -> list[Clip]:
    largest = max(clips, key=lambda clip: clip.width * clip.height)
    size, matched = [largest.width, largest.height], []
    for index, (clip, segment) in enumerate(zip(clips, plan.segments, strict=True)):
        review.at(f"segments[{index}]")
        if clip.rate != clips[0].rate:
            message = "The segments' rates differ; move resample_fps from them to post_operations"
            rates = float(clip.rate), float(clips[0].rate)
            review.refuse(Fault("concat_mismatch", message, "fps", *rates))
        if (own := [clip.width, clip.height]) != size:
            message = f"It is {own[0]}x{own[1]}, and the largest segment {size[0]}x{size[1]}"
            review.repair(Fault("concat_mismatch", message, "dimensions", own, size), size)
            resize = shape.Resize(op="resize", width=size[0], height=size[1])
            segment.operations.append(resize)
            matched.append(transformed(clip, resize, review))
        else:
            matched.append(clip)
    return matched


def _piece(index: int, clips: list[Clip], plan: shape.Plan, review: Review) -> Piece:
    clip, segment = clips[index], plan.segments[index]
    if (transition := segment.transition_in) is None:
        return Piece(clip)
    review.at(f"segments[{index}]")
    if index == 0:
        message = "The first segment has nothing to overlap; the fade operation starts from black"
        review.refuse(
            Fault("transition_too_long", message, "transition_in", transition.duration, 0)
        )
        return Piece(clip)
    overlap = round(transition.duration * clip.rate)
    if overlap > (most := min(clip.count, clips[index - 1].count) - 1):
        limit = round(float(most / clip.rate), 6)
        message = f"The transition can last {limit:.3f} s at most, a frame under its shorter side"
        field = "transition_in.duration"
        review.repair(
            Fault("transition_too_long", message, field, transition.duration, limit), limit
        )
        overlap, transition.duration = most, limit
        segment.transition_in = transition if most else None
    return Piece(clip, transition, overlap)
