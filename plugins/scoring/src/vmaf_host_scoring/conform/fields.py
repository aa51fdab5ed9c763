"""Matching an interlaced or telecined video to a progressive one."""

from contextlib import closing
from fractions import Fraction
from itertools import islice

import attrs
import numpy as np

from vmaf_host_media.api import (
    Conformed,
    Vectors,
    fields_at,
    signature,
)
from vmaf_host_scoring.arguments import ConformOptions
from vmaf_host_scoring.notices import Notice

_PULLDOWN = Fraction(4, 5)
_DEINTERLACERS = ("bwdif", "yadif")
_ORDERS = ("tff", "bff")
_CLEARLY_BETTER = 1.15
"""A field order is clearly better by this ratio of errors.

Compression adds as much to either order, and never favours the wrong one.
"""
_SEARCHED_FRAMES = 60
_COMPARED_FRAMES = 4


@attrs.frozen
class _Deinterlacing:
    """One way to make frames of fields."""

    name: str
    filters: tuple[str, ...] = ()
    rate_factor: Fraction = Fraction(1)


def match_fields(
    reference: Conformed, distorted: Conformed, options: ConformOptions
) -> tuple[list[Conformed], list[str], list[Notice]]:
    """Return both sides, with what was done to them and what the caller should know."""
    sides, mode = {"reference": reference, "distorted": distorted}, options.deinterlace
    stated = {"reference": options.reference_fields, "distorted": options.distorted_fields}
    flagged = [
        n
        for n in sides
        if (stated[n] != "progressive" if stated[n] else sides[n].video.info.interlaced)
    ]
    ratio = reference.rate / distorted.rate if reference.rate and distorted.rate else Fraction(1)
    ratios = {"reference": 1 / ratio, "distorted": ratio}
    telecined = [name for name in sides if abs(ratios[name] / _PULLDOWN - 1) < 0.005]
    if mode in ("frame", "field"):
        chosen = flagged or ["reference"]
    elif mode == "off" or len(flagged) == 2:
        chosen = []
    else:
        chosen = flagged or telecined
    for name, side in sides.items():
        side.watches_combing = mode == "auto" and not (stated[name] or flagged)
    conversions, notices = [], []
    for name in chosen:
        side, other = sides[name], sides["distorted" if name == "reference" else "reference"]
        methods = _methods(mode, ratios[name], name in flagged, stated[name])
        method = methods[0]
        if len(chosen) == 1:
            trial = _DeinterlacerTrial(side, other, stated[name])
            method = trial.closest(methods)
            if method.rate_factor == 2 and (order := trial.other_order(method)):
                message = (
                    f"The {name} video's fields fit far better in the other order than the one "
                    f'that was used. If that is their order, pass {name}_fields: "{order}".'
                )
                notices.append(Notice("misread", message))
        sides[name] = _applied(side, method)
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


def _methods(
    mode: str, ratio: Fraction, is_flagged: bool, stated: str | None
) -> list[_Deinterlacing]:
    untouched = _Deinterlacing("untouched")
    by_field = mode == "field" or (mode == "auto" and ratio > 1.5)
    unit = "field" if by_field else "frame"
    parity = f":parity={stated}" if stated in _ORDERS else ""
    variants = {parity: ""}
    if stated == "mixed" and not by_field:
        variants = {":deint=interlaced": " that is flagged"} | variants
    elif stated in _ORDERS and not by_field:
        # An encoder that saw no flag may have taken either; at this rate, that does no harm.
        variants |= {
            f":parity={order}": f", taken as {order}" for order in _ORDERS if order != stated
        }
    deinterlacers = [
        _Deinterlacing(
            f"deinterlaced with {name}, one frame for each {unit}{words}",
            (f"{name}=mode=send_{unit}{variant}",),
            Fraction(2 if by_field else 1),
        )
        for variant, words in variants.items()
        for name in _DEINTERLACERS
    ]
    if mode != "auto" or by_field:
        return deinterlacers
    if abs(ratio / _PULLDOWN - 1) < 0.005:
        inverse = [
            _Deinterlacing(
                "3:2 pulldown removed", (f"fieldmatch=order={order}", "decimate"), _PULLDOWN
            )
            for order in _ORDERS
        ]
        return [untouched, *inverse, *(deinterlacers if is_flagged else [])]
    second_field = [
        _Deinterlacing(
            f"deinterlaced with {name}, from each frame's second field",
            (
                f"{name}=mode=send_field{parity}",
                "select=mod(n,2)",
                "setpts=PTS-STARTPTS",
            ),
        )
        for name in _DEINTERLACERS
    ]
    return [*deinterlacers, untouched, *second_field]


