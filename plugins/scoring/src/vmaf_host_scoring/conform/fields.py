"""Matching an interlaced or telecined video to a progressive one."""

from contextlib import closing
from fractions import Fraction
from itertools import islice

import attrs
import numpy as np

from vmaf_host_scoring.conform.conformed import Conformed
from vmaf_host_scoring.media.signatures import distances, normalised, signature
from vmaf_host_scoring.media.video import Plane
from vmaf_host_scoring.notices import Notice

_PULLDOWN = Fraction(4, 5)
_DEINTERLACERS = ("bwdif", "yadif")
_SEARCHED_FRAMES = 60
_COMPARED_FRAMES = 4


@attrs.frozen
class _Method:
    """One way to make frames of fields."""

    name: str
    filters: tuple[str, ...] = ()
    rate_factor: Fraction = Fraction(1)


def match_fields(
    reference: Conformed, distorted: Conformed, mode: str
) -> tuple[list[Conformed], list[str], list[Notice]]:
    """Return both sides, with what was done to them and what the caller should know."""
    sides = {"reference": reference, "distorted": distorted}
    flagged = [name for name, side in sides.items() if side.video.info.interlaced]
    ratio = reference.rate / distorted.rate if reference.rate and distorted.rate else Fraction(1)
    ratios = {"reference": 1 / ratio, "distorted": ratio}
    telecined = [name for name in sides if abs(ratios[name] / _PULLDOWN - 1) < 0.005]
    if mode in ("frame", "field"):
        chosen = flagged or ["reference"]
    else:
        chosen = [] if mode == "off" or len(flagged) == 2 else flagged or telecined
    conversions, notices = [], []
    for name in chosen:
        other = sides["distorted" if name == "reference" else "reference"]
        methods = _methods(mode, ratios[name], name in flagged)
        method = methods[0] if len(chosen) == 2 else _closest(sides[name], other, methods)
        sides[name] = _applied(sides[name], method)
        if method.filters:
            conversions.append(f"{name}: {method.name}")
    done = "; ".join(conversions) or "compared as stored, with no deinterlacing"
    if flagged:
        who = "Both videos are" if len(flagged) == 2 else f"The {flagged[0]} video is"
        notices.append(
            Notice(
                "interlaced",
                f"{who} interlaced ({done}). VMAF is calibrated on progressive video, and a "
                "deinterlacer that differs from the encoder's lowers the score.",
            )
        )
    if telecined and (flagged or conversions):
        notices.append(
            Notice(
                "pulldown",
                f"The {telecined[0]} video has 5 frames for every 4 of the other, as with 3:2 "
                f"pulldown ({done}). Frames that still mix two pictures score low.",
            )
        )
    return list(sides.values()), conversions, notices


def _methods(mode: str, ratio: Fraction, is_flagged: bool) -> list[_Method]:
    untouched = _Method("untouched")
    by_field = mode == "field" or (mode == "auto" and ratio > 1.5)
    unit = "field" if by_field else "frame"
    deinterlacers = [
        _Method(
            f"deinterlaced with {name}, one frame for each {unit}",
            (f"{name}=mode=send_{unit}",),
            Fraction(1 + by_field),
        )
        for name in _DEINTERLACERS
    ]
    if mode != "auto" or by_field:
        return deinterlacers
    if abs(ratio / _PULLDOWN - 1) < 0.005:
        inverse = [
            _Method("3:2 pulldown removed", (f"fieldmatch=order={order}", "decimate"), _PULLDOWN)
            for order in ("tff", "bff")
        ]
        return [untouched, *inverse, *(deinterlacers if is_flagged else [])]
    second_field = [
        _Method(
            f"deinterlaced with {name}, from each frame's second field",
            (f"{name}=mode=send_field", "select=mod(n,2)", "setpts=PTS-STARTPTS"),
        )
        for name in _DEINTERLACERS
    ]
    return [*deinterlacers, untouched, *second_field]


def _applied(side: Conformed, method: _Method) -> Conformed:
    return side.with_conversion(
        attrs.evolve(side.conversion, fields=method.filters, rate_factor=method.rate_factor)
    )


def _closest(side: Conformed, other: Conformed, methods: list[_Method]) -> _Method:
    """The method that the encoder most likely used, so that only its compression is measured."""
    depth = other.conversion.target.depth
    with closing(other.frames()) as frames:
        marks = np.array(
            [signature(each.plane(0), depth) for each in islice(frames, _SEARCHED_FRAMES)]
        )
    # Methods differ only where there is motion. Consecutive frames cover a pulldown's cadence.
    motion = np.abs(np.diff(marks.astype(np.float32), axis=0, prepend=marks[:1])).mean(axis=1)
    length = min(_COMPARED_FRAMES, len(motion))
    busiest = np.lib.stride_tricks.sliding_window_view(motion, length).min(axis=1)
    first = int(np.argmax(busiest[: _SEARCHED_FRAMES * 2 // 3]))
    with closing(other.frames(first)) as frames:
        targets = [each.plane(0) for each in islice(frames, length)]
    errors = [_error(_applied(side, method), targets, depth) for method in methods]
    return next(m for m, error in zip(methods, errors, strict=True) if error <= min(errors) * 1.02)


def _error(side: Conformed, targets: list[Plane], depth: int) -> float:
    wanted = normalised(np.array([signature(luma, depth) for luma in targets]))
    nearest, errors = np.full(len(targets), np.inf), np.zeros(len(targets))
    with closing(side.frames()) as frames:
        for frame in islice(frames, _SEARCHED_FRAMES):
            luma = frame.plane(0)
            found = distances(wanted, normalised(signature(luma, depth)[None]))[:, 0]
            for n in np.flatnonzero(found < nearest):
                nearest[n] = found[n]
                errors[n] = np.square(luma[:, ::4].astype(np.float32) - targets[n][:, ::4]).mean()
    return float(errors.sum())
