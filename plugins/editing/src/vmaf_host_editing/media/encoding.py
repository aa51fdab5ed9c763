"""Writing a clip as MP4."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import attrs
import av
import numpy as np

from vmaf_host import ToolError
from vmaf_host_editing.media.clip import Clip
from vmaf_host_editing.media.pictures import MATRIX_CODES
from vmaf_host_editing.media.sound import RATE, Samples

_AUDIO_BITS = 192_000
_LIMITED_RANGE = 1
_MOST_THREADS = 16


@attrs.frozen(kw_only=True)
class Encoding:
    crf: float
    preset: str
    has_audio: bool
    primaries: int
    transfer: int
    chroma_siting: str | None
    threads: int


def write_mp4(clip: Clip, path: Path, encoding: Encoding, tick: Callable[[], None]) -> None:
    options = {"movflags": "faststart", "movie_timescale": str(RATE)}
    try:
        with av.open(f"file:{path}", "w", format="mp4", container_options=options) as container:
            video = _video_stream(container, clip, encoding)
            audio = (
                container.add_stream("aac", RATE, layout="stereo") if encoding.has_audio else None
            )
            if audio:
                audio.bit_rate = _AUDIO_BITS
            sound, tick_length = _audio_frames(clip), 1 / clip.rate
            for number, frame in zip(range(clip.count), clip.pictures(), strict=True):
                # The source's own frame types would bind the encoder.
                frame.pts, frame.time_base, frame.pict_type = number, tick_length, 0
                _mux_video(container, video.encode(frame))
                if audio:
                    container.mux(audio.encode(next(sound)))
                tick()
            _mux_video(container, video.encode(None))
            if audio:
                container.mux(audio.encode(None))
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
    options = {"crf": f"{how.crf:g}", "preset": how.preset}
    if how.chroma_siting:
        options["chroma_sample_location"] = how.chroma_siting
    stream = container.add_stream("libx264", clip.rate, options)
    encoder = stream.codec_context
    encoder.width, encoder.height, encoder.pix_fmt = clip.width, clip.height, "yuv420p"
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


def _audio_frames(clip: Clip) -> Iterator[av.AudioFrame]:
    """One for each picture."""
    reader = clip.reader()
    for number in range(clip.count):
        start = clip.samples(number)
        samples: Samples = reader.read(clip.samples(number + 1) - start)
        bounded = np.ascontiguousarray(np.nan_to_num(samples).clip(-1, 1), np.float32)
        frame = av.AudioFrame.from_ndarray(bounded, "fltp", "stereo")
        frame.sample_rate, frame.pts, frame.time_base = RATE, start, Fraction(1, RATE)
        yield frame
