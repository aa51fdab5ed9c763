"""Operations that change a clip's size, rate or length."""

import math
from collections.abc import Callable
from fractions import Fraction
from itertools import islice, repeat

import attrs

from vmaf_host_editing.media import sound
from vmaf_host_editing.media.clip import Clip, picked
from vmaf_host_editing.media.footage import even, same_shape
from vmaf_host_editing.media.pictures import PictureFilter, Pictures
from vmaf_host_editing.plans import shape
from vmaf_host_editing.plans.review import Fault, Review
from vmaf_host_editing.plans.speech import without_silence


def transformed(clip: Clip, op: shape.Transform, review: Review) -> Clip:
    match op:
        case shape.Resize():
            return _resize(clip, op, review)
        case shape.Crop():
            return _crop(clip, op)
        case shape.ResampleFps():
            changed = _resample(clip, op)
        case shape.SpeedChange():
            changed = _change_speed(clip, op)
        case shape.FreezeFrame():
            changed = _freeze(clip, op, review)
        case shape.SilenceRemoval():
            changed = without_silence(clip, op, review)
    if changed.count < 1:
        raise Fault("degenerate_duration", f"{op.op} would leave no frame")
    if changed.seconds > shape.MAX_SECONDS:
        raise Fault("op_prediction_failed", "It would last over a day", limit=shape.MAX_SECONDS)
    return changed


def _resize(clip: Clip, op: shape.Resize, review: Review) -> Clip:
    wanted = (
        op.width or round(clip.width * (op.height or 0) / clip.height),
        op.height or round(clip.height * (op.width or 0) / clip.width),
    )
    width, height = map(even, wanted)
    if (width, height) != wanted and not op.round_to_even:
        message = f"{wanted[0]}x{wanted[1]} is odd, which 4:2:0 video cannot be"
        raise Fault("op_prediction_failed", message, "round_to_even", False)
    if max(wanted) > shape.MAX_SIDE:
        raise Fault("op_prediction_failed", f"{width}x{height} is too large", limit=shape.MAX_SIDE)
    if op.width and op.height and not same_shape((clip.width, clip.height), (width, height)):
        message = (
            f"The resize of {review.location} distorts its {clip.width}x{clip.height}; "
            "the plan's canvas changes the shape without that."
        )
        review.warn("stretched", message)
    resized = clip.with_each(lambda: PictureFilter(f"scale={width}:{height}:flags=bicubic"))
    return attrs.evolve(resized, width=width, height=height)


def _crop(clip: Clip, op: shape.Crop) -> Clip:
    width, x = _cropped(clip.width, op.width, op.x, op.mode, "width")
    height, y = _cropped(clip.height, op.height, op.y, op.mode, "height")
    cropped = clip.with_each(lambda: PictureFilter(f"crop={width}:{height}:{x}:{y}:exact=1"))
    return attrs.evolve(cropped, width=width, height=height)


def _cropped(whole: int, length: float, start: float, mode: str, side: str) -> tuple[int, int]:
    kept, corner = (
        round(each * whole) if isinstance(each, float) and each <= 1 else round(each)
        for each in (length, start)
    )
    if corner + kept > whole:
        message = (
            f"The crop reaches {corner + kept} pixels, and the {side} here is {whole}. Segments "
            "start at the plan's common size; a share such as 0.5 always fits"
        )
        raise Fault("crop_exceeds_source", message, side, corner + kept, whole)
    if kept < 2:
        message = f"The {side} would be {kept} pixel(s), and must be 2 or more"
        if isinstance(length, int):
            message += "; a share needs a decimal point, as 0.5 has"
        raise Fault("op_prediction_failed", message, side, length)
    kept -= kept % 2
    return kept, (whole - kept) // 2 if mode == "center" else corner


