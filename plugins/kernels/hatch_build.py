"""Builds the kernels when the wheel is built. A build that fails still gives a wheel."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))
import compiling


class KernelsHook(BuildHookInterface[Any]):
    """Adds the compiled libraries to the wheel, or to the source tree if that is installed."""

    def dependencies(self) -> list[str]:
        return (
            ["ziglang>=0.14"] if compiling.wants_zig() and not compiling.system_compiler() else []
        )

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        source, built = Path(self.root, self.config["source"]), self.config["built"]
        files = list(compiling.build_or_explain(Path(self._scratch.name), source))
        if version == "editable":
            folder = Path(self.root, "src", built)
            folder.mkdir(exist_ok=True)
            for path in folder.iterdir():
                path.unlink()  # a running server keeps the file that it has loaded
            for path in files:
                shutil.copy(path, folder)
        else:
            build_data["force_include"] |= {str(path): f"{built}/{path.name}" for path in files}
            build_data |= {"pure_python": False, "infer_tag": True}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
