"""Running a checked model in a child process, under limits of time and memory.

onnxruntime cannot be interrupted inside an operator, so only a kill ends every model in time.
The child outlives the call, because starting it costs more than most models do.
"""

import os
import pickle
import re
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from numpy.typing import NDArray

from vmaf_host import ToolError
from vmaf_host_tinyai.models.gate import CheckedModel
from vmaf_host_tinyai.settings import TinyAiSettings

_CPU = "CPUExecutionProvider"
_ROCM = "ROCMExecutionProvider"
"""Older builds of onnxruntime have this provider for AMD's cards."""
_OPENVINO, _COREML = "OpenVINOExecutionProvider", "CoreMLExecutionProvider"
_DEVICES: dict[str, tuple[str, dict[str, str]]] = {
    "cpu": (_CPU, {}),
    "cuda": ("CUDAExecutionProvider", {}),
    "rocm": ("MIGraphXExecutionProvider", {}),
    "openvino": (_OPENVINO, {"device_type": "AUTO"}),
    **{f"openvino-{on}": (_OPENVINO, {"device_type": on.upper()}) for on in ("cpu", "gpu", "npu")},
    "coreml": (_COREML, {}),
    "coreml-ane": (_COREML, {"MLComputeUnits": "CPUAndNeuralEngine"}),
    "coreml-gpu": (_COREML, {"MLComputeUnits": "CPUAndGPU"}),
    "coreml-cpu": (_COREML, {"MLComputeUnits": "CPUOnly"}),
}
_AUTOMATIC = ("cuda", "openvino-gpu", "rocm", "coreml", "cpu")
_OUT_OF_MEMORY = re.compile(r"bad_alloc|allocate|MemoryError|Available memory|overflow", re.I)
_SECONDS_TO_START = 60


class _Child:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.holds: object = None
        self._process: subprocess.Popen[bytes] | None = None
        self._facts: tuple[str, list[str]] = ("", [])

    def start(self) -> tuple[str, list[str]]:
        if self._process is None or self._process.poll() is not None:
            self._stop()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.runtime_child"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
            self._facts = self.ask(("start", TinyAiSettings().megabytes), _SECONDS_TO_START)
        return self._facts

    def ask(self, request: tuple[Any, ...], seconds: float) -> Any:
        process = self._process
        assert process and process.stdin and process.stdout
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            process.kill()

        timer = threading.Timer(seconds, expire)
        timer.start()
        try:
            pickle.dump(request, process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            failure, answer = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self._stop()
            if expired.is_set():
                raise ToolError(
                    "model_limit",
                    f"The model was stopped after {seconds:g} s on one input (rule: time)",
                    "If it is meant to be that slow, raise VMAF_TINY_TIMEOUT_S.",
                ) from None
            raise _failed("onnxruntime crashed") from None
        finally:
            timer.cancel()
        if failure and _OUT_OF_MEMORY.search(failure):
            self._stop()
            raise ToolError(
                "model_limit",
                f"The model asks for more than {TinyAiSettings().megabytes:g} MB (rule: memory)",
                "If it is meant to need that, raise VMAF_TINY_MEMORY_MB.",
            )
        if failure:
            raise _failed(failure)
        return answer

    def _stop(self) -> None:
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()
        self._process = self.holds = None


_child = _Child()


def runtime_facts() -> tuple[str, list[str]]:
    """Return onnxruntime's version and providers."""
    with _child.lock:
        return _child.start()


class InferenceSession:
    def __init__(self, model: CheckedModel, device: str = "cpu", threads: int = 0) -> None:
        self._model = model
        self._threads = threads
        self.version, available = runtime_facts()
        names = _AUTOMATIC if device == "auto" else (device,)
        devices = dict(_DEVICES)
        if _ROCM in available:
            devices["rocm"] = _ROCM, {}
        for name in names:
            self._device = devices[name]
            self.provider = self._device[0]
            with _child.lock:
                if self.provider in available and self._load():
                    return
        raise ToolError(
            "device_unavailable",
            f"tiny_device {device} needs a working {self.provider}; onnxruntime has "
            f"{', '.join(available)}",
            "Use cpu, or install the onnxruntime build and the driver for that device.",
        )

    def run(self, feeds: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
        types = {port.name: port.type for port in self._model.inputs}
        typed = {name: values.astype(types[name], copy=False) for name, values in feeds.items()}
        with _child.lock:
            _child.start()
            if _child.holds is not self and not self._load():
                raise _failed(f"{self.provider} no longer starts")
            outputs: list[NDArray[Any]] = _child.ask(("run", typed), TinyAiSettings().seconds)
        return outputs

    def _load(self) -> bool:
        _child.holds = None
        request = "load", self._model.runnable, self._device, self._threads
        # Other providers compile the graph first.
        seconds = TinyAiSettings().seconds * (1 if self.provider == _CPU else 10)
        if _child.ask(request, seconds) != self.provider:
            return False
        _child.holds = self
        return True


def _failed(reason: str) -> ToolError:
    return ToolError(
        "model_failed",
        f"The model cannot run: {reason[:600]}",
        "describe_model shows its inputs; check the export and the sidecar.",
    )
