"""What an engine needs that makes the same sums elsewhere."""

from vmaf_host_kernels.engine import checked_library, source_digest
from vmaf_host_kernels.kernel import Call, Kernels
from vmaf_host_kernels.run import KERNELS, NativeRun

__all__ = ["KERNELS", "Call", "Kernels", "NativeRun", "checked_library", "source_digest"]
