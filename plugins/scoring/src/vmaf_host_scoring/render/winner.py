"""Who won a study, and by how much, in a sentence that claims no more than the figures show."""

from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np

from vmaf_host_scoring.metrics.protocol import Scale
from vmaf_host_scoring.reports.bd_rate import Curve, bd_rates

_TIE_PERCENT = 0.5
_CLEAR_PERCENT = 3
"""Curves are straight between their points only roughly, so a smaller crossing means nothing."""


def by_curves(curves: Mapping[str, Curve], scale: Scale) -> str:
    """Name the curve that needs the fewest bits, or return "" if no two can be compared."""
    rivals: dict[str, dict[str, float]] = {}
    for group, other in permutations(curves, 2):
        (entry,) = bd_rates({other: curves[other], group: curves[group]}, scale)
        if entry["percent"] is not None:
            rivals.setdefault(group, {})[other] = entry["percent"]
    if not rivals:
        return ""
    # The winner is the group that does best against its closest rival.
    winner = min(rivals, key=lambda each: max(rivals[each].values()))
    margins = sorted(rivals[winner].items(), key=lambda each: -each[1])
    savings = ", and ".join(f"{_change(percent, 1)} than {other}" for other, percent in margins)
    left_out = [each for each in curves if each != winner and each not in rivals[winner]]
    losses = {other: _worst_loss(curves[winner], curves[other]) for other, _ in margins}
    losses = {other: each for other, each in losses.items() if each[0] > _CLEAR_PERCENT}
    if margins[0][1] > -_TIE_PERCENT:
        head = f"{winner} and {margins[0][0]} are level"
    else:
        head = f"{winner} beats {' and '.join(dict(margins))}" if left_out else f"{winner} wins"
    head += " on average" if losses else ""
    text = f"{head}: for the same {scale.label}, {winner} needs {savings}."
    for other, (percent, quality) in losses.items():
        text += (
            f" But the curves cross, and at {scale.label} {scale.text(quality)} it needs "
            f"about {_change(percent, 0)} than {other}."
        )
    if left_out:
        text += f" No BD-rate compares it with {' or '.join(left_out)}, which may be better."
    return text


def by_quality(encodes: Sequence[tuple[str, float, float]], scale: Scale) -> str:
    """Name the best of some encodes, each of which is a name, a bitrate and a score."""
    if not encodes:
        return "No encode has a score that counts, so none wins."
    (name, rate, score), *others = sorted(encodes, key=lambda e: (-scale.sign * e[2], e[1]))
    figures = f"{scale.label} {scale.text(score)} at {rate:.0f} kb/s"
    if not others:
        return f"Only {name} has a score that counts: {figures}."
    second, its_rate, its_score = others[0]
    percent = 100 * (rate / its_rate - 1)
    cost = "the same bitrate" if abs(percent) < _TIE_PERCENT else _change(percent, 0)
    if abs(score - its_score) < scale.point / 10:
        return f"{name} and {second} are level in quality. {name} has {figures}, for {cost}."
    lead = scale.text(abs(score - its_score))
    return (
        f"{name} has the best quality, {figures}. That is {lead} better than {second}, for {cost}."
    )


def _worst_loss(own: Curve, other: Curve) -> tuple[float, float]:
    """Return the most percent more bits that a curve needs than another, and at which quality."""
    curves = [np.array(sorted(each, key=lambda point: point[1])).T for each in (own, other)]
    low, high = max(each[1, 0] for each in curves), min(each[1, -1] for each in curves)
    qualities = np.concatenate([each[1] for each in curves]).clip(low, high)
    logs = [np.interp(qualities, scores, np.log(rates)) for rates, scores in curves]
    worst = (logs[0] - logs[1]).argmax()
    return 100 * float(np.expm1(logs[0] - logs[1])[worst]), float(qualities[worst])


def _change(percent: float, digits: int) -> str:
    return f"{abs(percent):.{digits}f}% {'more' if percent > 0 else 'less'} bitrate"
