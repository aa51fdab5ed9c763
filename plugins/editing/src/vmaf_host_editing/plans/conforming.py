"""The size, rate and colour that a plan's sources are brought to before its operations."""

from collections.abc import Sequence

import attrs

from vmaf_host_editing.analysis.scenes import Scene
from vmaf_host_editing.analysis.store import Facts
from vmaf_host_editing.media.footage import FrameFormat, even, same_shape, working_colour
from vmaf_host_editing.media.output_streams import OutputStreams
from vmaf_host_editing.plans import shape
from vmaf_host_editing.plans.review import Fault, Review
from vmaf_host_media.api import unconvertible_tag

_SIZE_FREE = (
    *(shape.ResampleFps, shape.SpeedChange, shape.FreezeFrame, shape.SilenceRemoval),
    *(shape.Fade, shape.VolumeAdjust, shape.ColorAdjust),
)


def canvases(
    plan: shape.Plan, scenes: Sequence[Scene], streams: OutputStreams, review: Review
) -> list[FrameFormat]:
    """Return the frame format that each segment's source is brought to."""
    common = _common(plan, scenes, streams, review)
    chosen = []
    sizes = [(scene.analysis.facts.width, scene.analysis.facts.height) for scene in scenes]
    has_bars = not plan.canvas and not all(same_shape(sizes[0], each) for each in sizes)
    has_own = any(_first_sized(each.operations) for each in plan.segments)
    shared = None if has_own else _first_sized(plan.post_operations)
    for segment, scene, size in zip(plan.segments, scenes, sizes, strict=True):
        op = _first_sized(segment.operations) or shared
        canvas = common
        if has_bars and isinstance(op, shape.Resize) and op.width and op.height:
            # Straight to that size, since a resize would stretch the bars with the picture.
            canvas = attrs.evolve(common, width=even(op.width), height=even(op.height))
        is_smaller = size[0] > canvas.width + 1 or size[1] > canvas.height + 1
        is_boxed = not same_shape(size, (canvas.width, canvas.height))
        has_lower_rate = scene.analysis.facts.rate != canvas.rate
        if has_lower_rate or (not plan.canvas and (is_smaller or is_boxed)):
            message = (
                f"{scene.source.name} is brought to {canvas.width}x{canvas.height} at "
                f"{float(canvas.rate):.4g} fps"
            )
            if is_boxed and not plan.canvas:
                message += ", with black bars. The plan's canvas sets another size, or crops"
            review.warn("conformed", f"{message}.")
        chosen.append(canvas)
    return chosen


def _first_sized(operations: Sequence[shape.Operation]) -> shape.Operation | None:
    """Return the first operation to which the frame's size matters."""
    return next((op for op in operations if not isinstance(op, _SIZE_FREE)), None)


def _common(
    plan: shape.Plan, scenes: Sequence[Scene], streams: OutputStreams, review: Review
) -> FrameFormat:
    """Take the first source's shape and colour, and the lowest size of that shape and rate."""
    facts = {scene.source: scene.analysis.facts for scene in scenes}
    given, first = plan.canvas, scenes[0].analysis.facts
    sizes = [(each.width, each.height) for each in facts.values()]
    widths, heights = zip(*(each for each in sizes if same_shape(each, sizes[0])), strict=True)
    width = given.width if given else max(2, min(widths) & ~1)
    height = given.height if given else max(2, min(heights) & ~1)
    rate = min(each.rate for each in facts.values())
    colour = working_colour(first.colour)
    fills = given is not None and given.mode == "fill"
    canvas = FrameFormat(width, height, rate, colour, first.chroma_siting or "left", fills, streams)
    transfers = {each.dynamic_range for each in facts.values()}
    if len(transfers) > 1:
        message = "HDR and other video cannot share an edit; tone-map the HDR source first"
        review.refuse(Fault("concat_mismatch", message, "dynamic_range", sorted(transfers)))
    for path, each in facts.items():
        if len(transfers) == 1:
            _check_colour(path.name, each, canvas, review)
        if each.has_audio and (lacking := [t for t in streams.audio if path not in t.members]):
            numbers = ", ".join(str(streams.audio.index(track) + 1) for track in lacking)
            review.warn("conformed", f"{path.name} has no sound for audio track {numbers}.")
        if hold := each.longest_hold:
            message = f"{path.name} has a variable rate; a frame is held for up to {hold:.3g} s."
            review.warn("variable_rate", message)
        if each.interlaced:
            review.warn("interlaced", f"{path.name} is interlaced, and is deinterlaced.")
    return canvas


def _check_colour(name: str, facts: Facts, canvas: FrameFormat, review: Review) -> None:
    own, wanted = facts.colour, canvas.colour
    if tag := unconvertible_tag(own, wanted):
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
        f"from the {own.transfer} transfer to {wanted.transfer}": own.transfer != wanted.transfer,
        f"from {facts.chroma_siting} chroma siting to {canvas.chroma_siting}": (
            canvas.moves_chroma_of(facts)
        ),
    }
    if done := [step for step, applies in steps.items() if applies]:
        review.warn("colour_converted", f"{name} is converted {', and '.join(done)}.")
