"""The difference between a frame and its master's, measured against what compression can do.

Compression adds fine noise and takes detail away, the more where there is detail or motion to hide
it. It keeps each region's level and colour, it adds no detail, and it treats a picture evenly.
"""

from functools import cache

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.api import Colour, to_rgb
from vmaf_host_qc.pictures.sketch import CELL, Grid, Sketch, pooled

_MOST_MOTION, _CUT, _FADING = 40.0, 30.0, 0.93
_NEAR_THE_EDGE = 0.3


@attrs.frozen
class PictureResidual:
    """The errors of some frames, which lie along the first axis. Grids have the cells after it."""

    tone: Grid
    """Tone is the RMS of the luma error that follows the master's levels, colours or position."""
    tint: Grid
    """Tint is the RMS of the chroma error that follows the master's levels, colours or position."""
    luma_noise: Grid
    """Luma noise is the error of a usual cell, without the tone."""
    chroma_noise: Grid
    luma: Grid
    """Each cell's error is divided by what its detail and its motion could hide."""
    chroma: Grid
    gain: Grid
    """Gain is the detail that was added around each cell, in doublings."""
    loss: Grid
    """Loss is the contrast that was lost around each cell, in halvings."""
    softening: Grid
    """Softening is the loss of contrast in so far as the finest detail went too, as in a blur."""
    contrast: Grid
    """This is the master's mean contrast in a cell.

    Together with the motion, it says how hard a frame is to compress.
    """
    motion: Grid
    """This is the master's motion, in the part of the frame that has most."""


class RecentMotion:
    """A record of how much each cell of a master has moved of late.

    Ghosts outlast the motion that cast them.
    """

    def __init__(self) -> None:
        self._last: tuple[Grid, Grid] | None = None

    def of(self, master: Sketch) -> Grid:
        """Return each cell's recent motion, for the stacked frames that come next."""
        before, recent = self._last or (master.luma[0], np.zeros_like(master.detail[0]))
        moved = np.diff(master.luma, axis=0, prepend=before[None])
        motion = nearby(np.sqrt(pooled(np.square(moved), CELL))).clip(max=_MOST_MOTION)
        for each in motion:
            # A cut moves every cell, and leaves no ghost.
            is_cut = usual(each[None])[0] > _CUT
            each[:] = np.maximum(each, _FADING * recent)
            recent = np.zeros_like(recent) if is_cut else each
        self._last = master.luma[-1], recent
        return motion


def residual_of(master: Sketch, copy: Sketch, motion: Grid) -> PictureResidual:
    """Compare stacked sketches."""
    had, has = master.luma, copy.luma
    level, other_level = pooled(had, CELL), pooled(has, CELL)
    squares = (pooled(np.square(each), CELL) for each in (had, has, has - had))
    energy, other_energy, errors = squares
    contrast = np.sqrt((energy - level**2).clip(0))
    other_contrast = np.sqrt((other_energy - other_level**2).clip(0))
    off = copy.chroma - master.chroma
    colour, misses = pooled(master.chroma, 2), pooled(off**2, 2).sum(axis=1)
    variety = np.sqrt((pooled(master.chroma**2, 2) - colour**2).sum(axis=1).clip(0))
    busy, varied = nearby(np.array([contrast, variety]))

    shifts = np.concatenate([(other_level - level)[:, None], pooled(off, 2)], axis=1)
    trend = _trend(level, colour, shifts)
    explained = shifts**2 - (shifts - trend) ** 2
    trend = np.square(trend).mean(axis=(2, 3))
    had_detail, has_detail, had_contrast, has_contrast, around = widened(
        np.array([master.detail, copy.detail, contrast, other_contrast, busy])
    )
    loss = np.log2((had_contrast + 2) / (has_contrast + 2))
    return PictureResidual(
        tone=np.sqrt(trend[:, 0]),
        tint=np.sqrt(trend[:, 1:].sum(axis=1)),
        luma_noise=np.sqrt(usual(errors - explained[:, 0]).clip(0)),
        chroma_noise=np.sqrt(usual(misses - explained[:, 1:].sum(axis=1)).clip(0)),
        luma=np.sqrt(errors) / (3 + 0.15 * busy + 0.1 * motion),
        chroma=np.sqrt(misses) / (3 + 0.3 * varied + 0.05 * busy + 0.05 * motion),
        gain=np.log2((has_detail + 1) / (had_detail + 1.5 + 0.05 * around)),
        loss=loss,
        softening=np.minimum(2 * loss, np.log2((had_detail + 1) / (has_detail + 1))),
        contrast=contrast.mean(axis=(1, 2)),
        motion=widened(motion).max(axis=(1, 2)),
    )