def _applied(side: Conformed, method: _Deinterlacing) -> Conformed:
    return side.with_conversion(
        attrs.evolve(side.conversion, fields=method.filters, rate_factor=method.rate_factor)
    )


class _DeinterlacerTrial:
    """A few frames of the other video, to try methods against."""

    def __init__(self, side: Conformed, other: Conformed, stated: str | None) -> None:
        self._side = side
        self._is_unflagged = stated in _ORDERS and not side.video.info.interlaced
        if (self._is_unflagged or stated == "mixed") and (
            found := fields_at(side.video, str(stated))
        ):
            # A change of flags needs frames from both sides of it.
            length = 2 * _COMPARED_FRAMES
            first = round(found[0] * side.frame_seconds / other.frame_seconds)
            lead = _COMPARED_FRAMES if stated == "mixed" else 0
            first = max(0, first - lead)
            self._start = max(0, found[0] - _SEARCHED_FRAMES // 3)
        else:
            with closing(other.frames()) as frames:
                lumas = (each.plane(0) for each in islice(frames, _SEARCHED_FRAMES))
                marks = np.array([signature(luma, other.conversion.target.depth) for luma in lumas])
            # Methods differ only where there is motion. Four frames cover a pulldown's cadence.
            motion = np.abs(np.diff(marks.astype(np.float32), axis=0, prepend=marks[:1])).mean(
                axis=1
            )
            length = min(_COMPARED_FRAMES, len(motion))
            busiest = np.lib.stride_tricks.sliding_window_view(motion, length).min(axis=1)
            first, self._start = int(np.argmax(busiest[: _SEARCHED_FRAMES * 2 // 3])), 0
        with closing(other.frames(first)) as frames:
            self._targets = [each.plane(0) for each in islice(frames, length)]
        if not self._targets:  # the other video ends sooner
            with closing(other.frames()) as frames:
                self._targets, self._start = [each.plane(0) for each in islice(frames, length)], 0

    def closest(self, methods: list[_Deinterlacing]) -> _Deinterlacing:
        """Return the method that the encoder most likely used, so that only compression counts."""
        errors = [float(self._errors(method).min(axis=1).sum()) for method in methods]
        if self._is_unflagged:  # against its flags, deinterlacing must fit far better
            errors = [e if m.filters else e / 2 for m, e in zip(methods, errors, strict=True)]
        return next(m for m, e in zip(methods, errors, strict=True) if e <= min(errors) * 1.02)

    def other_order(self, method: _Deinterlacing) -> str | None:
        """Return the field order that matches the other video's frames far better, if any."""

        def in_sequence(filters: str) -> float:
            table = self._errors(attrs.evolve(method, filters=(filters,)))
            starts = range(max(1, table.shape[1] - len(table) + 1))
            return min(float(table.trace(start)) for start in starts)

        errors = {order: in_sequence(f"{method.filters[0]}:parity={order}") for order in _ORDERS}
        best = min(errors, key=errors.__getitem__)
        is_better = _CLEARLY_BETTER * errors[best] + 1 < in_sequence(method.filters[0])
        return best if is_better else None

    def _errors(self, method: _Deinterlacing) -> Vectors:
        """Return the mean squared error of each target against each frame that a method gives."""
        side = _applied(self._side, method)
        step = 4 + side.conversion.target.width // 200
        targets = np.array([luma[:, ::step] for luma in self._targets], np.float32)
        with closing(side.convert(side.video.frames(self._start))) as frames:
            lumas = (each.plane(0)[:, ::step] for each in islice(frames, _SEARCHED_FRAMES))
            return np.array([np.square(targets - luma).mean((1, 2)) for luma in lumas]).T
