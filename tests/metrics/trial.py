"""Runs each library in a folder on awkward sizes and layouts. A script, for the sanitizers."""

import sys
from pathlib import Path

import attrs
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.pictures import THEIR_SCORES, picture_pair
from vmaf_host_media.api import Colour
from vmaf_host_metrics.cvvdp.displays import DISPLAYS
from vmaf_host_metrics.cvvdp.kernel import CvvdpKernel
from vmaf_host_metrics.library import COMPILED, KernelPicture
from vmaf_host_metrics.ssimulacra2.kernel import Ssimulacra2Kernel
from vmaf_host_scoring.api import Format, Geometry, Light

RGB = Light(colour=Colour(True, transfer="srgb"), depth=8, rgb=True)


def check(libraries, seed):
    kernels, chance = [Ssimulacra2Kernel(each) for each in libraries], np.random.default_rng(seed)
    for case, expected in THEIR_SCORES.items():
        first, second = (
            KernelPicture(list(p.transpose(2, 0, 1)), RGB) for p in picture_pair(*case)
        )
        for kernel in kernels:
            assert abs(kernel(first, [second])[0] - expected) < 0.05, case
    for width in range(8, 70):
        height, depth = int(chance.integers(8, 40)), int(chance.choice([8, 10, 16]))
        across, down = ((0, 0), (1, 0), (1, 1))[width % 3]
        shapes = (height, width), *[(-(-height >> down), -(-width >> across))] * 2
        light, kind = Light(colour=Colour(), depth=depth), "u1" if depth == 8 else "<u2"
        first, *others = (
            KernelPicture(
                [chance.integers(2**depth, size=each).astype(kind) for each in shapes], light
            )
            for _ in range(3)
        )
        alone = [kernels[0](first, [each])[0] for each in others]
        for kernel in kernels:
            assert np.allclose(kernel(first, [*others, first]), [*alone, 100], atol=0.05), width


def check_cvvdp(libraries, seed):
    """The instruction sets agree, and a frame scores the same whatever is scored with it."""
    chance = np.random.default_rng(seed)
    for width in (*range(16, 70), 255, 257):
        chroma, depth = ("420", "422", "444")[width % 3], int(chance.choice([8, 10, 16]))
        geometry = Geometry(width, int(chance.integers(16, 70)), chroma, depth)
        format = Format(geometry, transfer=chance.choice([None, "pq", "hlg"]))

        def noise(geometry=geometry):
            shapes = map(geometry.shape, range(3))
            return [
                chance.integers(2**geometry.depth, size=n, dtype=geometry.dtype) for n in shapes
            ]

        pairs = [(noise(), noise()) for _ in range(3)]
        display = DISPLAYS[chance.choice(list(DISPLAYS))]
        kernels = [CvvdpKernel(each, display, format) for each in libraries]
        alone = [kernels[0](pairs[: n + 1], [n])[0] for n in range(3)]
        for kernel in kernels:
            assert np.allclose(kernel(pairs, range(3)), alone, 0, 1e-3), geometry
            assert kernel([(first, first) for first, _ in pairs], [2]) == [10], geometry


if __name__ == "__main__":
    found = attrs.evolve(COMPILED, folder=Path(sys.argv[1])).libraries()
    check(found.values(), int(sys.argv[2]))
    check_cvvdp(found.values(), int(sys.argv[2]))
    print(*found)
