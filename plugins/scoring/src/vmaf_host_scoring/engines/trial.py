"""Running an engine on frames that are made in memory."""

from collections.abc import Sequence
from contextlib import closing

import av
import numpy as np

from vmaf_host_scoring.engines.engine import Engine, Scores
from vmaf_host_scoring.media.describe import planar_geometry
from vmaf_host_scoring.media.video import DecodedFrame, Frame
from vmaf_host_scoring.metrics.recipe import Recipe


def flat_frame(side: int) -> Frame:
    samples = np.full((side * 3 // 2, side), 128, np.uint8)
    return DecodedFrame(av.VideoFrame.from_ndarray(samples, "yuv420p"), 0.0)


def run_frames(
    engine: Engine, recipe: Recipe, pairs: Sequence[tuple[Frame, Frame]], threads: int = 1
) -> Scores:
    geometry = planar_geometry(pairs[0][0].as_av())
    with closing(engine.start(recipe, geometry, threads=threads, subsample=1)) as run:
        for pair in pairs:
            run.feed(*pair)
        return run.finish()
