"""The images and fonts that a plan names."""

import io

import attrs

from vmaf_host import Guard, ToolError, open_regular
from vmaf_host_editing.plans.review import Fault

_MAX_BYTES = 100 << 20


@attrs.define
class Assets:
    """The files that a plan names, each through the guard."""

    guard: Guard

    def read(self, name: str, field: str) -> io.BytesIO:
        try:
            path = self.guard.input_file(name)
            with open_regular(path) as file:
                data = file.read(min(_MAX_BYTES + 1, path.stat().st_size))
        except ToolError as error:
            code = error.code if error.code == "path_not_allowed" else "source_unreadable"
            raise Fault(code, f"{error.message}. {error.hint}", field, name[:200]) from None
        if len(data) > _MAX_BYTES:
            raise Fault("source_unreadable", "The file is over 100 MiB", field, name)
        return io.BytesIO(data)
