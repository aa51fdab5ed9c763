"""Running VMAFx's own sidecar programs."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import attrs

from vmaf_host import ToolError
from vmaf_host_media.api import Source
from vmaf_host_scoring.api import program_path
from vmaf_host_sidecars.numbers import decimal
from vmaf_host_sidecars.settings import SidecarsSettings
from vmaf_host_sidecars.sources import source_of
from vmaf_host_sidecars.vmafx.arguments import Engine, PerShot, Roi


@attrs.frozen
class ProgramOutput:
    exit_code: int
    stdout: str
    stderr: str


@attrs.frozen
class HelperProgram:
    name: str
    variable: str

    def wanted(self, engine: Engine) -> bool:
        return engine == "cli" or (
            engine == "auto" and bool(SidecarsSettings().program_in(self.variable))
        )

    def run(self, arguments: Sequence[object], *, check: bool = True) -> ProgramOutput:
        argv = [
            self._path(),
            *(decimal(each) if isinstance(each, float) else str(each) for each in arguments),
        ]
        try:
            done = subprocess.run(
                argv, capture_output=True, text=True, errors="replace", check=False
            )
        except OSError as error:
            raise self._missing(f"{argv[0]} does not run: {error.strerror}") from None
        if check and done.returncode:
            raise self.failure(
                f"exit status {done.returncode}: {(done.stderr or done.stdout).strip()[-800:]}"
            )
        return ProgramOutput(done.returncode, done.stdout, done.stderr)

    def failure(self, what: str) -> ToolError:
        return ToolError(
            "sidecar_failed", f"{self.name} failed, {what}", 'engine: "builtin" runs without it.'
        )

    def require_raw(self, source: Source) -> tuple[int, int]:
        if source.raw is None:
            raise ToolError(
                "invalid_arguments", f"{self.name} reads only raw YUV", 'Pass engine: "builtin".'
            )
        source.open().close()  # the same check of the size as the built-in way makes
        return source.raw.width, source.raw.height

    def _path(self) -> str:
        settings = SidecarsSettings()
        if named := settings.program_in(self.variable):
            return named
        folders = [str(vmaf.parent)] if (vmaf := program_path()) else []
        folders.append("/usr/local/bin")
        if checkout := settings.checkout:
            folders += [str(Path(checkout, name)) for name in ("core/build/tools", "build/tools")]
        if found := shutil.which(self.name, path=os.pathsep.join(folders)):
            return found
        raise self._missing(f"{self.name} was not found")

    def _missing(self, message: str) -> ToolError:
        return ToolError(
            "engine_missing", message, f'Set {self.variable}, or pass engine: "builtin".'
        )


def reference_of(given: PerShot | Roi) -> Source:
    return source_of(given.reference, given.width, given.height, given.pixel_format, given.bitdepth)
