"""Encoding a clip's pictures as H.264."""

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import attrs
import av

from vmaf_host import ToolError
from vmaf_host_editing.media.clip import Clip
from vmaf_host_editing.media.pictures import MATRIX_CODES, pix_fmt

_LIMITED_RANGE = 1
_MOST_THREADS = 16


@attrs.frozen(kw_only=True)
class Encoding:
    """What the encoder is told."""

    crf: float | None
    """The CRF is None for a lossless encode."""
    preset: str
    primaries: int
    transfer: int
    chroma_siting: str | None
    threads: int


def write_video(clip: Clip, path: Path, encoding: Encoding, tick: Callable[[], None]) -> None:
    """Write the pictures alone, as MP4."""
    try:
        with av.open(f"file:{path}", "w", format="mp4") as container:
            video, tick_length = _video_stream(container, clip, encoding), 1 / clip.rate
            for number, frame in zip(range(clip.count), clip.pictures(), strict=True):
                # The source's own frame types would bind the encoder.
                frame.pts, frame.time_base, frame.pict_type = number, tick_length, 0
                _mux_video(container, video.encode(frame))
                tick()
            _mux_video(container, video.encode(None))
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        raise ToolError(
            "encoder_failed",
            f"FFmpeg could not render {clip.width}x{clip.height}: {error}",
            "Try a more usual size and rate.",
        ) from None


def _video_stream(
    container: av.container.OutputContainer, clip: Clip, how: Encoding
) -> av.VideoStream:
    # At 10 bits, CRF 0 is not lossless.
    options = {"qp": "0"} if how.crf is None else {"crf": f"{how.crf:g}"}
    options["preset"] = how.preset
    if how.chroma_siting:
        options["chroma_sample_location"] = how.chroma_siting
    stream = container.add_stream("libx264", clip.rate, options)
    encoder = stream.codec_context
    encoder.width, encoder.height, encoder.pix_fmt = clip.width, clip.height, pix_fmt(clip.depth)
    encoder.time_base, encoder.sample_aspect_ratio = 1 / clip.rate, Fraction(1)
    encoder.colorspace, encoder.color_range = MATRIX_CODES[clip.matrix], _LIMITED_RANGE
    encoder.color_primaries, encoder.color_trc = how.primaries, how.transfer
    # x264 itself takes half as many threads again as there are cores.
    encoder.thread_type, encoder.thread_count = "FRAME", min(_MOST_THREADS, how.threads * 3 // 2)
    return stream


def _mux_video(container: av.container.OutputContainer, packets: list[Any]) -> None:
    for packet in packets:
        packet.duration = 1
        container.mux(packet)
