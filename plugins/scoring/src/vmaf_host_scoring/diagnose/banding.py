"""Banding that the encode added: its CAMBI, against the source's at its worst frames."""

from collections.abc import Iterator
from contextlib import closing

import attrs
import numpy as np

from vmaf_host_media import moment
from vmaf_host_media.api import StreamedVideo, changed_while_read
from vmaf_host_scoring.conform.cursor import Cursor
from vmaf_host_scoring.metrics.grammar import Feature
from vmaf_host_scoring.metrics.protocol import Column
from vmaf_host_scoring.metrics.recipe import Recipe
from vmaf_host_scoring.metrics.scales import columns_of
from vmaf_host_scoring.notices import Notice
from vmaf_host_scoring.run.comparison import Comparison, Result

_VISIBLE = 5.0  # where CAMBI's makers say that banding starts to annoy
_LEAST_ADDED = 2.0
_MOST_FRAMES = 12


def banding_notices(result: Result) -> Iterator[Notice]:
    comparison, rows = result.comparison, result.rows
    recipe = next((each for each in comparison.metrics if isinstance(each, Recipe)), None)
    feature = recipe and next((f for f in recipe.all_features() if f.name == "cambi"), None)
    if not (recipe and feature):
        return
    own, *others = (result.columns.get(name) for name in columns_of(feature))
    if own is None or not (banded := np.flatnonzero((own >= _VISIBLE) & ~rows.held)).size:
        return
    share = f"{len(banded)} of the {int((~rows.held).sum())} scored frames are over {_VISIBLE:g}"
    if others and others[0] is not None:
        picks, source = banded, others[0][banded]
    elif isinstance(comparison.pair.reference.video, StreamedVideo):
        message = (
            f"The encode shows banding: CAMBI reaches {own[banded].max():.1f}, and {share}. The "
            'source was a stream, so only feature: "cambi=full_ref=true" can tell if it had that.'
        )
        yield Notice("banding", message)
        return
    else:
        groups = np.array_split(banded, min(_MOST_FRAMES, len(banded)))
        picks = np.array([each[own[each].argmax()] for each in groups])
        source = _of_source(comparison, recipe, feature, rows.reference[picks].tolist())
    added = own[picks] - source
    worst = int(added.argmax())
    if added[worst] >= _LEAST_ADDED:
        yield Notice(
            "banding",
            f"The encode added banding: at {moment(rows.time[picks[worst]])} its CAMBI is "
            f"{own[picks[worst]]:.1f}, and the source's {source[worst]:.1f}; {share}, where it "
            "starts to show. Encoding at 10 bits, or with more bits, usually helps.",
        )


def _of_source(
    comparison: Comparison, recipe: Recipe, feature: Feature, numbers: list[int]
) -> Column:
    side = comparison.pair.reference
    options = {key: value for key, value in feature.options.items() if key != "heatmaps_path"}
    if "enc_bitdepth" in options:
        options["enc_bitdepth"] = str(side.video.info.geometry.depth)
    feature = Feature("cambi", options)
    alone = attrs.evolve(recipe, models=(), features=(feature,), heatmaps=None, automatic=None)
    format = attrs.evolve(comparison.format, stored=comparison.format.as_stored()[:1] * 2)
    with (
        closing(Cursor(side.frames, side.can_seek)) as cursor,
        closing(alone.start(format, 1, comparison.plan.threads)) as run,
    ):
        for number in numbers:
            if (frame := cursor.get(number)) is None:
                raise changed_while_read()
            run.feed(frame, [frame])
        return run.finish()[0].columns[next(iter(columns_of(feature)))]
