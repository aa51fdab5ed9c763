"""Predicting from samples what writing a file in pieces would give, and how long it would take."""

import attrs

from vmaf_host_sidecars.encoding.arguments import Tune
from vmaf_host_sidecars.encoding.pieces.aims import floors_of
from vmaf_host_sidecars.encoding.pieces.plan import is_short, why_whole
from vmaf_host_sidecars.encoding.pieces.writer import ENCODES_IN_PIECES
from vmaf_host_sidecars.encoding.tuning.curve import CurveSearch
from vmaf_host_sidecars.encoding.tuning.encode import EncodeRecipe
from vmaf_host_sidecars.encoding.tuning.rows import CompareRow
from vmaf_host_sidecars.encoding.tuning.samples import SAMPLED_SECONDS
from vmaf_host_sidecars.encoding.tuning.session import USUAL_PROBES, TuningSession

_SAMPLED_SHARE, _LEAST_SECONDS = 0.2, 6


class DryRun(CurveSearch):
    """A search that writes nothing."""

    def __init__(
        self, session: TuningSession, arguments: Tune, recipe: EncodeRecipe, targets: list[float]
    ) -> None:
        master = session.master
        if arguments.dry_run and arguments.sample_seconds is None:
            # Probes of a whole short video would take longer than to write it.
            share = _SAMPLED_SHARE * master.seconds(master.frames)
            seconds = min(SAMPLED_SECONDS, max(_LEAST_SECONDS, share))
            arguments = attrs.evolve(arguments, sample_seconds=seconds)
        super().__init__(session, arguments, recipe, targets)
        floors_of(master)  # it refuses what the real run would
        if master.rules:
            master.note(
                "The prediction is for the target alone. Rules are tried only in a real run."
            )

    def rows(self) -> list[CompareRow]:
        is_whole = is_short(self.recipe.master) or why_whole(self.recipe)
        passes = USUAL_PROBES if is_whole else ENCODES_IN_PIECES
        return [
            attrs.evolve(row, met=attrs.evolve(met, tuning_seconds=passes * met.pass_seconds))
            if (met := row.met)
            else row
            for row in super().rows()
        ]
