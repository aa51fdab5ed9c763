"""From SSIMULACRA 2's error maps to its score, with the constants of version 2.1."""

import numpy as np
from numpy.typing import NDArray

SCALES, CHANNELS, SUMS = 6, 3, 6
LEAST_SIDE = 8
_NEGLIGIBLE = 0.003

# A row for each of X, Y and B at each scale. The columns are the means of the structure's error, of
# added edges and of lost ones, and then the 4-norms of the same.
_WEIGHTS = np.array([
    (0, 0.000737660671, 0, 0, 0.000779348168, 0),
    (0, 0.000437115573, 0, 1.10417264, 0.000662848341, 0.000152316328),
    (0, 0.00164064375, 0, 1.84224555, 11.4411726, 0),
    (0.000798910944, 0.000176816438, 0, 1.8787595, 10.9490699, 0),
    (0.000728934699, 0.967793708, 0, 0.000140034243, 0.998176698, 0.000319497559),
    (0.000455099211, 0, 0, 0.00136487662, 0, 0),
    (0, 0, 0, 7.46689033, 0, 17.445834),
    (0.000623560163, 0, 0, 6.68367815, 0.00037724408, 1.02788994),
    (225.205153, 0, 0, 19.2132382, 0.00114015246, 0.00123775564),
    (176.393176, 0, 0, 24.43301, 0.285208026, 0.000448543692),
    (0, 0, 0, 34.7790634, 44.8356253, 0),
    (0, 0, 0, 0, 0, 0),
    (0, 0.000868055657, 0, 0, 0, 0),
    (0, 0.000531319187, 0, 0.000165338142, 0, 0),
    (0, 0, 0, 0.00041791718, 0.00172908282, 0),
    (0.00208270058, 0, 0, 8.82698276, 23.1924334, 0),
    (95.1080499, 0.986397803, 0.983438279, 0.0012286405, 171.266726, 0.980785887),
    (0, 0, 0, 0.000513006459, 0, 0.000108540579),
])  # fmt: skip


def weights_for(width: int, height: int) -> NDArray[np.float64]:
    """Return the weights by scale, channel and sum.

    A channel that weighs next to nothing at a scale is left out. A small picture has fewer scales,
    and the makers' program then reads the rows on without a gap.
    """
    scales = 1 + sum(-(-min(width, height) // 2**n) >= LEAST_SIDE for n in range(SCALES - 1))
    weights = _WEIGHTS[: CHANNELS * scales].reshape(CHANNELS, scales, SUMS).swapaxes(0, 1)
    return np.where(weights.max(2, keepdims=True) > _NEGLIGIBLE, weights, 0)


def scores_of(sums: NDArray[np.float64], width: int, height: int) -> NDArray[np.float64]:
    """Return each encode's score, from the kernel's sums for that encode."""
    weights = weights_for(width, height)
    pixels = [-(-width // 2**n) * -(-height // 2**n) for n in range(len(weights))]
    norms = (sums[:, : len(weights)] / np.reshape(pixels, (-1, 1, 1))) ** np.repeat([1, 0.25], 3)
    error = (norms * weights).sum((1, 2, 3)) * 0.9562382616834844
    error = np.polyval([6.248496625763138e-05, -0.020884521182843837, 2.326765642916932, 0], error)
    return np.asarray(100 - 10 * error**0.6276336467831387)
