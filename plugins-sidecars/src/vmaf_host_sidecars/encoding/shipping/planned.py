"""The plan of a finished file, as it is given to the code that writes it."""

from fractions import Fraction

import attrs

from vmaf_host_media.api import Contents, Presentation
from vmaf_host_sidecars.encoding.arguments import AudioOptions


@attrs.frozen(kw_only=True)
class PlannedFile:
    """An encode's codec and rate, the source's other streams, and how the whole must play."""

    codec: str
    rate: Fraction
    contents: Contents
    audio: AudioOptions
    presentation: Presentation
    """The presentation is the source's, with the encode's own size, depth and chroma."""
