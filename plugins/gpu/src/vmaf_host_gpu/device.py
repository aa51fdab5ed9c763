"""The GPU adapter, of which a process has one, and the shaders compiled for it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any

import numpy as np
import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

from vmaf_host import ToolError
from vmaf_host_gpu.settings import GpuSettings

_APIS = ("Vulkan", "Metal", "D3D12")
_KINDS = ("DiscreteGPU", "IntegratedGPU", "Unknown", "CPU")
# WebGPU's defaults, so that what runs on one adapter runs on all.
_LIMITS = {
    "max-buffer-size": 256 << 20,
    "max-storage-buffer-binding-size": 128 << 20,
    "max-storage-buffers-per-shader-stage": 8,
    "max-compute-workgroup-storage-size": 16384,
    "max-compute-invocations-per-workgroup": 256,
    "max-compute-workgroups-per-dimension": 65535,
}
# From the middle outwards, by how far the filter reaches.
_GAUSSIANS = {
    8: (7784, 7455, 6547, 5274, 3896, 2640, 1640, 935, 489),
    4: (14692, 12590, 7925, 3663, 1244),
    2: (26386, 16004, 3571),
    1: (43728, 10904),
    0: (0,),
}
_ON_THE_CPU = 'backend: "cpu" gives the same scores.'

_opening = threading.Lock()
_shared: "Device | None" = None


class Device:
    """An open adapter."""

    def __init__(self, adapter: Any) -> None:
        info = adapter.info
        software = ", in software" if info["adapter_type"] == "CPU" else ""
        self.name = f"{info['device']}, {info['backend_type']}{software}"
        self._pipelines: dict[tuple[str, int], Any] = {}
        self._compiling = threading.Lock()
        with self.failing():
            self.own = adapter.request_device_sync(required_limits=_LIMITS)
            # As libvmaf rounds its table.
            singles = np.log2(np.arange(32768, 65536)).astype(np.float32).astype(float)
            table = np.floor((singles - 15) * 2048 + 0.5).astype(np.uint32)
            self.logarithms = self.own.create_buffer_with_data(data=table, usage="STORAGE")

    def pipeline(self, shader: str, scale: int) -> Any:
        """Return a shader compiled for one scale, so that its loops unroll, and for any size."""
        with self._compiling:
            if (shader, scale) not in self._pipelines:
                name, _, entry = shader.partition(".")
                parts = ["common", "wavelet", name] if name == "adm" else ["common", name]
                texts = (files(__package__) / f"wgsl/{each}.wgsl" for each in parts)
                code = _constants(scale) + "".join(each.read_text("utf-8") for each in texts)
                stage = {"module": self.own.create_shader_module(code=code), "entry_point": entry}
                made = self.own.create_compute_pipeline(layout="auto", compute=stage)
                self._pipelines[shader, scale] = made
            return self._pipelines[shader, scale]

    @contextmanager
    def failing(self) -> Iterator[None]:
        """Turn a fault of the device into a ToolError, and have the next call reopen it."""
        global _shared
        try:
            yield
        except (wgpu.GPUError, wgpu.GPUPipelineError, RuntimeError) as error:
            _shared = None
            reason = " ".join(str(error).split())[-300:]
            if isinstance(error, MemoryError):
                hint = f"Free some, or score fewer encodes at once. {_ON_THE_CPU}"
                raise ToolError(
                    "gpu_out_of_memory", f"{self.name} is out of memory", hint
                ) from None
            message = f"{self.name} was lost, or its driver failed: {reason}"
            raise ToolError("gpu_failed", message, f"Try again. {_ON_THE_CPU}") from None


def shared_device() -> Device:
    global _shared
    with _opening:
        _shared = device = _shared or Device(_adapter())
    return device


def _adapter() -> Any:
    settings = GpuSettings()
    if not settings.desktop:
        # Mesa would look for a desktop to order the adapters by, and print an error.
        os.environ.setdefault("NODEVICE_SELECT", "1")
    with suppress(RuntimeError):  # it can be set only once
        set_instance_extras(backends=["Primary"])
    found = [e for e in wgpu.gpu.enumerate_adapters_sync() if e.info["backend_type"] in _APIS]
    found.sort(key=lambda each: _KINDS.index(each.info["adapter_type"]))
    wanted = settings.adapter.lower()
    named = [each for each in found if wanted in each.info["device"].lower()]
    takes_software = settings.takes_software == "1"
    for adapter in named:
        if takes_software or adapter.info["adapter_type"] != "CPU":
            return adapter
    listed = ", ".join(each.info["device"] for each in found)
    if named:
        problem = f"The only adapter is {listed}, which is software, and slower than the CPU engine"
        hint = "Install your GPU's driver. To test with this one, set VMAF_HOST_GPU_SOFTWARE=1."
    elif found:
        problem = f"VMAF_HOST_GPU_ADAPTER is {wanted[:80]!r}, which is in no adapter's name"
        hint = f"They are {listed}."
    else:
        problem = "No GPU was found through Vulkan, Metal or Direct3D 12"
        hint = "Install your GPU's driver; on Linux, with its Vulkan part and libvulkan."
    raise ToolError("backend_unavailable", problem, hint)


def _constants(scale: int) -> str:
    def weights(reach: int) -> str:
        side = _GAUSSIANS[reach]
        return f"array({', '.join(f'{each}u' for each in (*side[:0:-1], *side))})"

    reach = 8 >> scale
    return (
        f"const SCALE = {scale}u; const REACH = {reach}; const WEIGHTS = {weights(reach)};\n"
        f"const NEXT_REACH = {reach // 2}; const NEXT_WEIGHTS = {weights(reach // 2)};\n"
    )
