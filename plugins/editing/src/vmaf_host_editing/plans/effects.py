"""Operations that change the look or the loudness within a window."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import attrs
import av
import numpy as np

from vmaf_host_editing.media.clip import Clip
from vmaf_host_editing.media.pictures import (
    Change,
    PictureFilter,
    Pictures,
    black,
    blend,
    from_planes,
    planes,
)
from vmaf_host_editing.media.sound import Curve, amplified
from vmaf_host_editing.plans import camera, looks, shape
from vmaf_host_editing.plans.assets import Assets
from vmaf_host_editing.plans.overlays import full_image, logo
from vmaf_host_editing.plans.review import Fault, Review
from vmaf_host_editing.plans.subtitles import subtitles
from vmaf_host_editing.plans.titles import title

_POWERS = {"sqrt": 0.5, "linear": 1, "exponential": 2}


def with_effect(clip: Clip, op: shape.Effect, review: Review, assets: Assets) -> Clip:
    span = _window(clip, op.window or shape.Window(), review)
    match op:
        case shape.Fade():
            ramps = 2 if op.mode == "in_out" else 1
            if round(op.duration * clip.rate) * ramps > len(span) > 0:
                review.warn("fade_cut", f"The fade of {review.location} is longer than its room.")
            return _fade(clip, span, op)
        case shape.VolumeAdjust():
            return _louder(clip, span, partial(_volume, op, float(len(span) / clip.rate)))
    make = partial(_change, op, clip, span, assets)
    if isinstance(op, shape.Lettered | shape.ImageOverlay | shape.FullImageOverlay):
        # For its faults alone: a long plan could not hold all its overlays until it is rendered.
        make(review)
    return _within(clip, span, lambda: make(Review()))


def _change(op: shape.Effect, clip: Clip, span: range, assets: Assets, review: Review) -> Change:
    match op:
        case shape.ColorAdjust():
            return _colour(op, clip.depth)
        case shape.Blur():
            return _blur(op, len(span))
        case shape.Sharpen():
            return _sharpen(op, clip.depth)
    if isinstance(op, shape.Camera):
        return _camera_change(op, clip, span)
    if isinstance(op, shape.Look):
        return _look_change(op, clip)
    return _overlay_change(op, clip, span, assets, review)


def _camera_change(op: shape.Camera, clip: Clip, span: range) -> Change:
    match op:
        case shape.Zoom():
            return camera.zoom(op, len(span))
        case shape.KenBurns():
            return camera.ken_burns(op, len(span))
        case shape.PunchIn():
            return camera.punch_in(op, len(span))
        case shape.Shake():
            return camera.shake(op, clip, len(span))
        case shape.MirrorFlip():
            return camera.mirror_flip(op)
        case shape.Kaleidoscope():
            return camera.kaleidoscope(op, clip)


def _look_change(op: shape.Look, clip: Clip) -> Change:
    match op:
        case shape.Vignette():
            return looks.vignette(op, clip)
        case shape.Pixelate():
            return looks.pixelate(op, clip)
        case shape.Flash():
            return looks.flash(op, clip)
        case shape.ChromaticAberration():
            return looks.chromatic_aberration(op, clip)
        case shape.Glitch():
            return looks.glitch(op, clip)
        case shape.FilmGrain():
            return looks.film_grain(op, clip)


def _overlay_change(
    op: shape.Effect, clip: Clip, span: range, assets: Assets, review: Review
) -> Change:
    match op:
        case shape.TextOverlay():
            return title(op, clip, assets, review)
        case shape.Subtitles():
            return subtitles(op, clip, span.start, assets, review)
        case shape.ImageOverlay():
            return logo(op, clip, assets, review)
    assert isinstance(op, shape.FullImageOverlay)
    if 2 * op.fade_time * clip.rate > len(span) > 0:
        review.warn("fade_cut", f"The fade of {review.location} is longer than its room.")
    return full_image(op, clip, len(span), assets)


def _window(clip: Clip, window: shape.Window, review: Review) -> range:
    seconds = round(clip.seconds, 6)
    if window.start is not None and window.stop is not None and window.start > window.stop:
        message = "The window stops before it starts"
        raise Fault("window_order", message, "window.stop", window.stop, window.start)
    for end in ("start", "stop"):
        value = getattr(window, end) or 0
        # A scene's listed duration can be half a frame off its length at the edit's rate.
        if value < 0 or value > seconds + 0.501 / clip.rate:
            limit = 0 if value < 0 else seconds
            code = "window_negative" if value < 0 else "effect_window_exceeds_duration"
            message = f"window.{end} must be from 0 to {seconds:.3f} s"
            review.repair(Fault(code, message, f"window.{end}", value, limit), limit)
            setattr(window, end, limit)
    ends = window.start or 0, seconds if window.stop is None else window.stop
    span = range(*(min(clip.count, round(each * clip.rate)) for each in ends))
    if not span:
        review.warn("empty_window", f"The window of {review.location} holds no frame.")
    return span


def _within(clip: Clip, span: range, make: Callable[[], Change]) -> Clip:
    def pictures() -> Pictures:
        change = make()
        for number, frame in enumerate(clip.pictures()):
            yield change(frame, number - span.start) if number in span else frame

    return attrs.evolve(clip, pictures=pictures)


def _louder(clip: Clip, span: range, gain_at: Curve) -> Clip:
    """Apply a gain within a window of frames. `gain_at` counts seconds from the window's start."""
    start, stop = float(span.start / clip.rate), float(span.stop / clip.rate)

    def gains(times: Any) -> Any:
        return np.where((start <= times) & (times < stop), gain_at(times - start), 1)

    return attrs.evolve(clip, sound=lambda: amplified(clip.sound(), gains))


