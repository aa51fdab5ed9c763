"""The warning for an encode that a player presents otherwise, in a way that no score can see."""

from collections.abc import Iterator

import numpy as np

from vmaf_host_media.api import (
    Contents,
    EncodedVideo,
    PictureFacts,
    Presentation,
    Video,
    describe_difference,
    differences,
    picture_facts,
    presentation_of,
)
from vmaf_host_scoring.conform.pair import Pair
from vmaf_host_scoring.notices import Notice


def presentation_notices(pair: Pair) -> Iterator[Notice]:
    videos, options = (pair.reference.video, pair.distorted.video), pair.request.conform
    if not all(isinstance(each, EncodedVideo) for each in videos):
        return
    is_reframed = options.crop or options.reference_crop or options.scale_to or options.rotate
    kinds = [] if is_reframed or pair.framing.stretched else ["shape"]
    if all(each.info.interlaced for each in videos):
        kinds.append("scan")
    if videos[1].info.transfer in ("pq", "hlg"):
        kinds += ["mastering_display", "light_levels"]
    master, copy = (_of_pictures(each, decodes=bool({*kinds} - {"shape"})) for each in videos)
    found = (e for e in differences(master, copy) if e.kind in kinds and e.master is not None)
    if said := "; ".join(map(describe_difference, found)):
        message = f"A player presents the encode otherwise, which no score counts: {said}."
        yield Notice("plays_differently", message)


def _of_pictures(video: Video, *, decodes: bool) -> Presentation:
    """Return what a player presents of a video's pictures alone.

    The tracks are left unread, and so are the frames' times, which the pairing speaks for.
    """
    pictures = picture_facts(video, frames=1) if decodes else PictureFacts()
    return presentation_of(video, Contents(), pictures, np.zeros(1))
