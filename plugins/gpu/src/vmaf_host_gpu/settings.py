"""The pack's environment variables, which the manual explains."""

import attrs

from vmaf_host import variable


@attrs.frozen
class GpuSettings:
    """The GPU pack's environment variables, as they are set when an instance is made."""

    adapter: str = variable("VMAF_HOST_GPU_ADAPTER")
    takes_software: str = variable("VMAF_HOST_GPU_SOFTWARE")
    desktop: str = variable("XDG_RUNTIME_DIR")
