"""Finding where a residual is more than compression explains.

Each limit is about a third above the worst of the honest encodes in the tuning half of
benchmarks/verdicts.py, which go down to starved low rungs. A frame is held to limits that rise with
its own noise, and to the frames around it.
"""

from collections.abc import Iterator

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.api import Times
from vmaf_host_qc.pictures.residual import PictureResidual, usual, widened
from vmaf_host_qc.pictures.sketch import Grid
from vmaf_host_scoring.api import Column

ASPECTS = {
    "level": "is brighter or darker than the master",
    "colour": "has other colours than the master",
    "content": "shows something else than the master",
    "noise": "has noise or detail that the master lacks",
    "blur": "has lost much of the master's detail",
}
WHOLE_REGION = 100 * 1000**2 + 100 * 1000**3
_NAMES = list(ASPECTS)
_AROUND_SECONDS, _LEAST_PEERS = 5.0, 8
_LASTING, _IF_BRIEF = 3, 1.6
_AS_HARD, _MOSTLY_WHOLE, _PLAIN = 0.6, 0.45, 1.5


@attrs.frozen
class _Jump:
    """A limit on how far a measure may rise over its usual value in the frames around."""

    aspect: str
    times: float
    plus: float
    least: float

    def limit(self, base: float) -> float:
        return max(self.least, self.times * base + self.plus)


_JUMPS = {
    "luma_patch": _Jump("content", 3.5, 0, 1.1),
    "luma_error": _Jump("content", 2.4, 0.04, 0.48),
    "chroma_patch": _Jump("colour", 1.8, 0.7, 0.9),
    "chroma_error": _Jump("colour", 1.9, 0.1, 0.27),
    "detail_gain": _Jump("noise", 1, 1.1, 0.5),
    "detail": _Jump("noise", 0.6, 0.6, 0.95),
    "detail_loss": _Jump("blur", 4, 0.3, 0.8),
}
_FALL = _Jump("blur", 1, 42, 0)
"""This jump limits the VMAF points by which a frame falls short of 100."""
COLUMNS = (
    "residual", "residual_aspect", "residual_region", *_JUMPS, "master_contrast", "master_motion"
)  # fmt: skip
"""The first column is a frame's largest error, as a multiple of what its own noise allows."""


def measures(residual: PictureResidual) -> Column:
    """Return each frame's values of COLUMNS."""
    luma, chroma, gain, loss = residual.luma, residual.chroma, residual.gain, residual.loss
    noise, chroma_noise, usual_gain = usual(luma), usual(chroma), usual(gain)
    grids = np.array([luma, chroma, gain.clip(0), loss.clip(0)])
    spot, chroma_spot, _, most_loss = grids.max(axis=(2, 3))
    patch, chroma_patch = widened(grids[:2]).max(axis=(2, 3))
    most_gain = gain.max(axis=(1, 2))
    softening = residual.softening.max(axis=(1, 2))
    tint = residual.tint / np.minimum(1.8 + residual.chroma_noise, 4.5)
    of_frame = {
        "level": residual.tone / np.minimum(2 + 0.3 * residual.luma_noise, 3.5),
        "colour": np.maximum(tint, chroma_noise / 1.1),
        "content": noise / 1.4,
        "noise": 2 ** (usual_gain - np.minimum(0.8 * noise, 0.35) - 0.03),
    }
    of_cells = {  # in the order of the grids
        "content": np.maximum(
            spot / np.minimum(3 + 5 * noise, 6.5), patch / np.minimum(1.2 + 3.3 * noise, 3.5)
        ),
        "colour": np.maximum(
            chroma_spot / 6, chroma_patch / np.minimum(2.4 + 1.5 * chroma_noise, 3.6)
        ),
        "noise": most_gain / np.minimum(0.8 + 1.2 * noise, 1.4),
        "blur": np.maximum(most_loss / (1.6 + noise), softening / (1.4 + 2.8 * noise)),
    }
    whole, of_whole, _ = _worst(of_frame)
    local, of_local, grid = _worst(of_cells)
    # A fault of the whole frame shows in its cells too, and a local one a little in the whole.
    aspect = np.where(whole > np.maximum(1, local * _MOSTLY_WHOLE), of_whole, of_local)
    # A wrong grade is named whatever else is wrong, so that no allowed blur can hide it.
    grade, of_grade, _ = _worst({"level": of_frame["level"], "colour": tint})
    aspect = np.where(grade > np.maximum(_PLAIN, local / 4), of_grade, aspect)
    region = _regions(grids[grid, np.arange(len(grid))])
    region[whole > np.maximum(1, local)] = WHOLE_REGION
    # Compression that worsens takes luma with it.
    only_chroma = (chroma_noise - noise / 2).clip(0)
    jumps = patch, noise, chroma_patch, only_chroma, most_gain, 2**usual_gain, most_loss
    hardness = residual.contrast, residual.motion
    return np.column_stack([np.maximum(whole, local), aspect, region, *jumps, *hardness])


