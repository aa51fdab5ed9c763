"""Finding a range, matrix, set of primaries or transfer that explains the pictures far better."""

from collections.abc import Iterator
from itertools import permutations, product
from typing import get_args

import attrs
import numpy as np

from vmaf_host import ToolError
from vmaf_host_media.api import HDR_CURVES, Colour, Samples, VideoInfo, converted, unconvertible_tag
from vmaf_host_scoring.arguments import ConformOptions
from vmaf_host_scoring.conform.pair import Pair
from vmaf_host_scoring.conform.reading import colours_of, with_overrides
from vmaf_host_scoring.run import evidence

Overrides = dict[str, str]
"""Overrides are the arguments that overrule tags."""

_SIDES = ("reference", "distorted")
_LEAST_ERROR = 0.3
"""Rounding alone can give an error under this many 8-bit levels, the unit of all errors here."""
_FAR_BETTER, _REFITS = 2.2, 5
_CHOICES = {
    "range": ("limited", "full"),
    "matrix": ("bt709", "bt601", "bt2020"),
    "primaries": ("bt709", "bt2020", "p3"),
    "transfer": ("bt709", "srgb"),
}


def better_colours(pair: Pair, found: evidence.Evidence) -> tuple[Overrides, bool] | None:
    """Return the overrides that fit the colours far better, and whether the files leave room."""
    counts, *sums = found[evidence.COLOUR_MAP].reshape(7, -1)
    if not (filled := counts > 0).any():
        return None
    weights, means = counts[filled] / counts.sum(), np.array(sums)[:, filled] / counts[filled]
    infos = pair.reference.video.info, pair.distorted.video.info
    planes = 1 if any(each.grey or each.luma_only for each in infos) else 3
    colours, depth = pair.colours, pair.geometry.depth
    unit = 2 ** (depth - 8)
    reference, shown = (means * unit).astype(np.float32).reshape(2, 3, -1)

    def size(errors: Samples) -> float:
        return float(np.sqrt(np.square(errors[:planes]).sum(axis=0) @ weights) / unit)

    # What no linear change of colour can take away is the encode's own.
    terms = np.vstack([shown[:planes], np.ones(len(weights))])
    for _ in range(_REFITS):
        fit = np.linalg.lstsq((terms * weights**0.5).T, (reference * weights**0.5).T)[0]
        # Colours that were clipped on the way would hide what the others show.
        left = np.square(fit.T @ terms - reference)[:planes].sum(axis=0) / unit**2
        weights = counts[filled] / (1 + left / (0.25 + left @ weights)) ** 2
        weights /= weights.sum()
    current, floor = size(shown - reference), size(fit.T @ terms - reference)
    if current < max(_LEAST_ERROR, 1.3 * floor):
        return None
    _check_convertible(colours[0], infos)
    stored, errors = converted(shown, depth, *colours), []
    for overrides in _readings(pair, infos, planes):
        first, second = _colours_under(overrides, infos, colours[0])
        if not unconvertible_tag(second, first):
            errors.append((size(converted(stored, depth, second, first) - reference), overrides))
    best = min((error for error, _ in errors), default=current)
    # A grade or a change of contrast may resemble a reading, but leaves much of its error behind.
    if current < _FAR_BETTER * best or best > 2 * floor + 0.8:
        return None
    close = [(error, overrides) for error, overrides in errors if error <= 1.25 * best + 0.05]
    darkest, brightest = counts.reshape(16, -1).sum(axis=1)[[0, -1]] / counts.sum()

    # A limited reference against a washed-out encode looks like a full one, but stays in its range.
    stays_limited = darkest + brightest < 0.001
    may_be_full = colours[1].full_range or not stays_limited
    if unopposed := [e for _, e in close if _is_unopposed(e, infos, may_be_full=may_be_full)]:
        return min(unopposed, key=lambda e: (len(e), not is_guessed(pair, e), sorted(e))), True
    # Tags are often wrong together, and half a cure would leave a wrong score.
    return min(close, key=lambda each: (each[0] * 1.05 ** len(each[1]), sorted(each[1])))[1], False