def within_gamut(master: Sketch, copy: Sketch, colour: Colour) -> Sketch:
    """Return the copy with only ordinary errors in vivid colours, which a new gamut strains."""
    blocks = master.chroma.repeat(2, axis=1).repeat(2, axis=2)
    rgb = to_rgb(np.array([master.luma, *blocks]), 8, colour)
    is_vivid = (rgb.min(axis=0) < _NEAR_THE_EDGE * rgb.max(axis=0)) & (np.ptp(rgb, axis=0) > 0.3)
    in_chroma = pooled(is_vivid.astype(np.float32), 2) > 0

    def eased(had: Grid, has: Grid, where: NDArray[np.bool_]) -> Grid:
        errors = abs(has - had)
        most = 3 * float(errors[..., ~where].mean()) if not where.all() else 0.0
        return np.where(where, has.clip(had - most, had + most), has)

    luma = eased(master.luma, copy.luma, is_vivid)
    chroma = eased(master.chroma, copy.chroma, in_chroma)
    return Sketch(luma, chroma, copy.detail)


def usual(grids: Grid) -> Grid:
    """Return a value a little over each median, which neither black bars nor one fault can set."""
    values = grids.reshape(len(grids), -1)
    place = values.shape[1] * 3 // 5
    return np.partition(values, place)[:, place]


def widened(grids: Grid) -> Grid:
    """Return each cell's mean with the eight around it."""
    rows, columns = grids.shape[-2:]
    means: Grid = _neighbours(rows) @ grids @ _neighbours(columns).T
    return means


def nearby(grids: Grid) -> Grid:
    """Return the highest of each cell and the eight around it, as a block's error spreads."""
    for _ in range(2):
        wider = grids.copy()
        np.maximum(wider[..., 1:, :], grids[..., :-1, :], out=wider[..., 1:, :])
        np.maximum(wider[..., :-1, :], grids[..., 1:, :], out=wider[..., :-1, :])
        grids = wider.swapaxes(-1, -2)
    return grids


def _trend(level: Grid, colour: Grid, shifts: Grid) -> Grid:
    """Return the part of the shifts that a smooth function of colour and position gives."""
    count, places = len(level), _places(*level.shape[1:])
    light, hue = (level.reshape(count, 1, -1) - 128) / 64, (colour.reshape(count, 2, -1) - 128) / 16
    terms = np.concatenate(
        [np.broadcast_to(places, (count, *places.shape)), light, light**2, hue], 1
    )
    products = terms @ terms.mT + 2 * np.eye(terms.shape[1])
    weights = np.linalg.solve(products, terms @ shifts.reshape(count, 3, -1).mT)
    return np.asarray(weights.mT.astype(np.float32) @ terms).reshape(shifts.shape)


@cache
def _places(rows: int, columns: int) -> Grid:
    down, across = np.meshgrid(*(np.linspace(-1, 1, n) for n in (rows, columns)), indexing="ij")
    return np.array([across**0, across, down, across**2, down**2], np.float32).reshape(5, -1)


@cache
def _neighbours(count: int) -> Grid:
    near = sum(np.eye(count, k=step, dtype=np.float32) for step in (-1, 0, 1))
    return np.asarray(near / np.sum(near, axis=1, keepdims=True))