def _worst(excesses: dict[str, Grid]) -> tuple[Grid, NDArray[np.intp], NDArray[np.intp]]:
    """Return each frame's largest excess, the number of its aspect, and its place among these."""
    table = np.array([*excesses.values()])
    places = table.argmax(axis=0)
    return table.max(axis=0), np.array([*map(_NAMES.index, excesses)])[places], places


def _regions(grids: Grid) -> Column:
    """Return the box around each grid's odd cells, as four percentages packed in one number."""
    peak, rest = grids.max(axis=(1, 2)), usual(grids)
    is_odd = grids >= np.where(peak > 3 * rest, rest + (peak - rest) / 3, -np.inf)[:, None, None]
    columns, rows = (np.asarray(is_odd.any(axis=n)) for n in (1, 2))
    edges = [each.argmax(axis=1) / each.shape[1] for each in (columns, rows)]
    edges += [1 - each[:, ::-1].argmax(axis=1) / each.shape[1] for each in (columns, rows)]
    return np.asarray(1000.0 ** np.arange(4) @ np.round(100 * np.array(edges)))


def region_in(packed: Column, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Return the usual region of some frames in pixels: its width, height, left and top."""
    shares = (np.median(packed // 1000**place % 1000) / 100 for place in range(4))
    left, top, right, bottom = (round(s * side) for s, side in zip(shares, size * 2, strict=True))
    return right - left, bottom - top, left, top


def unexplained(
    columns: dict[str, Column], vmaf: Column | None, times: Times, slack: float
) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """Yield each aspect with the frames that are wrong in it. `slack` multiplies every limit."""
    worst, aspects = columns["residual"].copy(), columns["residual_aspect"].copy()
    is_plain = worst > slack * _IF_BRIEF
    contrast, motion = columns["master_contrast"], columns["master_motion"]
    firsts, stops = (np.searchsorted(times, times + n * _AROUND_SECONDS) for n in (-1, 1))
    jumps = [(columns[name], jump) for name, jump in _JUMPS.items()]
    if vmaf is not None:
        jumps.append((100 - vmaf, _FALL))
    for values, jump in jumps:
        lowest = slack * jump.limit(float(np.percentile(values, 5)))
        for row in np.flatnonzero((values > lowest) & ~is_plain).tolist():
            near = slice(firsts[row], stops[row])
            # A title card or a still scene says nothing of what a busy one may suffer.
            is_peer = (contrast[near] >= _AS_HARD * contrast[row]) & (
                motion[near] + 2 >= _AS_HARD * motion[row]
            )
            if len(peers := values[near][is_peer]) >= _LEAST_PEERS:
                excess = values[row] / jump.limit(float(np.percentile(peers, 40)))
                if excess > max(slack, 0 if jump is _FALL else worst[row]):
                    worst[row], aspects[row] = excess, _NAMES.index(jump.aspect)
    # An encoder may stumble on a frame or two in fast motion, which nobody sees.
    lasting = np.convolve(worst > slack, np.ones(2 * _LASTING + 1))[_LASTING:-_LASTING] >= _LASTING
    is_wrong = worst > slack * np.where(lasting, 1, _IF_BRIEF)
    for number, aspect in enumerate(_NAMES):
        yield aspect, is_wrong & (aspects == number)
