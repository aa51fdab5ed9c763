"""Predicting what a whole video will score when some of its pieces get another CRF."""

from collections.abc import Collection, Mapping
from statistics import median

import numpy as np

from vmaf_host_scoring.api import Column
from vmaf_host_sidecars.encoding.encoders.facts import Encoder
from vmaf_host_sidecars.encoding.pieces.aims import Aim
from vmaf_host_sidecars.encoding.pieces.store import EncodedPiece

_HALVINGS = 14
_LEAST_LEVELS_APART = 0.08
_FLATTEST, _STEEPEST = 1 / 6, 3
"""A measured slope is believed within these multiples of the encoder's usual one."""


class Forecast:
    """A line for every frame, which gives its level of loss at any CRF.

    A piece that is encoded goes by its own scores. Any other is taken to be like all of those.
    """

    def __init__(
        self,
        aim: Aim,
        encoder: Encoder,
        offsets: Mapping[range, float],
        durations: Column,
        chosen: Mapping[range, EncodedPiece],
        every_encode: Collection[EncodedPiece],
    ) -> None:
        """Fit the lines. `offsets` has all pieces in order, and what each adds to a common CRF."""
        self._aim, self._levels, self._encoder = aim, aim.levels, encoder
        self._spans = spans = [*offsets]
        self._offsets, self._durations = np.array([*offsets.values()]), durations
        self._lengths = [len(span) for span in spans]
        self._crfs = np.array([self._crf(chosen[e]) if e in chosen else 0 for e in spans])
        slopes = self._measured_slopes(every_encode)
        self.slope = median([encoder.slope, *slopes.values()])
        self._slopes = np.repeat([slopes.get(span, self.slope) for span in spans], self._lengths)
        known = {s: self._line(each, slopes.get(s, self.slope)) for s, each in chosen.items()}
        pool = np.sort(np.concatenate([self._line(each, self.slope) for each in chosen.values()]))
        self._intercepts = np.concatenate(
            [known[span] if span in known else _like(pool, len(span)) for span in spans]
        )

    def excess(self, crf: float, moved: Collection[range], caps: Mapping[range, float]) -> float:
        """Return how far the video would exceed its aim, with the moved pieces at a CRF."""
        return self._excess(self._limits(moved, caps), crf)

    def crf_for(
        self, excess: float, moved: Collection[range], caps: Mapping[range, float]
    ) -> float:
        """Return the CRF of the moved pieces at which the video exceeds its aim by so much."""
        (low, high), limits = self._encoder.quality_range, self._limits(moved, caps)
        low, high = low - self._offsets.max(), high - self._offsets.min()
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (middle, high) if self._excess(limits, middle) > excess else (low, middle)
        return float(low)

    def loss(self, piece: EncodedPiece) -> float:
        """Return the level of a piece's mean score, which says how much another CRF would move."""
        scores = piece.measured.frames[self._aim.column][:, 1]
        return self._levels.of(self._aim.scale.sign * float(scores.mean()))

    def _limits(self, moved: Collection[range], caps: Mapping[range, float]) -> list[Column]:
        """Return each piece's lowest and highest CRF, which are equal for a piece that stays."""
        is_moved = np.array([span in moved for span in self._spans])
        highest = np.array([caps.get(span, np.inf) for span in self._spans])
        return [np.where(is_moved, each, self._crfs) for each in (0.0, highest)]

    def _excess(self, limits: list[Column], crf: float) -> float:
        crfs = np.repeat(np.clip(crf + self._offsets, limits[0], limits[1]), self._lengths)
        scores = self._aim.scale.sign * self._levels.merits(self._intercepts + self._slopes * crfs)
        frames = np.column_stack([scores, scores, self._durations])
        return self._aim.excess(self._aim.figure(frames))

    def _crf(self, piece: EncodedPiece) -> float:
        return self._encoder.as_crf(piece.crf)

    def _line(self, piece: EncodedPiece, slope: float) -> Column:
        """Return the level that each frame would have at CRF 0."""
        merits = self._aim.scale.sign * piece.measured.frames[self._aim.column][:, 1]
        return self._levels.of_each(merits) - slope * self._crf(piece)

    def _measured_slopes(self, encodes: Collection[EncodedPiece]) -> dict[range, float]:
        """Return the slope of each span that was encoded at two CRFs far enough apart."""
        usual, slopes, earlier = self._encoder.slope, {}, dict[range, EncodedPiece]()
        for piece in encodes:
            other, earlier[piece.span] = earlier.get(piece.span, piece), piece
            if abs(apart := self._crf(piece) - self._crf(other)) * usual > _LEAST_LEVELS_APART:
                slope = (self.loss(piece) - self.loss(other)) / apart
                slopes[piece.span] = min(max(slope, _FLATTEST * usual), _STEEPEST * usual)
        return slopes


def _like(pool: Column, count: int) -> Column:
    """Return so many values that are spread as a sorted pool is."""
    return pool[(2 * np.arange(count) + 1) * len(pool) // (2 * count)]
