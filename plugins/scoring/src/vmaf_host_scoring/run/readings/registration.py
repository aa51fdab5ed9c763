"""Finding a shift or a small crop that explains the pictures far better."""

from contextlib import closing

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vmaf_host_media.api import Box, Conformed, View
from vmaf_host_scoring.conform.cursor import Cursor
from vmaf_host_scoring.run import evidence
from vmaf_host_scoring.run.comparison import Result

Edges = NDArray[np.float64]
"""The encode's left, top, right and bottom lie inside the reference by these shares of it."""

_FRAMES, _LARGEST, _PADDING = 3, 960, 0.2
_FAR_BETTER = 1.6


def is_displaced(found: evidence.Evidence) -> bool:
    """Return whether most patches fit far better some whole pixels away."""
    return bool(found[evidence.DISPLACED_PATCHES] > max(1, 0.4 * found[evidence.PATCHES]))


def may_be_misregistered(found: evidence.Evidence) -> bool:
    products = found[evidence.SLOPES].reshape(-1, 5, 5)
    shifts = np.linalg.solve(products[:, :2, :2] + np.eye(2) * 50, products[:, :2, 4:])
    explained = (shifts * products[:, :2, 4:]).sum((1, 2)) / (products[:, 4, 4] + 1)
    is_moved = (explained > 0.2) & (abs(shifts).max((1, 2)) > 0.25)
    # Far apart, the slopes are as steep on both sides but have nothing in common.
    own, other, common = evidence.slope_products(found)
    return bool(
        is_moved.sum() > 1 or is_displaced(found) or (common < own / 2 and other > own / 2 > 0)
    )


def better_crop(result: Result) -> tuple[dict[str, str], bool] | None:
    """Return the crops that line the pictures up, and whether they only replace our own scaling."""
    pair, rows = result.comparison.pair, result.rows.part(~result.rows.held)
    chosen = np.unique(np.linspace(0, len(rows.time) - 1, _FRAMES + 2)[1:-1].astype(int))
    references = _lumas(pair.reference, rows.reference[chosen])
    encodes = _lumas(pair.distorted, rows.distorted[chosen])
    edges, (width, height) = np.zeros(4), encodes[0].size
    for shrink in (width / 40, width / 80, width / 200, width / 400, width / _LARGEST):
        size = max(16, round(width / max(1, shrink))), max(16, round(height / max(1, shrink)))
        for _ in range(4):
            edges = (edges + _fit(references, encodes, edges, size)[0]).clip(-0.15, 0.15)
    views = pair.framing.reference, pair.framing.distorted
    spans = np.tile(1 - edges[:2] - edges[2:], 2)
    sizes = [np.tile(view.size, 2) for view in views]
    cuts = np.round(edges.clip(0) * sizes[0]), np.round((-edges).clip(0) / spans * sizes[1])
    whole = cuts[0] / sizes[0] - cuts[1] / sizes[1] * spans
    before, after = (_fit(references, encodes, each, size)[1] for each in (np.zeros(4), whole))
    if before < _FAR_BETTER * after + 0.2:
        return None
    boxes = [_inside(view, cut) for view, cut in zip(views, cuts, strict=True)]
    named = zip(("reference_crop", "crop"), boxes, cuts, strict=True)
    options, kept = pair.request.conform, {(box.width, box.height) for box in boxes}
    is_small = all(
        (cut <= np.maximum(16, size / 30)).all() for cut, size in zip(cuts, sizes, strict=True)
    )
    was_guessed = views[0].size != views[1].size and not (
        options.scale_to or options.crop or options.reference_crop
    )
    crops = {name: str(box) for name, box, cut in named if cut.any()}
    return crops, was_guessed and is_small and len(kept) == 1


def _lumas(side: Conformed, numbers: NDArray[np.intp]) -> list[Image.Image]:
    unit = np.float32(2 ** (side.conversion.target.depth - 8))
    with closing(Cursor(side.frames, side.can_seek)) as cursor:
        frames = filter(None, (cursor.get(int(number)) for number in numbers))
        return [Image.fromarray(each.plane(0) / unit) for each in frames]


def _fit(
    references: list[Image.Image], encodes: list[Image.Image], edges: Edges, size: tuple[int, int]
) -> tuple[Edges, float]:
    """Return a step towards better edges, and the error at the given ones, ignoring contrast."""
    across, down = np.meshgrid(*((np.arange(n) + 0.5) / n for n in size))
    inner = (abs(across - 0.5) < 0.4) & (abs(down - 0.5) < 0.4)
    terms = []
    for reference, encode in zip(references, encodes, strict=False):
        whole = np.tile(reference.size, 2)
        margins = np.round(whole * _PADDING).astype(int)
        padded = Image.fromarray(np.pad(np.asarray(reference), margins[:2][::-1, None], "edge"))
        box = margins + (edges * (1, 1, -1, -1) + (0, 0, 1, 1)) * whole
        moved = np.asarray(padded.resize(size, Image.Resampling.BICUBIC, tuple(box)))
        slope_down, slope_across = np.gradient(moved, 1 / size[1], 1 / size[0])
        slopes = (
            slope_across * (1 - across),
            slope_down * (1 - down),
            -slope_across * across,
            -slope_down * down,
        )
        error = np.asarray(encode.resize(size, Image.Resampling.BICUBIC)) - moved
        terms.append(np.array([*slopes, moved, np.ones_like(moved), error])[:, inner])
    products = sum(each @ each.T for each in terms) / (len(terms) * inner.sum())
    step = np.linalg.lstsq(products[:6, :6], products[:6, 6])[0]
    levels = np.linalg.lstsq(products[4:6, 4:6], products[4:6, 6])[0]
    return step[:4], float(products[6, 6] - levels @ products[4:6, 6])


def _inside(view: View, cut: Edges) -> Box:
    left, top, right, bottom = map(int, cut)
    box = view.crop or view.whole
    return Box(box.width - left - right, box.height - top - bottom, box.x + left, box.y + top)
