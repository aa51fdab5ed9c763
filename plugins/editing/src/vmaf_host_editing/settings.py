"""The pack's environment variables, which the manual explains."""

import attrs

from vmaf_host import variable

WHISPER_MODEL, CAPTION_MODEL = "VMAF_HOST_WHISPER_MODEL", "VMAF_HOST_CAPTION_MODEL"


@attrs.frozen
class EditingSettings:
    """The variables as they are set when an instance is made."""

    whisper_model: str = variable(WHISPER_MODEL)
    caption_model: str = variable(CAPTION_MODEL)
    ollama_host: str = variable("OLLAMA_HOST")