def _resample(clip: Clip, op: shape.ResampleFps) -> Clip:
    ntsc = Fraction(1000 * round(op.fps * 1.001), 1001)
    rate = Fraction(op.fps).limit_denominator(1001)
    rate = ntsc if rate.denominator > 2 and abs(ntsc - op.fps) < 0.005 else rate
    count, step = round(clip.count * rate / clip.rate), clip.rate / rate

    def pictures() -> Pictures:
        return picked(clip.pictures(), (int((n + 0.499) * step) for n in range(count)))

    return attrs.evolve(clip, rate=rate, count=count, pictures=pictures, sound=_own_sound(clip))


def _change_speed(clip: Clip, op: shape.SpeedChange) -> Clip:
    first, last = op.speed, op.end_speed or op.speed
    count = math.floor(2 * clip.count / (first + last) + 1e-9)

    def source_at(frame: float) -> float:
        ramped = min(frame, count)
        return first * ramped + (last - first) * ramped**2 / (2 * count) + last * (frame - ramped)

    def position(frame: int) -> float:
        is_slow = source_at(frame + 1) - source_at(frame) < 1
        return source_at(frame) if op.interpolate and is_slow else int(source_at(frame) + 1e-6)

    def stretched() -> sound.Sound:
        rate = float(clip.rate)
        return sound.stretched(
            _own_sound(clip)(), clip.channels, lambda time: source_at(time * rate) / rate
        )

    def pictures() -> Pictures:
        return picked(clip.pictures(), map(position, range(count)))

    def heard_at(time: float) -> float:
        """Map seconds of the source to seconds of the result, as the inverse of `source_at`."""
        frame = float(time * clip.rate)
        speed = math.sqrt(max(0, first**2 + 2 * (last - first) * frame / max(1, count)))
        return float(2 * frame / (first + speed) / clip.rate)

    changed = attrs.evolve(clip, count=count, pictures=pictures, sound=_own_sound(clip))
    if op.adjust_audio and (first, last) != (1, 1):
        return attrs.evolve(
            changed, sound=stretched, words=clip.words_at(heard_at), marks=clip.marks_at(heard_at)
        )
    return changed


def _freeze(clip: Clip, op: shape.FreezeFrame, review: Review) -> Clip:
    if not 0 <= op.timestamp < clip.seconds:
        message = f"timestamp must be from 0 to under {clip.seconds:.3f} s"
        fault = Fault("op_timestamp_out_of_range", message, "timestamp", op.timestamp, clip.seconds)
        op.timestamp = 0 if op.timestamp < 0 else round(float((clip.count - 1) / clip.rate), 6)
        review.repair(fault, op.timestamp)
    index = min(clip.count - 1, round(op.timestamp * clip.rate))
    held, replaced = round(op.duration * clip.rate), 0
    if op.position == "replace":
        held = replaced = min(held, clip.count - index)
    before = index + 1 if op.position == "after" else index

    def pictures() -> Pictures:
        frames = clip.pictures()
        yield from islice(frames, index)
        yield from repeat(next(frames), max(1, held) if replaced else held + 1)
        yield from islice(frames, max(0, replaced - 1), None)

    def paused() -> sound.Sound:
        reader = clip.reader()
        yield from reader.take(clip.samples(before))
        yield from sound.silence(clip.samples(held), clip.channels)
        reader.skip(clip.samples(replaced))
        yield from reader.take(clip.samples())

    def heard_at(time: float) -> float:
        frame = time * clip.rate
        later = max(frame - replaced, before) + held
        return time if frame < before else later / clip.rate

    count, words = clip.count + held - replaced, clip.words_at(heard_at)
    return attrs.evolve(
        clip,
        count=count,
        pictures=pictures,
        sound=paused,
        words=words,
        marks=clip.marks_at(heard_at),
    )


def _own_sound(clip: Clip) -> Callable[[], sound.Sound]:
    """Return a clip's sound, without what follows the scene in its source."""
    return lambda: clip.reader().take(clip.samples())
