"""A tiny model that reads the distorted pictures, run beside any engine."""

import numpy as np

from vmaf_host_scoring.engines.engine import Column, Run, Scores
from vmaf_host_scoring.hooks import TinyModel
from vmaf_host_scoring.media.video import Frame
from vmaf_host_scoring.metrics.tiny import named_scores


class WithPictureModel:
    def __init__(self, run: Run, model: TinyModel, depth: int, subsample: int) -> None:
        self._run = run
        self._model = model
        self._depth = depth
        self._subsample = subsample
        self._values: list[Column] = []

    def feed(self, reference: Frame, distorted: Frame) -> None:
        self._run.feed(reference, distorted)
        if len(self._values) % self._subsample:
            self._values.append(np.full(len(self._model.names), np.nan))
        else:
            self._values.append(self._model.score_picture(distorted.plane(0), self._depth))

    def finish(self) -> Scores:
        scores = self._run.finish()
        columns = named_scores(self._model, np.array(self._values), scores.columns)
        return Scores(scores.columns | columns, scores.aggregates)

    def close(self) -> None:
        self._run.close()
