"""What is left of the difference between a frame and its master's, by what compression can do.

Compression adds fine noise and takes detail away, the more where there is detail or motion to hide
it. It keeps each region's level and colour, it adds no detail, and it treats a picture evenly.
"""

from functools import cache

import attrs
import numpy as np

from vmaf_host_media.api import Colour, to_rgb
from vmaf_host_qc.pictures.sketch import CELL, Grid, Sketch, pooled

_MOST_MOTION = 40.0
_NEAR_THE_EDGE = 0.1


@attrs.frozen
class Residual:
    """One frame's errors. Those that are grids have a value for each cell or group of cells."""

    tone: float
    """The RMS of the error in luma that follows the master's levels, colours or position."""
    tint: float
    """The same in chroma."""
    luma_noise: float
    """The error of a usual cell, without the tone."""
    chroma_noise: float
    luma: Grid
    """Each cell's error, over what its detail and its motion could hide."""
    chroma: Grid
    gain: Grid
    """The detail that was added, in doublings."""
    loss: Grid
    """The contrast that was lost, in halvings."""
    contrast: float
    """The master's, in a mean cell. With its motion, this says how hard it is to compress."""
    motion: float


def residual_of(master: Sketch, copy: Sketch, before: Sketch | None) -> Residual:
    """Compare two sketches. `before` is of the master's frame before this one."""
    had, has = master.luma, copy.luma
    moved = had - (before or master).luma
    grids = pooled(np.array([had, has, had * had, has * has, (has - had) ** 2, moved**2]), CELL)
    level, other_level, _, _, errors, motion = grids
    contrast, other_contrast = np.sqrt((grids[2:4] - grids[:2] ** 2).clip(0))
    off = copy.chroma - master.chroma
    colour, squares, shift, misses = pooled(
        np.array([master.chroma, master.chroma**2, off, off**2]), 2
    )
    variety, misses = np.sqrt((squares - colour**2).sum(axis=0).clip(0)), misses.sum(axis=0)
    busy, varied, motion = nearby(np.array([contrast, variety, np.sqrt(motion)]))
    motion = motion.clip(max=_MOST_MOTION)

    shifts = np.array([other_level - level, *shift])
    trend = _trend(level, colour, shifts)
    explained = shifts**2 - (shifts - trend) ** 2
    had_detail, has_detail, had_contrast, has_contrast, around = widened(
        np.array([master.detail, copy.detail, contrast, other_contrast, busy])
    )
    return Residual(
        tone=float(np.sqrt(np.square(trend[0]).mean())),
        tint=float(np.sqrt(np.square(trend[1:]).sum(axis=0).mean())),
        luma_noise=usual(np.sqrt((errors - explained[0]).clip(0))),
        chroma_noise=usual(np.sqrt((misses - explained[1:].sum(axis=0)).clip(0))),
        luma=np.sqrt(errors) / (3 + 0.15 * busy + 0.1 * motion),
        chroma=np.sqrt(misses) / (3 + 0.3 * varied + 0.05 * busy + 0.05 * motion),
        gain=np.log2((has_detail + 1) / (had_detail + 1.5 + 0.05 * around)),
        loss=np.log2((had_contrast + 2) / (has_contrast + 2)),
        contrast=float(contrast.mean()),
        motion=float(motion.mean()),
    )


def within_gamut(master: Sketch, copy: Sketch, colour: Colour) -> Sketch:
    """Return the copy with the master's own values where a change of gamut would clip those."""
    blocks = master.chroma.repeat(2, axis=1).repeat(2, axis=2)
    rgb = to_rgb(np.array([master.luma, *blocks]), 8, colour)
    is_clipped = (rgb.min(axis=0) < _NEAR_THE_EDGE * rgb.max(axis=0)) & (np.ptp(rgb, axis=0) > 0.3)
    in_chroma = pooled(is_clipped.astype(np.float32), 2) > 0
    luma = np.where(is_clipped, master.luma, copy.luma)
    return Sketch(luma, np.where(in_chroma, master.chroma, copy.chroma), copy.detail)


def usual(grid: Grid) -> float:
    """Return a value a little over the median, which neither black bars nor one fault can set."""
    place = grid.size * 3 // 5
    return float(np.partition(grid.ravel(), place)[place])


def widened(grids: Grid) -> Grid:
    """Return each cell's mean with the eight around it."""
    rows, columns = grids.shape[-2:]
    means: Grid = _neighbours(rows) @ grids @ _neighbours(columns).T
    return means


def nearby(grids: Grid) -> Grid:
    """Return the highest of each cell and the eight around it, as a block's error spreads."""
    for _ in range(2):
        wider = grids.copy()
        np.maximum(wider[:, 1:], grids[:, :-1], out=wider[:, 1:])
        np.maximum(wider[:, :-1], grids[:, 1:], out=wider[:, :-1])
        grids = wider.swapaxes(1, 2)
    return grids


def _trend(level: Grid, colour: Grid, shifts: Grid) -> Grid:
    """Return the part of the shifts that a smooth function of colour and position gives."""
    light = (level.ravel() - 128) / 64
    terms = np.vstack([_places(*level.shape), light, light**2, (colour.reshape(2, -1) - 128) / 16])
    weights = np.linalg.solve(
        terms @ terms.T + 2 * np.eye(len(terms)), terms @ shifts.reshape(3, -1).T
    )
    return np.asarray(weights.T @ terms, np.float32).reshape(shifts.shape)


@cache
def _places(rows: int, columns: int) -> Grid:
    down, across = np.meshgrid(*(np.linspace(-1, 1, n) for n in (rows, columns)), indexing="ij")
    return np.array([across**0, across, down, across**2, down**2], np.float32).reshape(5, -1)


@cache
def _neighbours(count: int) -> Grid:
    near = sum(np.eye(count, k=step, dtype=np.float32) for step in (-1, 0, 1))
    return np.asarray(near / np.sum(near, axis=1, keepdims=True))
