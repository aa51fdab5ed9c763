"""Motion: how much the blurred reference changes from frame to frame."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from vmaf_host_kernels.kernel import NO_OPTIONS, Call, Kernel
from vmaf_host_media.api import Geometry, Plane
from vmaf_host_scoring.api import Column, Extraction


class MotionKernel(Kernel):
    """The Python half of the motion kernel in c/motion.c.

    Its planes are the reference's: the current frame's, and up to two before it.
    """

    OPTIONS: ClassVar = {
        "motion_blend_factor", "motion_blend_offset", "motion_five_frame_window",
        "motion_force_zero", "motion_fps_weight", "motion_max_val", "motion_moving_average",
    }  # fmt: skip

    def __init__(self, extractions: Sequence[Extraction], geometry: Geometry) -> None:
        self._extractions, self._pixels = extractions, geometry.width * geometry.height
        self._distances = {_distance(each) for each in extractions}
        is_averaged = any(each.values["motion_moving_average"] for each in extractions)
        self.farthest = max(self._distances)
        self._before = self.farthest - 1 + is_averaged

    def is_needed(self, frame: int, step: int) -> bool:
        """Tell whether any frame scored at this step uses the given frame's difference."""
        return frame <= self.farthest or (frame + self._before) % step <= self._before + 1

    def measure(self, call: Call, planes: Sequence[Plane]) -> NDArray[Any]:
        sums = np.zeros((1, 3), np.uint64)
        for distance in self._distances:
            if distance < len(planes) and planes[distance] is not planes[0]:
                pair = planes[distance], planes[0]
                call("motion", pair, NO_OPTIONS, sums[0, distance:])
        return sums

    def scores(self, sums: NDArray[Any], which: int) -> dict[str, Column]:
        values = self._extractions[which].values
        first = _distance(self._extractions[which])
        most, share = values["motion_max_val"], values["motion_blend_factor"]
        weight = 0 if values["motion_force_zero"] else values["motion_fps_weight"]
        change = np.minimum(sums[:, first] / 256 / self._pixels * weight, most)

        # The lesser of the changes before and after a frame, where it has both.
        lesser = change.copy()
        frames = np.arange(first, len(change) - 1)
        before = np.where(frames - first + 1 < first, np.inf, change[frames - first + 1])
        lesser[frames] = np.minimum(before, change[frames + 1])

        # The opening frames have no motion, and borrow the first that there is.
        borrowed = lesser.copy()
        borrowed[:first] = change[first] if len(change) > first else 0
        slow = np.minimum(values["motion_blend_offset"], borrowed)
        blended = np.minimum(borrowed * share + (1 - share) * slow, most)
        if values["motion_moving_average"]:
            blended[first:] = (blended[first:] + blended[first - 1 : -1]) / 2
        return {
            "VMAF_integer_feature_motion_sad_score": change,
            "integer_motion2": lesser,
            "integer_motion3": blended,
        }


def _distance(extraction: Extraction) -> int:
    return 2 if extraction.values["motion_five_frame_window"] else 1
