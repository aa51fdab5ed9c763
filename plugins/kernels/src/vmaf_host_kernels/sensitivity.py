"""ADM's contrast sensitivity: for each scale, the weights of its three wavelet bands."""

import math

import numpy as np
from numpy import float32 as single
from numpy.typing import NDArray

WATSON, BLENDED = 0, 2
"""The built-in models use these values of adm_csf_mode."""

# Watson, Yang, Solomon and Villasenor, "Visibility of wavelet quantization noise" (1997): the
# constants of luma, and for the straight and the diagonal bands, their factor and amplitudes.
_LEAST_THRESHOLD, _WIDTH, _BEST_FREQUENCY = single(0.495), single(0.466), single(0.401)
_BANDS = (
    (1.0, (0.67234, 0.41317, 0.22727, 0.11792)),
    (0.534, (0.72709, 0.49428, 0.28688, 0.15214)),
)
# The v1 models' weights of the same bands, by display height and viewing distance.
_AT_1080_FROM_3 = (0.01183, 0.025026, 0.04295, 0.058621), (0.004302, 0.011778, 0.023918, 0.035901)
_BLENDS = {
    (1080, 3.0): _AT_1080_FROM_3,
    (2160, 1.5): _AT_1080_FROM_3,
    (1080, 5.0): ((0.004212, 0.014809, 0.029642, 0.047464), (0.000984, 0.005852, 0.0146, 0.027574)),
    (2160, 3.0): ((0.00226, 0.01183, 0.025026, 0.04295), (0.000479, 0.004302, 0.011778, 0.023918)),
}


def weights(mode: int, height: int, distance: float) -> NDArray[np.float32] | None:
    """Return the weights by scale and band (horizontal, vertical, diagonal).

    Return None for viewing conditions that only libvmaf has weights for.
    """
    if mode == BLENDED and (height, distance) in _BLENDS:
        bands = np.array(_BLENDS[height, distance], single)
    elif mode == WATSON:
        resolution = float(single(distance * height * math.pi / 180))
        bands = np.array(
            [
                [_watson(scale, factor, each, resolution) for scale, each in enumerate(amplitudes)]
                for factor, amplitudes in _BANDS
            ]
        )
    else:
        return None
    return bands[[0, 0, 1]].T


def fixed_point(
    weights: NDArray[np.float32], mode: int, height: int, distance: float
) -> list[list[int]]:
    whole = (weights.astype(float) * 2**32).astype(np.int64)
    whole[0] >>= [11, 11, 9]
    if mode == WATSON and abs(height * distance - 3 * 1080) < 1e-8:
        whole[0] = 36453, 36453, 49417  # libvmaf states these, a little off the formula
    rows: list[list[int]] = whole.tolist()
    return rows


def _watson(scale: int, factor: float, amplitude: float, pixels_a_degree: float) -> np.float32:
    best = 2.0 ** (scale + 1) * float(_BEST_FREQUENCY) * float(single(factor))
    decades = single(math.log10(best / pixels_a_degree))
    threshold = 2 * float(_LEAST_THRESHOLD) * 10 ** float(_WIDTH * decades * decades)
    return single(1) / single(threshold / float(single(amplitude)))
