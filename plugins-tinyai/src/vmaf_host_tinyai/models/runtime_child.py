"""The process that holds onnxruntime. It answers pickled requests, and opens no model file."""

import os
import pickle
import sys
from contextlib import suppress
from typing import Any

_CPU = "CPUExecutionProvider"
_FATAL_ONLY = 4
_MAX_OUTPUT_BYTES = 300_000_000
_RUNTIME_BYTES = 1 << 30  # for the interpreter, the libraries and their threads' stacks


class Runtime:
    def start(self, megabytes: float) -> tuple[str, list[str]]:
        import onnxruntime

        self._ort = ort = onnxruntime
        self._limit = int(megabytes * 2**20)
        ort.set_default_logger_severity(_FATAL_ONLY)
        ort.disable_telemetry_events()
        memory = ort.OrtMemoryInfo(
            "Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT
        )
        arena = ort.OrtArenaCfg({"max_mem": self._limit, "arena_extend_strategy": 1})
        ort.create_and_register_allocator(memory, arena)
        self._run_options = ort.RunOptions()
        self._run_options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        return ort.__version__, ort.get_available_providers()

    def load(self, model: bytes, device: tuple[str, dict[str, str]], threads: int) -> str | None:
        """Return the provider that took the model."""
        self._session: Any = None
        self._cap_process(device[0] == _CPU)
        options = self._ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = _FATAL_ONLY
        options.enable_mem_pattern = False
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.add_session_config_entry("session.load_model_format", "ONNX")
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            # Folding constants would build their tensors outside the bounded arena.
            self._session = self._ort.InferenceSession(
                model, options, [device], disabled_optimizers={"ConstantFolding"}, enable_fallback=0
            )
        except Exception:
            if device[0] == _CPU:
                raise
            return None
        self._session.disable_fallback()
        return str(self._session.get_providers()[0])

    def run(self, feeds: dict[str, Any]) -> Any:
        outputs = self._session.run(None, feeds, self._run_options)
        if not all(getattr(each, "dtype", "O") != "O" for each in outputs):
            raise ValueError("an output is not a tensor of numbers")
        if sum(each.nbytes for each in outputs) > _MAX_OUTPUT_BYTES:
            raise ValueError("its output is larger than any frame")
        return outputs

    def _cap_process(self, capped: bool) -> None:
        """Limit the memory outside the tensors' arena, or lift the limit for a GPU.

        GPU drivers map far more.
        """
        if sys.platform != "win32":
            import resource

            _, hard = resource.getrlimit(resource.RLIMIT_DATA)
            with suppress(ValueError, OSError):
                soft = self._limit + _RUNTIME_BYTES if capped else hard
                resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    runtime = Runtime()
    answer: tuple[str | None, Any]
    with suppress(EOFError, BrokenPipeError):
        while True:
            action, *arguments = pickle.load(sys.stdin.buffer)
            try:
                answer = None, getattr(runtime, action)(*arguments)
            except Exception as error:
                answer = f"{type(error).__name__}: {error}", None
            pickle.dump(answer, replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()


if __name__ == "__main__":
    serve()
