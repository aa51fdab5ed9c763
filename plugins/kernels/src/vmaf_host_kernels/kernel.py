"""What the Python half of each kernel is."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Protocol

from numpy.typing import NDArray

from vmaf_host_media.api import Geometry, Plane
from vmaf_host_scoring.api import Column, Extraction

Call = Callable[[str, Sequence[Plane], NDArray[Any], NDArray[Any]], None]
"""The kernel's name, its planes and options, and the sums to fill."""


class Kernels(Protocol):
    """What makes the sums: a library in C, or a device, which may fill them in later."""

    name: str

    def caller(self, geometry: Geometry) -> Call:
        """For one thread."""

    def drain(self) -> None:
        """Wait until all the sums are there."""
        return

    def release(self) -> None:
        """The run is over."""
        return


class Kernel(Protocol):
    """One extractor under one or more sets of options, for frames of one size.

    C gives each frame's sums. They become scores here, in the precision that libvmaf uses.
    """

    OPTIONS: ClassVar[set[str]]
    """Those that may differ from their defaults."""

    def __init__(self, extractions: Sequence[Extraction], geometry: Geometry) -> None: ...

    @classmethod
    def covers(cls, extraction: Extraction, geometry: Geometry | None) -> bool:
        return extraction.changed <= cls.OPTIONS

    def measure(self, call: Call, planes: Sequence[Plane]) -> NDArray[Any]:
        """From the reference and some encodes, a row of sums for each of those."""

    def scores(self, sums: NDArray[Any], which: int) -> dict[str, Column]:
        """From one encode's rows, the columns of one of the extractions."""
