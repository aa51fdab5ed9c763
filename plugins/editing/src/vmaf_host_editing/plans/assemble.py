"""Checking a plan and building its clip are one pass, so what validates also renders."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
from pydantic import ValidationError

from vmaf_host import Context, ToolError
from vmaf_host_editing.analysis.scenes import Catalog, Scene
from vmaf_host_editing.analysis.store import Facts
from vmaf_host_editing.media.clip import Clip
from vmaf_host_editing.media.footage import Canvas, Footage, working_colour
from vmaf_host_editing.plans import shape
from vmaf_host_editing.plans.effects import with_effect
from vmaf_host_editing.plans.joining import Piece, joined
from vmaf_host_editing.plans.overlays import Assets
from vmaf_host_editing.plans.review import Fault, Review
from vmaf_host_editing.plans.transforms import transformed
from vmaf_host_scoring.api import obstacle

_FAULTS_SHOWN = 20


@attrs.define
class Edit:
    review: Review = attrs.field(factory=Review)
    plan: shape.Plan | None = None
    """With its repairs."""
    clip: Clip | None = None
    """None if a fault is left."""
    scenes: list[Scene] = attrs.field(factory=list)
    inputs: set[Path] = attrs.field(factory=set)


def assemble(given: Mapping[str, Any], context: Context, footage: Footage) -> Edit:
    edit = Edit()
    review, assets = edit.review, Assets(context.guard)
    try:
        plan = _parsed(given)
        edit.scenes = _scenes(plan, Catalog(context), review)
    except Fault as fault:
        review.refuse(fault)
        return edit
    edit.plan, canvas = plan, _canvas(edit.scenes, review)
    clips = [
        _operated(footage.clip(scene, canvas), segment.operations, place, review, assets)
        for index, (segment, scene) in enumerate(zip(plan.segments, edit.scenes, strict=True))
        for place in [f"segments[{index}].operations"]
    ]
    clips = _matched(clips, plan, review)
    pieces = [_piece(index, clips, plan, review) for index in range(len(clips))]
    clip = _operated(joined(pieces), plan.post_operations, "post_operations", review, assets)
    edit.clip = None if review.unrepaired else clip
    edit.inputs = assets.paths | {scene.source for scene in edit.scenes}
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
            message += ". A segment is a whole scene, and cannot be trimmed"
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


def _canvas(scenes: Sequence[Scene], review: Review) -> Canvas:
    """The lowest width, height and rate among the sources, in the first one's colour."""
    facts = {scene.source: scene.analysis.facts for scene in scenes}
    width, height = (
        max(2, min(getattr(each, side) for each in facts.values()) & ~1)
        for side in ("width", "height")
    )
    rate = min(each.rate for each in facts.values())
    first = scenes[0].analysis.facts
    canvas = Canvas(
        width, height, rate, working_colour(first.colour), first.chroma_siting or "left"
    )
    transfers = {each.dynamic_range for each in facts.values()}
    if len(transfers) > 1:
        message = "HDR and other video cannot share an edit; tone-map the HDR source first"
        review.refuse(Fault("concat_mismatch", message, "dynamic_range", sorted(transfers)))
    for path, each in facts.items():
        if len(transfers) == 1:
            _check_colour(path.name, each, canvas, review)
        if each.dynamic_range != "sdr":
            review.warn(
                "hdr_8_bit", "The edit stays HDR, at 8 bits and without mastering metadata."
            )
        if hold := each.longest_hold:
            message = f"{path.name} has a variable rate; a frame is held for up to {hold:.3g} s."
            review.warn("variable_rate", message)
        if each.interlaced:
            review.warn("interlaced", f"{path.name} is interlaced, and is not deinterlaced.")
        if each.width > width + 1 or each.height > height + 1 or each.rate != rate:
            target = f"{width}x{height} at {float(rate):.4g} fps"
            review.warn("conformed", f"{path.name} is fitted into {target}, keeping its shape.")
    return canvas


def _check_colour(name: str, facts: Facts, canvas: Canvas, review: Review) -> None:
    own, wanted = facts.colour, canvas.colour
    if tag := obstacle(own, wanted):
        message = (
            f"{name} cannot be brought to the edit's colour, as {tag} cannot be converted; "
            "convert that source first (FFmpeg's zscale does), or mend a wrong tag"
        )
        review.refuse(Fault("concat_mismatch", message, "colour", name))
        return
    steps = {
        "from full range to limited": own.full_range,
        f"from the {own.matrix} matrix to {wanted.matrix}": own.matrix != wanted.matrix,
        f"from {own.primaries} primaries to {wanted.primaries}": own.primaries != wanted.primaries,
        f"from the {own.curve} transfer to {wanted.curve}": own.curve != wanted.curve,
        f"from {facts.chroma_siting} chroma siting to {canvas.chroma_siting}": (
            canvas.moves_chroma_of(facts)
        ),
    }
    if done := [step for step, applies in steps.items() if applies]:
        review.warn("colour_converted", f"{name} is converted {', and '.join(done)}.")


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
            segment.operations.append(
                resize := shape.Resize(op="resize", width=size[0], height=size[1])
            )
            if abs(own[0] * size[1] / (own[1] * size[0]) - 1) > 0.01:
                review.warn("stretched", f"The resize that repairs segments[{index}] distorts it.")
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
