"""The names that other packs may build on. Importing this loads PyAV, so do that inside a tool."""

from collections.abc import Callable

from vmaf_host import Context
from vmaf_host_media.api import find_shots
from vmaf_host_sidecars.encoding.encoders.facts import Encoder
from vmaf_host_sidecars.encoding.encoders.registry import encoder_named
from vmaf_host_sidecars.encoding.shipping.cues import CueWriter
from vmaf_host_sidecars.encoding.shipping.dropped import Dropped, dropped_of, refuse_if_wrong
from vmaf_host_sidecars.encoding.shipping.messages import add_messages
from vmaf_host_sidecars.encoding.shipping.mux import add_chapters, add_video
from vmaf_host_sidecars.encoding.shipping.stream_map import OutputTrack
from vmaf_host_sidecars.encoding.shipping.tracks import describe
from vmaf_host_sidecars.encoding.tuning.search import Found, search

__all__ = [
    "CueWriter",
    "Dropped",
    "Encoder",
    "Found",
    "OutputTrack",
    "add_chapters",
    "add_messages",
    "add_video",
    "describe",
    "dropped_of",
    "find_shots",
    "highest_crf",
    "refuse_if_wrong",
]


def highest_crf(score_at: Callable[[float], float], target: float, encoder: str) -> Found:
    """Search as `run_compare` does; `score_at` encodes at a CRF and returns its VMAF."""
    known = encoder_named(encoder, Context.current())
    return search(score_at, {}, target, known, known.quality_step)
