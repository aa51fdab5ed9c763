"""Testing our reading of a pair against the other readings that its pictures allow.

Another reading is a set of arguments. Where the files leave room for it, the pair is scored again
with them. Where it contradicts a tag, the tag stands and the score is not trusted.
"""

from collections.abc import Iterator, Mapping

import attrs

from vmaf_host_media.api import fields_at
from vmaf_host_scoring.conform.pair import Pair, Pairs
from vmaf_host_scoring.notices import Notice
from vmaf_host_scoring.run import evidence
from vmaf_host_scoring.run.comparison import Result
from vmaf_host_scoring.run.readings.colours import better_colours, is_guessed
from vmaf_host_scoring.run.readings.registration import (
    better_crop,
    is_displaced,
    may_be_misregistered,
)

_MISREGISTERED = (
    "The pictures do not line up: one is shifted, or cropped by a few pixels. The score measures "
    "that, not compression."
)


@attrs.frozen
class AlternativeReading:
    """A reading that fits far better, and what to say of it."""

    arguments: dict[str, str]
    is_taken: bool
    notice: Notice
    is_as_shown: bool = True
    """A reading is as shown if a player shows the encode as the reading has it."""


def better_readings(result: Result) -> Iterator[AlternativeReading]:
    pair, request = result.comparison.pair, result.comparison.plan.request
    if not (pair.has_reference and result.is_aligned):
        return
    can_read_again = all(each.paths for each in (pair.request.reference, pair.request.distorted))
    if can_read_again and (overrides := _fields(result)):
        message = "The first frames' flags do not tell how the fields lie"
        is_as_shown = (
            "distorted_fields" not in overrides or overrides["distorted_fields"] == "mixed"
        )
        if is_as_shown or not request.by_tags:
            notice = Notice("inferred", f"{message}, so {_listed(overrides)} was applied.")
            yield AlternativeReading(overrides, True, notice, is_as_shown)
            return  # the other evidence is of the wrong pictures
        message = "The encode is combed, and no flag tells a player to deinterlace it."
        yield AlternativeReading(overrides, False, Notice("misread", message))
    # vmaf_score takes the samples as they are, and has no arguments to say otherwise.
    cure = "give vmaf_score_encoded" if request.one_size else "pass"
    if colour := better_colours(pair, result.evidence):
        overrides, is_as_shown = colour[0], is_guessed(pair, colour[0])
        is_taken = colour[1] and not request.one_size
        if request.by_tags:
            # The master is no player's concern, but a wrong curve or gamut for it excuses a grade.
            is_taken &= is_as_shown and not _regrades(pair, overrides)
        found = f"The colours fit far better with {_listed(overrides)}"
        if is_taken:
            message = f"{found}, and no tag says otherwise, so they were read so."
        else:
            message = (
                f"{found} than as the files were read. If the encoder misread its source, the "
                "encode looks wrong, and this score is the real one. Only if you know that a tag "
                f"is wrong or missing, {cure} {_listed(overrides)}."
            )
        notice = Notice("inferred" if is_taken else "misread", message)
        yield AlternativeReading(overrides, is_taken, notice, is_as_shown)
    if can_read_again and may_be_misregistered(result.evidence) and (crop := better_crop(result)):
        overrides, is_taken = crop[0], crop[1] and not request.by_tags
        if is_taken:
            message = (
                f"One video is the other cropped, not scaled, so {_listed(overrides)} was applied."
            )
        else:
            message = (
                f"{_MISREGISTERED} To compare the area that both show, {cure} {_listed(overrides)}."
            )
        notice = Notice("inferred" if is_taken else "misregistered", message)
        yield AlternativeReading(overrides, is_taken, notice, is_as_shown=False)
    elif is_displaced(result.evidence):
        message = f"{_MISREGISTERED} To cut both to one area, {cure} `crop` and reference_crop."
        yield AlternativeReading({}, False, Notice("misregistered", message))


def _regrades(pair: Pair, overrides: Mapping[str, str]) -> bool:
    guess = pair.reference.video.info.colour()
    light = {"reference_transfer": guess.transfer, "reference_primaries": guess.primaries}
    return any(overrides.get(name, usual) != usual for name, usual in light.items())


def _fields(result: Result) -> dict[str, str]:
    """Return the first reading of the fields under which either video is treated otherwise."""
    pair = result.comparison.pair
    request, threads = pair.request, result.comparison.plan.threads
    for overrides in _field_readings(result):
        options = attrs.evolve(request.conform, **overrides)  # type: ignore[arg-type]
        with Pairs(request.reference, options, request.least_depth, threads) as pairs:
            other = pairs.open(request.distorted, threads)
        sides = zip(pair.sides.values(), other.sides.values(), strict=True)
        is_doubted = any(each.code == "misread" for each in other.notices)
        if not is_doubted and any(a.conversion.fields != b.conversion.fields for a, b in sides):
            return overrides
    return {}


def _field_readings(result: Result) -> Iterator[dict[str, str]]:
    pair, found = result.comparison.pair, result.evidence
    options = pair.request.conform
    if options.deinterlace == "off" or options.reference_fields or options.distorted_fields:
        return
    changes = zip(pair.sides, (evidence.FLAGS_CHANGE, evidence.OTHER_FLAGS_CHANGE), strict=True)
    if mixed := {f"{name}_fields": "mixed" for name, flag in changes if found[flag]}:
        yield mixed
        return
    for name, flag in zip(pair.sides, (evidence.COMBED, evidence.OTHER_COMBED), strict=True):
        if found[flag] and (place := fields_at(pair.sides[name].video, "")):
            # A few frames can suggest the wrong order, which the other video then shows.
            for order in sorted(("tff", "bff"), key=lambda each: each != place[1]):
                yield {f"{name}_fields": order}


def _listed(arguments: Mapping[str, str]) -> str:
    return " and ".join(f'{name}: "{value}"' for name, value in arguments.items())
