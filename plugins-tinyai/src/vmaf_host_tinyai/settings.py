"""The pack's environment variables, which the manual explains."""

import re

import attrs

from vmaf_host import ToolError, variable

_SECONDS, _MEGABYTES = "VMAF_TINY_TIMEOUT_S", "VMAF_TINY_MEMORY_MB"


@attrs.frozen
class TinyAiSettings:
    """The variables as they are set when an instance is made."""

    model_folder: str = variable("VMAF_TINY_MODEL_DIR")
    signer: str = variable("VMAF_TINY_IDENTITY")
    owner_id: str = variable("VMAF_TINY_OWNER_ID")
    issuer: str = variable("VMAF_TINY_ISSUER")
    trusted_root: str = variable("VMAF_TINY_TRUSTED_ROOT")
    _seconds: str = variable(_SECONDS, default="20")
    _megabytes: str = variable(_MEGABYTES, default="4096")

    @property
    def seconds(self) -> float:
        """Return the seconds that one run of a model may take."""
        return _positive(_SECONDS, self._seconds)

    @property
    def megabytes(self) -> float:
        """Return the megabytes that the process that runs models may take."""
        return _positive(_MEGABYTES, self._megabytes)


def _positive(name: str, text: str) -> float:
    if not (re.fullmatch(r"\d{1,7}(\.\d+)?", text) and float(text)):
        raise ToolError("invalid_setting", f"{name} is {text!r}", "Set a positive number.")
    return float(text)
