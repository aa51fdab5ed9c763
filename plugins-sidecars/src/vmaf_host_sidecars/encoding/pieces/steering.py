"""Choosing each piece's CRF so that the whole lands on its target and keeps its floors.

All pieces should share one CRF, which is the smallest way to a score, and nobody knows it at first.
So the first piece gets a usual one, and each finished piece corrects it for those that are left.
Every decision follows from stored pieces alone, so a run that starts again takes the same path.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import attrs
import numpy as np

from vmaf_host_sidecars.encoding.pieces.aims import Aim
from vmaf_host_sidecars.encoding.pieces.forecast import Forecast
from vmaf_host_sidecars.encoding.pieces.plan import in_order
from vmaf_host_sidecars.encoding.pieces.store import EncodedPiece, PieceStore
from vmaf_host_sidecars.encoding.tuning.encode import EncodeRecipe
from vmaf_host_sidecars.encoding.tuning.search import WINDOW, search, usual_crf

_LEEWAY = 0.16
"""A piece lies at most this many levels from the common CRF, so that no join is seen.

That is about one step of x264's CRF. Only a floor takes a piece further.
"""
_AIM, _CLOSE = 0.14, 0.5
"""Steering aims at this share of the window above the target, and tries to end within the next."""
_TILT, _MOST_TILT = 0.25, 0.07
"""A piece's loss rises by these levels with the log of its bitrate in the source, and at most."""
_FAR_LEVELS = 0.45
_FLOOR_POINTS, _OF_THE_SPARE = 3.0, 0.6
"""A piece may end so many points above its floor, and gives up this share of what it has over."""
_TELLING_PIECES = 4
_FINE_ROUNDS, _MOST_ROUNDS, _FAIR_TRIES = 2, 16, 2
_HOPELESS_POINTS = 1.0


@attrs.define
class OutOfReach(Exception):
    """The signal that an aim is missed however many bits are spent."""

    aim: Aim
    spans: Sequence[range]
    crf: float
    best: float


