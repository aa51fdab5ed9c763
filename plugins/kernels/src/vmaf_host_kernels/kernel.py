"""The protocols of a kernel's Python half, and of the code that computes its sums."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.api import Geometry, Plane
from vmaf_host_scoring.api import Column, Extraction

Call = Callable[[str, Sequence[Plane], NDArray[Any], NDArray[Any]], None]
"""A call takes a kernel's name, its planes and options, and the sums to fill."""
NO_OPTIONS = np.empty(0)


class Kernels(Protocol):
    """The maker of the kernels' sums: a library in C, or a device, which may fill them in later."""

    name: str

    def caller(self, geometry: Geometry) -> Call:
        """Return a function that runs kernels, for one thread to use."""

    def drain(self) -> None:
        """Wait until all the sums are there."""
        return

    def release(self) -> None:
        """Free the resources of a run that is over."""
        return


class Kernel(Protocol):
    """One extractor under one or more sets of options, for frames of one size.

    C gives each frame's sums. They become scores here, in the precision that libvmaf uses.
    """

    OPTIONS: ClassVar[set[str]]
    """The kernel lets only these options differ from their defaults."""
    components: Sequence[int] = (0,)
    """The kernel reads these of Y, U and V."""

    def __init__(self, extractions: Sequence[Extraction], geometry: Geometry) -> None: ...

    @classmethod
    def covers(cls, extraction: Extraction, geometry: Geometry | None) -> bool:
        return extraction.changed <= cls.OPTIONS

    def measure(self, call: Call, planes: Sequence[Plane]) -> NDArray[Any]:
        """Return a row of sums for each encode, given the reference's planes and then theirs."""

    def scores(self, sums: NDArray[Any], which: int) -> dict[str, Column]:
        """Turn one encode's rows of sums into the columns of the extraction at index `which`."""