def _check_convertible(common: Colour, infos: tuple[VideoInfo, VideoInfo]) -> None:
    """Refuse a pair where one states no matrix, and the other's cannot be converted."""
    are_stated = all(each.matrix for each in infos)
    if unconvertible_tag(Colour(matrix=common.matrix), Colour()) and not are_stated:
        raise ToolError(
            "unsupported_colour",
            f"One video states no matrix and differs in colour from the other, whose "
            f"{common.matrix} matrix cannot be converted",
            "Convert one to the other's colour first, or tag both.",
        )


def _colours_under(
    overrides: Overrides, infos: tuple[VideoInfo, VideoInfo], common: Colour
) -> tuple[Colour, Colour]:
    """Return the colours that the two videos would be read in under some overrides."""
    options = ConformOptions(**overrides)  # type: ignore[arg-type]
    colours = colours_of(
        *(with_overrides(i, options, s) for i, s in zip(infos, _SIDES, strict=True))
    )
    # RGB was converted by us, so its range and matrix are known.
    first, second = (
        attrs.evolve(read, full_range=common.full_range, matrix=common.matrix) if info.rgb else read
        for info, read in zip(infos, colours, strict=True)
    )
    return first, second


def _is_unopposed(
    overrides: Overrides, infos: tuple[VideoInfo, VideoInfo], *, may_be_full: bool
) -> bool:
    """Return whether the files leave room for a reading, and its evidence has no other cause."""
    # Where neither states a transfer, another one looks just like a change of gamma.
    if {"reference_transfer", "distorted_transfer"} <= overrides.keys():
        return False
    if overrides.get("reference_range") == "full" and not may_be_full:
        return False
    return not any(_stated(infos, name) for name in overrides)


def is_guessed(pair: Pair, overrides: Overrides) -> bool:
    """Tell whether a reading has the encode as a player would guess it, where it states nothing."""
    guess = pair.distorted.video.info.colour()
    own = (
        (name.partition("_")[2], overrides[name])
        for name in overrides
        if name.startswith("distorted")
    )
    return all(_value(guess, tag) == value for tag, value in own)


def _readings(pair: Pair, infos: tuple[VideoInfo, VideoInfo], planes: int) -> Iterator[Overrides]:
    """Yield the overrides of every reading that is worth a try.

    Each tag is as it was read, or is overruled on one side; if neither states it, on both.
    """
    by_tag = []
    for tag, usual in _CHOICES.items():
        names = [f"{side}_{tag}" for side in _SIDES]
        now = [_value(c, tag) for c in pair.colours]
        stated = [_stated(infos, name) for name in names]
        is_of_yuv = tag in ("range", "matrix")
        values = [each for each in dict.fromkeys([*now, *usual]) if each in _allowed(tag)]
        if (
            any(getattr(pair.request.conform, name) for name in names)
            or (planes == 1 and tag in ("matrix", "primaries"))
            or (tag == "primaries" and not any(stated))
            or any(each in HDR_CURVES for each in now)
        ):
            continue
        sides = [n for n in (0, 1) if not (infos[n].rgb and is_of_yuv)]
        options: list[Overrides] = [{}]
        options += [{names[n]: value} for n in sides for value in values if value != now[n]]
        if tag in ("matrix", "transfer") and len(sides) == 2 and not any(stated):
            options += [dict(zip(names, each, strict=True)) for each in permutations(values, 2)]
        by_tag.append(options)
    return ({k: v for part in parts for k, v in part.items()} for parts in product(*by_tag))


def _allowed(tag: str) -> tuple[str, ...]:
    return get_args(get_args(attrs.fields_dict(ConformOptions)[f"distorted_{tag}"].type)[0])


def _value(colour: Colour, tag: str) -> str:
    levels = "full" if colour.full_range else "limited"
    return levels if tag == "range" else str(getattr(colour, tag))


def _stated(infos: tuple[VideoInfo, VideoInfo], name: str) -> bool:
    side, tag = name.split("_")
    info = infos[_SIDES.index(side)]
    return info.range_basis != "default" if tag == "range" else bool(getattr(info, tag))
