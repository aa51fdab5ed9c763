"""Settings that come from environment variables, as the fields of a class."""

import os
from typing import Any

import attrs


def variable(*names: str, default: str = "") -> Any:
    """Declare a text field that has the value of the first of these variables that is set.

    It is read whenever an instance is made. A blank value counts as not set.
    """

    def read() -> str:
        values = (os.environ.get(name, "").strip() for name in names)
        return next(filter(None, values), default)

    return attrs.field(factory=read, kw_only=True, repr=False)


@attrs.frozen
class HostVariables:
    """The variables of the host's core, as they were typed. The manual explains them."""

    home: str = variable("VMAF_HOST_HOME")
    read_roots: str = variable("VMAF_MCP_ALLOW")
    write_roots: str = variable("VMAF_HOST_ALLOW_WRITE")
    packs: str = variable("VMAF_HOST_PLUGINS")
    max_concurrent: str = variable("VMAF_MCP_MAX_CONCURRENT")
    timeout: str = variable("VMAF_MCP_SUBPROCESS_TIMEOUT_S")
    reply_limit: str = variable("VMAF_HOST_REPLY_LIMIT", default="25000")