def _fade(clip: Clip, span: range, op: shape.Fade) -> Clip:
    ramp = max(1, min(len(span), round(op.duration * clip.rate)) - 1)

    def level(frame: Any) -> Any:
        rising = frame / ramp if op.mode != "out" else 1
        falling = (len(span) - 1 - frame) / ramp if op.mode != "in" else 1
        return np.minimum(rising, falling).clip(0, 1) ** _POWERS[op.curve]

    def darken(frame: av.VideoFrame, number: int) -> av.VideoFrame:
        if (share := 1 - level(number)) == 0:
            return frame
        every = np.arange(1 << clip.depth, dtype=planes(frame)[0].dtype)
        return _looked_up(frame, [blend(every, each, share) for each in black(clip.depth)])

    faded = _within(clip, span, lambda: darken)
    return _louder(faded, span, lambda times: level(times * float(clip.rate)))


def _volume(op: shape.VolumeAdjust, seconds: float, times: Any) -> Any:
    reached = np.minimum(times, seconds - times) / op.ramp_duration if op.ramp_duration else 1
    return 1 + (op.volume - 1) * np.clip(reached, 0, 1)


def _colour(op: shape.ColorAdjust, depth: int) -> Change:
    unit = 1 << depth - 8
    every = np.arange(1 << depth) / unit  # on the 8-bit scale
    luma = 16 + 219 * (((every - 16) / 219 + op.brightness - 0.5) * op.contrast + 0.5)
    chroma = 128 + (every - 128) * op.contrast * op.saturation
    # A tenth of the range more red, and as much less blue.
    warmth = 14 * op.temperature
    tables = [luma.clip(16, 235), (chroma - warmth).clip(16, 240), (chroma + warmth).clip(16, 240)]
    rounded = [
        (table * unit).round().astype(np.uint8 if depth == 8 else np.uint16) for table in tables
    ]
    return lambda frame, _: _looked_up(frame, rounded)


def _looked_up(frame: av.VideoFrame, tables: list[Any]) -> av.VideoFrame:
    return from_planes(map(partial(np.take, mode="clip"), tables, planes(frame)))


def _blur(op: shape.Blur, count: int) -> Change:
    @lru_cache(maxsize=1)
    def gaussian(passes: int) -> Callable[[av.VideoFrame], av.VideoFrame]:
        return _gaussian(*(_sigma(size) * math.sqrt(passes) for size in op.kernel_size))

    def blur(frame: av.VideoFrame, number: int) -> av.VideoFrame:
        reached = {"constant": count, "ascending": number + 1, "descending": count - number}
        return gaussian(max(1, round(op.iterations * reached[op.mode] / count)))(frame)

    return blur


def _sharpen(op: shape.Sharpen, depth: int) -> Change:
    sigma = _sigma(op.kernel_size)
    soften = PictureFilter(f"gblur=sigma={sigma:.4f}:steps=3:planes=1")

    def sharpen(frame: av.VideoFrame, _: int) -> av.VideoFrame:
        luma, *chroma = planes(frame)
        detail = luma.astype(np.float32) - planes(soften(frame))[0]
        sharp = (luma + op.amount * detail + 0.5).clip(0, (1 << depth) - 1)
        return from_planes([sharp.astype(luma.dtype), *chroma])

    return sharpen


def _gaussian(across: float, down: float) -> PictureFilter:
    """Return a Gaussian blur, with half the radius for chroma, which has half the resolution."""
    return PictureFilter(
        *(
            f"gblur=sigma={across / shrink:.4f}:sigmaV={down / shrink:.4f}:steps=3:planes={mask}"
            for shrink, mask in ((1, 1), (2, 6))
        )
    )


def _sigma(kernel: int) -> float:
    """Return a kernel's sigma by OpenCV's rule, which videopython's strengths rest on."""
    return 0.15 * kernel + 0.35