class Steering:
    """The encoding of one video. CRFs here rise as quality falls, whatever the encoder's do."""

    def __init__(
        self,
        store: PieceStore,
        recipe: EncodeRecipe,
        spans: Sequence[range],
        target: Aim,
        floors: Sequence[Aim],
        watch: Callable[[Collection[EncodedPiece]], None],
    ) -> None:
        """Prepare a run. `watch` sees the chosen pieces after each step, and may raise."""
        self._store, self._spans, self._target, self._floors = store, spans, target, floors
        self._encoder, self._step = recipe.settings.encoder, recipe.settings.step
        self._durations, self._watch = recipe.master.durations(recipe.master.frames), watch
        self._window = target.window
        # With too many pieces under way at once, too few would be left to correct them.
        self._at_once = max(1, min(store.at_once, len(spans) // 3))
        self._offsets = _offsets(recipe, spans)
        self._chosen: dict[range, EncodedPiece] = {}
        self._caps: dict[range, float] = {}

    def run(self, start: float | None = None) -> list[EncodedPiece]:
        """Return the pieces of the file. A video of one piece is searched from the CRF `start`."""
        if len(self._spans) == 1:
            self._search(self._spans[0], self._target, start)
            self._hold_floors(self._spans[0], self._floors)
        else:
            self._encode_each_once()
            self._redo_strays()
            self._correct()
        return self._pieces()

    def _encode_each_once(self) -> None:
        waiting = in_order(self._spans)
        crf = usual_crf(self._encoder, self._target.levels, self._target.limit)
        while True:
            # Nothing is known of the first CRF, so only one piece is risked on it.
            count = self._at_once if self._chosen else 1
            batch, waiting = waiting[:count], waiting[count:]
            self._set({s: partial(self._first_encode, s, self._own(s, crf)) for s in batch})
            if not waiting:
                return
            forecast = self._forecast(self._target)
            self._check_hope(forecast)
            common, leeway = self._common_crf(forecast), _LEEWAY / forecast.slope
            wanted = forecast.crf_for(_AIM * self._window, {*waiting}, self._caps)
            wanted = min(max(wanted, common - leeway), common + leeway)
            # One or two pieces may be unlike the rest, so they move the CRF only part of the way.
            crf += (wanted - crf) * min(1, (len(self._chosen) + 1) / _TELLING_PIECES)

    def _check_hope(self, forecast: Forecast) -> None:
        """Raise if a few pieces show that even the most bits will miss the target."""
        target, lowest = self._target, self._encoder.quality_range[0]
        tried = [span for span, each in self._chosen.items() if self._crf(each) <= lowest]
        if len(tried) < _TELLING_PIECES:
            return
        excess = forecast.excess(lowest, self._spans, {})
        if excess < -_HOPELESS_POINTS * target.scale.point:
            raise OutOfReach(target, tried, lowest, target.limit + target.scale.sign * excess)

    def _redo_strays(self) -> None:
        """Encode again the first pieces, if the CRF has turned out to be far from theirs."""
        forecast = self._forecast(self._target)
        common = self._common_crf(forecast)
        crfs = {span: self._own(span, common) for span in self._spans}
        far = {s: abs(self._crf(self._chosen[s]) - c) * forecast.slope for s, c in crfs.items()}
        strays = (span for span in self._spans if far[span] > _FAR_LEVELS)
        self._set({span: partial(self._piece, span, crfs[span]) for span in strays})

    def _correct(self) -> None:
        """Encode as few pieces again as bring the whole into its window, with every rule kept."""
        passing: list[tuple[float, dict[range, EncodedPiece]]] = []
        may_save = True
        for number in range(_MOST_ROUNDS):
            pieces = self._pieces()
            excess = self._target.excess(self._target.of(pieces))
            broken = next((each for each in self._floors if not each.is_met_by(pieces)), None)
            if excess >= 0 and not broken:
                passing.append((excess, dict(self._chosen)))
                is_fine = number < _FINE_ROUNDS and not self._floors
                allowed = self._window * (_CLOSE if is_fine else 1)
                if excess <= allowed or not may_save:
                    break
            if broken and excess >= 0:
                # Bits that are saved anywhere could break a rule on the whole again.
                may_save &= bool(broken.rule and broken.rule.is_of_each_moment)
                crfs = self._for_floor(broken)
            else:
                crfs = self._for_target(needs_more=excess < 0)
            if not crfs:
                break
            self._set({span: partial(self._piece, span, crf) for span, crf in crfs.items()})
        if not passing:
            pieces = self._pieces()
            missed = next((e for e in self._floors if not e.is_met_by(pieces)), self._target)
            raise OutOfReach(missed, self._spans, min(map(self._crf, pieces)), missed.of(pieces))
        self._chosen = min(passing, key=lambda each: each[0])[1]

    def _for_target(self, *, needs_more: bool) -> dict[range, float]:
        """Return new CRFs for the fewest frames that can make up the miss within their leeway."""
        forecast, caps, sign = self._forecast(self._target), self._caps, 1 if needs_more else -1
        edge = self._common_crf(forecast) - sign * _LEEWAY / forecast.slope
        aim = _AIM * self._window

        def room(span: range) -> float:
            return sign * (self._crf(self._chosen[span]) - self._own(span, edge))

        def is_enough(spans: Collection[range]) -> bool:
            return sign * (forecast.excess(edge, spans, caps) - aim) >= 0

        movable = [span for span in self._spans if room(span) >= self._step]
        # A piece whose score has jumped about is no use for a fine correction, so others go first.
        tries = Counter(span for span, _ in self._store.used)
        by_cost = sorted(movable, key=lambda each: (max(_FAIR_TRIES, tries[each]), len(each)))
        moved = next(([each] for each in by_cost if is_enough([each])), [])
        movable.sort(key=lambda each: room(each) * 2 ** forecast.loss(self._chosen[each]))
        while movable and not (moved and is_enough(moved)):
            moved.append(movable.pop())
        crf = forecast.crf_for(aim, moved, caps)
        crf = max(crf, edge) if needs_more else min(crf, edge)
        return self._changes({span: self._own(span, crf) for span in moved}, sign)

    def _for_floor(self, floor: Aim) -> dict[range, float]:
        """Return lower CRFs for the pieces that break a rule, alone or across their join."""
        pieces = self._pieces()
        groups = [[each] for each in pieces if not floor.is_met_by([each])]
        groups = groups or [pieces[n : n + 2] for n in range(len(pieces) - 1)]
        guilty = {each.span for group in groups if not floor.is_met_by(group) for each in group}
        guilty = guilty or {*self._spans}
        now = {span: self._crf(self._chosen[span]) for span in guilty}
        crf = self._forecast(floor).crf_for(floor.window / 2, guilty, now)
        crf = min(crf, max(now[span] - self._offsets[span] for span in guilty) - self._step)
        crfs = {span: self._own(span, crf) for span in guilty}
        changes = self._changes({span: each for span, each in crfs.items() if each < now[span]}, 1)
        self._caps |= changes
        return changes

    def _changes(self, crfs: Mapping[range, float], sign: int) -> dict[range, float]:
        """Return the CRFs that, on the encoder's steps, move a piece the way that is wanted."""
        stepped = {span: self._stepped(crf - sign * self._step / 2) for span, crf in crfs.items()}
        return {s: c for s, c in stepped.items() if sign * (self._crf(self._chosen[s]) - c) > 0}

    def _set(self, encodes: Mapping[range, Callable[[], EncodedPiece]]) -> None:
        """Give some pieces a new encode, and more bits where that breaks a floor."""
        floors = [each for each in self._floors if each.rule and each.rule.is_of_each_moment]

        def encode_and_hold(span: range) -> None:
            self._chosen[span] = encodes[span]()
            self._hold_floors(span, floors)

        self._store.together(partial(encode_and_hold, span) for span in encodes)
        self._watch(self._chosen.values())

    def _hold_floors(self, span: range, floors: Sequence[Aim]) -> None:
        # Fewer faults by one rule can be more by another, and each round only lowers the CRF.
        while broken := next((e for e in floors if not e.is_met_by([self._chosen[span]])), None):
            self._search(span, broken, None, within=_FLOOR_POINTS)
            self._caps[span] = self._crf(self._chosen[span])
        # Nor may a later correction take more from the piece than it has to spare.
        for floor in floors:
            piece, levels, sign = self._chosen[span], floor.levels, floor.scale.sign
            spare = levels.of(sign * floor.limit) - levels.of(sign * floor.of([piece]))
            cap = self._crf(piece) + _OF_THE_SPARE * spare / self._encoder.slope
            self._caps[span] = min(cap, self._caps.get(span, cap))

    def _search(self, span: range, aim: Aim, start: float | None, within: float = WINDOW) -> None:
        """Choose the highest CRF, below any that was chosen, at which a piece meets an aim."""
        before = [self._chosen[span]] if span in self._chosen else []

        def score_at(quality: float) -> float:
            piece = self._store.piece(span, quality)
            # An encode that misses is the least that the piece will take.
            self._watch([] if aim.is_met_by([piece]) else {**self._chosen, span: piece}.values())
            return aim.of([piece])

        known = {each.crf: aim.of([each]) for each in before}
        encoder, scale = self._encoder, aim.levels.scale
        found = search(score_at, known, aim.limit, encoder, self._step, start, scale, within=within)
        self._chosen[span] = piece = self._store.piece(span, found.crf)
        if not found.is_met:
            raise OutOfReach(aim, [span], self._crf(piece), aim.of([piece]))

    def _forecast(self, aim: Aim) -> Forecast:
        known = self._chosen, self._store.used.values()
        return Forecast(aim, self._encoder, self._offsets, self._durations, *known)

    def _common_crf(self, forecast: Forecast) -> float:
        """Return the one CRF at which all pieces, as far as their floors allow, hit the aim."""
        return forecast.crf_for(_AIM * self._window, {*self._spans}, self._caps)

    def _own(self, span: range, common: float) -> float:
        """Return a piece's CRF for a common one."""
        return min(common + self._offsets[span], self._caps.get(span, math.inf))

    def _first_encode(self, span: range, crf: float) -> EncodedPiece:
        stored = self._store.first_crf(span)
        return self._piece(span, crf) if stored is None else self._store.piece(span, stored)

    def _piece(self, span: range, crf: float) -> EncodedPiece:
        return self._store.piece(span, self._encoder.as_crf(self._stepped(crf)))

    def _pieces(self) -> list[EncodedPiece]:
        return [self._chosen[span] for span in self._spans]

    def _crf(self, piece: EncodedPiece) -> float:
        return self._encoder.as_crf(piece.crf)

    def _stepped(self, crf: float) -> float:
        lowest, highest = self._encoder.quality_range
        return round(min(highest, max(lowest, round(crf / self._step) * self._step)), 2)


def _offsets(recipe: EncodeRecipe, spans: Sequence[range]) -> dict[range, float]:
    """Return what each piece adds to the common CRF.

    A point of score costs least where bits are few. To lean that way a little pays for the bits
    that steering wastes.
    """
    rates = np.log([recipe.master.video.bitrate_kbps(span) or 1 for span in spans])
    levels = _TILT * (rates - np.average(rates, weights=[len(span) for span in spans]))
    offsets = levels.clip(-_MOST_TILT, _MOST_TILT) / recipe.settings.encoder.slope
    return dict(zip(spans, offsets.tolist(), strict=True))
