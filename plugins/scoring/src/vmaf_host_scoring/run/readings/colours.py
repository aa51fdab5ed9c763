"""Whether another range, matrix, set of primaries or transfer explains the pictures far better."""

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

Told = dict[str, str]
"""Arguments that overrule tags."""

_SIDES = ("reference", "distorted")
_LEAST_ERROR = 0.3
"""In 8-bit levels, as are all errors here. Rounding alone can give less."""
_FAR_BETTER, _REFITS = 2.2, 5
_CHOICES = {
    "range": ("limited", "full"),
    "matrix": ("bt709", "bt601", "bt2020"),
    "primaries": ("bt709", "bt2020", "p3"),
    "transfer": ("bt709", "srgb"),
}


def better_colours(pair: Pair, found: evidence.Evidence) -> tuple[Told, bool] | None:
    """The arguments of such a reading, and whether the files leave room for it."""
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
    if unconvertible_tag(Colour(matrix=colours[0].matrix), Colour()) and not all(
        each.matrix for each in infos
    ):
        raise ToolError(
            "unsupported_colour",
            f"One video states no matrix and differs in colour from the other, whose "
            f"{colours[0].matrix} matrix cannot be converted",
            "Convert one to the other's colour first, or tag both.",
        )
    stored, errors = converted(shown, depth, *colours), []
    for overrides in _readings(pair, infos, planes):
        options = ConformOptions(**overrides)  # type: ignore[arg-type]
        first, second = colours_of(
            *(with_overrides(i, options, s) for i, s in zip(infos, _SIDES, strict=True))
        )
        # RGB was converted by us, so its range and matrix are known.
        first, second = (
            attrs.evolve(read, full_range=colours[0].full_range, matrix=colours[0].matrix)
            if info.rgb
            else read
            for info, read in zip(infos, (first, second), strict=True)
        )
        if not unconvertible_tag(second, first):
            errors.append((size(converted(stored, depth, second, first) - reference), overrides))
    best = min((error for error, _ in errors), default=current)
    # A grade or a change of contrast may resemble a rival, but leaves much of its error behind.
    if current < _FAR_BETTER * best or best > 2 * floor + 0.8:
        return None
    close = [(error, overrides) for error, overrides in errors if error <= 1.25 * best + 0.05]
    darkest, brightest = counts.reshape(16, -1).sum(axis=1)[[0, -1]] / counts.sum()

    def is_open(overrides: Told) -> bool:
        # A limited reference against a washed-out encode looks the same, but stays in its range.
        is_unproven = overrides.get("reference_range") == "full" and darkest + brightest < 0.001
        # Where neither states a transfer, another one looks just like a change of gamma.
        if {"reference_transfer", "distorted_transfer"} <= overrides.keys():
            return False
        return not (is_unproven and not colours[1].full_range) and not any(
            _stated(infos, name) for name in overrides
        )

    if unopposed := [overrides for _, overrides in close if is_open(overrides)]:
        return min(unopposed, key=lambda e: (len(e), not is_guessed(pair, e), sorted(e))), True
    # Tags are often wrong together, and half a cure would leave a wrong score.
    return min(close, key=lambda each: (each[0] * 1.05 ** len(each[1]), sorted(each[1])))[1], False


def is_guessed(pair: Pair, overrides: Told) -> bool:
    """Tell whether a reading has the encode as a player would guess it, where it states nothing."""
    guess = pair.distorted.video.info.colour()
    own = (
        (name.partition("_")[2], overrides[name])
        for name in overrides
        if name.startswith("distorted")
    )
    return all(_value(guess, tag) == value for tag, value in own)


def _readings(pair: Pair, infos: tuple[VideoInfo, VideoInfo], planes: int) -> Iterator[Told]:
    """Each tag is as it was read, or is overruled on one side; if neither states it, on both."""
    by_tag = []
    for tag, usual in _CHOICES.items():
        names, now = [f"{side}_{tag}" for side in _SIDES], [_value(c, tag) for c in pair.colours]
        stated, is_of_yuv = [_stated(infos, name) for name in names], tag in ("range", "matrix")
        values = [each for each in dict.fromkeys([*now, *usual]) if each in _allowed(tag)]
        if (
            any(getattr(pair.request.conform, name) for name in names)
            or (planes == 1 and tag in ("matrix", "primaries"))
            or (tag == "primaries" and not any(stated))
            or any(each in HDR_CURVES for each in now)
        ):
            continue
        sides = [n for n in (0, 1) if not (infos[n].rgb and is_of_yuv)]
        options: list[Told] = [{}]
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
