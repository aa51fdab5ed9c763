"""The engine that `backend: "gpu"` names."""

from collections.abc import Sequence

from vmaf_host import ToolError
from vmaf_host_kernels.api import KERNELS, NativeRun, checked_library, source_digest
from vmaf_host_media.api import Geometry, code_digest
from vmaf_host_scoring.api import Extraction, Format, PartialEngine, Run

_FEATURES = ("adm", "motion", "vif")


class GpuEngine(PartialEngine):
    """The native engine's VIF, ADM and motion, with their sums from compute shaders."""

    name, backend, priority = "gpu", "gpu", 1

    def __init__(self) -> None:
        super().__init__()
        # Without the adapter: all give the same bits, so a cluster can mix them.
        self.identity += f" {source_digest()} {code_digest('vmaf_host_gpu')}"

    def covers(self, extraction: Extraction, geometry: Geometry | None) -> bool:
        name = extraction.name
        return name in _FEATURES and KERNELS[name].covers(extraction, geometry)

    def check(self, cpumask: int, is_named: bool) -> None:
        checked_library(cpumask, _FEATURES)
        self.describe(cpumask)

    def describe(self, cpumask: int) -> str:
        try:
            from vmaf_host_gpu.device import shared_device
        except (ImportError, OSError, RuntimeError) as error:
            message = f"wgpu does not load: {error}"
            raise ToolError("backend_unavailable", message, "Install it again.") from None
        return f"gpu ({shared_device().name})"

    def start_kernels(
        self,
        extractions: Sequence[Extraction],
        cpumask: int,
        format: Format,
        encodes: int,
        threads: int,
    ) -> Run:
        from vmaf_host_gpu.shaders import Shaders

        # One thread records the commands, while the caller's and the decoders' bring frames.
        return NativeRun(
            Shaders(checked_library(cpumask, _FEATURES)), extractions, format, encodes, 1
        )
