"""Finding out whether a video has fields, from its flags and from its pictures."""

from contextlib import closing
from itertools import islice

from vmaf_host_media.pictures.combing import field_order, is_combed
from vmaf_host_media.pictures.video import Frame, Video, VideoInfo, spread_frames

FIELD_RUN = 4
"""A field order is judged from this many consecutive frames."""


def fields_at(video: Video, stated: str) -> tuple[int, str | None] | None:
    """Return the number and field order of the first frame that is combed by motion.

    If `stated` is "mixed", return the first frame whose flag changes, with no order.
    """
    info = video.info
    with closing(video.frames()) as frames:
        for number, frame in enumerate(frames):
            if stated == "mixed":
                if frame.as_av().interlaced_frame != info.interlaced:
                    return number, None
            elif is_combed(frame.plane(0), info.geometry.depth):
                lumas = [each.plane(0) for each in (frame, *islice(frames, FIELD_RUN))]
                if order := field_order(lumas):
                    return round(frame.time / info.frame_seconds), order
    return None


def has_fields(video: Video) -> bool:
    """Tell whether a video is flagged or combed anywhere, judged on frames from all over it."""
    return fields_of(video) is not None


def fields_of(video: Video) -> str | None:
    """Return "flagged", "mixed", the order of unflagged fields, or None for progressive video."""
    if video.info.interlaced:
        return "flagged"
    with closing(spread_frames(video.frames, video, FIELD_RUN, whole=True)) as runs:
        return next(filter(None, (unstated_fields(run, video.info) for run in runs)), None)


def unstated_fields(run: list[Frame], info: VideoInfo) -> str | None:
    """Return what a video's first flags miss in a run of frames, or None.

    That is "mixed" for flags that change, and "tff" or "bff" for unflagged fields.
    """
    if any(each.as_av().interlaced_frame for each in run) != info.interlaced:
        return "mixed"
    if info.interlaced or not is_combed(run[0].plane(0), info.geometry.depth):
        return None
    return field_order([each.plane(0) for each in run])
