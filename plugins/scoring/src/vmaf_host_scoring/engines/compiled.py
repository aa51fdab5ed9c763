"""Loading a pack's compiled kernels, which are built once for each instruction set."""

import ctypes
import json
from functools import cache
from pathlib import Path

import attrs

from vmaf_host import ToolError

# The bits of libvmaf's cpumask that turn each one off, fastest first.
_MASKED_BY = {"vnni": 8 | 16, "avx512": 8 | 16, "avx2": 8, "neon": 1, "plain": 0}
_LEVELS = {"vnni": 3, "avx512": 2, "avx2": 1}


@attrs.frozen
class Compiled:
    """The folder that a pack's build left its libraries in."""

    folder: Path
    subject: str
    """The subject names the libraries at the start of a sentence."""
    reinstall: str

    @cache  # noqa: B019
    def record(self) -> dict[str, str]:
        """Return the build's record: its `source` digest, and the `compiler` or the `failure`."""
        try:
            return dict(json.loads((self.folder / "build.json").read_text(encoding="utf-8")))
        except (OSError, ValueError):
            return {"failure": "this copy of the pack was not installed, but only put on the path"}

    @cache  # noqa: B019
    def libraries(self, cpumask: int = 0) -> dict[str, ctypes.CDLL]:
        """Return the libraries that this processor can run, by instruction set, fastest first."""
        try:
            plain = ctypes.CDLL(str(self.folder / "plain.so"))
            level = plain.instruction_level() if (self.folder / "avx2.so").exists() else 0
            return {
                name: ctypes.CDLL(str(path))
                for name, bits in _MASKED_BY.items()
                if _LEVELS.get(name, 0) <= level and not cpumask & bits
                if (path := self.folder / f"{name}.so").exists()
            }
        except OSError as error:
            failure = self.record().get("failure")
            problem = f"was not built: {failure}" if failure else f"does not load: {error}"
            hint = f"Mend that, and then {self.reinstall}"
            raise ToolError("engine_not_built", f"{self.subject} {problem}", hint) from None
