"""Running an engine on frames that are made in memory."""

from collections.abc import Sequence
from contextlib import closing

import av
import numpy as np

from vmaf_host import Context
from vmaf_host_media.api import DecodedFrame, Frame, planar_geometry
from vmaf_host_scoring.arguments import MetricOptions
from vmaf_host_scoring.engines.builtin import BuiltinEngine
from vmaf_host_scoring.engines.choose import with_engine
from vmaf_host_scoring.metrics.grammar import Feature, ModelRequest
from vmaf_host_scoring.metrics.models import load_model
from vmaf_host_scoring.metrics.protocol import Columns, Format
from vmaf_host_scoring.metrics.recipe import NO_SIMD, Recipe


def flat_frame(side: int) -> Frame:
    samples = np.full((side * 3 // 2, side), 128, np.uint8)
    return DecodedFrame(av.VideoFrame.from_ndarray(samples, "yuv420p"), 0.0)


def usual_recipe(options: MetricOptions, context: Context) -> Recipe:
    model = load_model(ModelRequest(version="vmaf_v0.6.1"), context)
    return with_engine(Recipe(models=(model,)), options, context)


def run_frames(
    recipe: Recipe,
    pairs: Sequence[tuple[Frame, Frame]],
    threads: int = 1,
    format: Format | None = None,
) -> Columns:
    format = format or Format(planar_geometry(pairs[0][0].as_av()))
    with closing(recipe.start(format, 1, threads)) as run:
        for reference, distorted in pairs:
            run.feed(reference, [distorted])
        return run.finish()[0].columns


def libvmaf_columns(
    features: Sequence[Feature], format: Format, pairs: Sequence[tuple[Frame, Frame]]
) -> Columns:
    """Return the columns of libvmaf's scalar code, the truth that another engine is held to."""
    recipe = Recipe(features=tuple(features), cpumask=NO_SIMD, engine=BuiltinEngine())
    return run_frames(recipe, pairs, format=format)
