"""What other packs may build on. Importing it loads PyAV, so do that inside a tool."""

from collections.abc import Callable

from vmaf_host import Context
from vmaf_host_scoring.api import Video
from vmaf_host_sidecars.encoders.facts import Encoder
from vmaf_host_sidecars.encoders.registry import encoder_named
from vmaf_host_sidecars.shipping.contents import (
    TEXT_SUBTITLES,
    Chapter,
    Contents,
    Track,
    packets_of,
    read_contents,
)
from vmaf_host_sidecars.shipping.cues import Cue, CueWriter, ass_header, cues_in
from vmaf_host_sidecars.shipping.dropped import Dropped, dropped_of_pictures
from vmaf_host_sidecars.shipping.messages import add_messages
from vmaf_host_sidecars.shipping.mux import add_chapters, add_video
from vmaf_host_sidecars.shipping.pictures import PictureFacts, picture_facts
from vmaf_host_sidecars.shipping.stream_map import OutputTrack
from vmaf_host_sidecars.shipping.tracks import describe
from vmaf_host_sidecars.shots import scan
from vmaf_host_sidecars.tuning.search import Found, search

__all__ = [
    "TEXT_SUBTITLES",
    "Chapter",
    "Contents",
    "Cue",
    "CueWriter",
    "Dropped",
    "Encoder",
    "Found",
    "OutputTrack",
    "PictureFacts",
    "Track",
    "add_chapters",
    "add_messages",
    "add_video",
    "ass_header",
    "cues_in",
    "describe",
    "dropped_of_pictures",
    "find_shots",
    "highest_crf",
    "packets_of",
    "picture_facts",
    "read_contents",
]


def find_shots(video: Video, tick: Callable[[], None] = lambda: None) -> list[range]:
    """The frames of each shot, as `vmaf_per_shot` finds them. `tick` is called for each frame."""
    return scan(video, tick).shots()


def highest_crf(score_at: Callable[[float], float], target: float, encoder: str) -> Found:
    """Search as `run_compare` does; `score_at` encodes at a CRF and returns its VMAF."""
    known = encoder_named(encoder, Context.current())
    return search(score_at, {}, target, known, known.quality_step)
