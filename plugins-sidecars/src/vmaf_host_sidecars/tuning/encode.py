"""Encoding frames of the source, and the ffmpeg command that does the same."""

import os
import re
from collections.abc import Callable
from contextlib import closing
from fractions import Fraction
from itertools import islice
from pathlib import Path

import attrs
import av
import av.logging

from vmaf_host import ToolError
from vmaf_host_scoring.api import Conformed, Conversion, Geometry, VideoInfo, picture_of, turned
from vmaf_host_sidecars.bridge import decimal
from vmaf_host_sidecars.tuning.encoders import EncoderSettings
from vmaf_host_sidecars.tuning.master import Master, displayed

_LEAST_TIMESCALE = 10_000


@attrs.frozen
class EncodeRecipe:
    """Everything about an encode but its CRF and its frames."""

    master: Master
    settings: EncoderSettings
    geometry: Geometry

    @property
    def time_base(self) -> Fraction:
        numerator = self.master.rate.numerator
        return Fraction(1, numerator * -(-_LEAST_TIMESCALE // numerator))

    @property
    def pixel_aspect(self) -> Fraction:
        """That which keeps the source's displayed shape."""
        info = self.master.video.info
        shown, aspect = displayed(info), info.pixel_aspect or Fraction(1)
        across, down = turned((aspect.numerator, aspect.denominator), info.orientation)
        exact = Fraction(
            across * shown.width * self.geometry.height, down * shown.height * self.geometry.width
        )
        return exact.limit_denominator(2000)

    def options(self, crf: float) -> dict[str, str]:
        info, options = self.master.video.info, self.settings.options(crf)
        # Chroma that is resampled no longer lies where the source's did.
        if info.chroma_siting and not info.grey and info.geometry.chroma == self.geometry.chroma:
            return options | {"chroma_sample_location": info.chroma_siting}
        return options

    def encode(self, crf: float, span: range, path: Path, tick: Callable[[], None]) -> None:
        """Write the video alone, as MP4, with times that start at zero."""
        master, geometry, info = self.master, self.geometry, self.master.video.info
        conversion = Conversion.of(info, geometry, info.colour())
        options = {"video_track_timescale": str(self.time_base.denominator)}
        with (
            av.open(path, "w", format="mp4", container_options=options) as container,
            closing(
                Conformed(master.video, conversion, self.settings.threads).frames(span.start)
            ) as frames,
        ):
            stream = self._open_stream(container, crf)
            try:
                for number, frame in zip(span, islice(frames, len(span)), strict=True):
                    # A fresh frame, without the source's picture types, side data and field flags.
                    picture = picture_of(frame, geometry)
                    for name, value in master.tags.items():
                        setattr(picture, name, value)
                    picture.pts = round(
                        (master.times[number] - master.times[span.start]) / self.time_base
                    )
                    picture.time_base = self.time_base
                    self._mux(container, stream, picture)
                    tick()
                self._mux(container, stream, None)
            except av.FFmpegError as error:
                if isinstance(error, OSError):
                    raise
                raise self._refusal(str(error)) from None

    def command(self, crf: float, output: object, span: range | None = None) -> list[str]:
        """With a span, only those frames and no audio."""
        master = self.master
        argv = ["ffmpeg"]
        if raw := master.source.raw:
            stored = master.video.info.geometry
            argv += [
                "-f",
                "rawvideo",
                "-pix_fmt",
                stored.pix_fmt,
                "-s",
                stored.size,
                "-r",
                decimal(raw.fps or 0),
            ]
        filters = (
            [f"trim=start_frame={span.start}:end_frame={span.stop}", "setpts=PTS-STARTPTS"]
            if span
            else []
        )
        filters += self._filters()
        argv += [*input_arguments(master), "-map", f"0:V:{master.place}", "-vf", ",".join(filters)]
        argv += ["-fps_mode", "passthrough", "-c:v", self.settings.encoder.name]
        for key, value in self.options(crf).items():
            argv += [f"-{key}:v", value]
        audio = [] if span else ["-map", "0:a?", "-c:a", "copy"]
        return [*argv, *audio, file_argument(output)]

    def _filters(self) -> list[str]:
        info, geometry, tags = self.master.video.info, self.geometry, self.master.tags
        steps = [_crop(info)] if info.container_crop else []
        scale = f"scale={geometry.width}:{geometry.height}:flags=bicubic"
        levels = "pc" if info.full_range else "tv"
        if info.rgb:
            scale += ":out_color_matrix=bt709:out_range=tv"
        elif info.grey:
            # The scaler takes grey for full range, whatever its tag says.
            steps += ["scale=in_range=pc:out_range=pc", f"format={info.geometry.pix_fmt}"]
            steps.append(f"setparams=range={levels}:colorspace=unknown")
        elif info.matrix not in (None, "bt601", "bt709", "bt2020"):
            # It also refuses some matrices, even where it would not convert them.
            restored = f"setparams=colorspace={tags['colorspace']}"
            hidden = "setparams=colorspace=unknown", scale, f"format={geometry.pix_fmt}"
            return [*steps, *hidden, restored]
        return [*steps, scale, f"format={geometry.pix_fmt}"]

    def _open_stream(self, container: av.container.OutputContainer, crf: float) -> av.VideoStream:
        os.environ.setdefault("SVT_LOG", "1")
        stream = container.add_stream(self.settings.encoder.name, self.master.rate)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = (
            self.geometry.width,
            self.geometry.height,
            self.geometry.pix_fmt,
        )
        encoder.time_base = stream.time_base = self.time_base
        encoder.sample_aspect_ratio = self.pixel_aspect
        encoder.thread_type = "AUTO"
        for name, value in self.master.tags.items():
            setattr(encoder, name, value)
        encoder.options = self.options(crf)
        # The encoders only log a parameter that they cannot parse, and go on without it.
        av.logging.set_level(av.logging.WARNING)
        av.logging.set_skip_repeated(False)
        try:
            with av.logging.Capture() as logs:
                encoder.open()
        except av.FFmpegError as error:
            raise self._refusal(
                " ".join(text.strip() for _, _, text in logs) or str(error)
            ) from None
        finally:
            av.logging.set_level(None)
        for _, _, text in logs:
            if text.startswith(("Error parsing", "Unknown option", "Invalid value")):
                raise self._refusal(text.strip())
        return stream

    def _mux(
        self,
        container: av.container.OutputContainer,
        stream: av.VideoStream,
        picture: av.VideoFrame | None,
    ) -> None:
        for packet in stream.encode(picture):
            packet.duration = round(1 / self.master.rate / self.time_base)
            container.mux(packet)

    def _refusal(self, reason: str) -> ToolError:
        return ToolError(
            "encoder_failed",
            f"{self.settings.encoder.name} refused to encode {self.geometry}: {reason}",
            "Check preset, maxrate and encoder_params.",
        )


def _crop(info: VideoInfo) -> str:
    """For FFmpeg before 7.1. Later ones have cropped already, and then this does nothing."""
    left, right, top, bottom = info.container_crop
    for step in info.orientation:
        if step.startswith("transpose"):
            left, right, top, bottom = top, bottom, left, right
        if step in ("hflip", "transpose=clock", "transpose=clock_flip"):
            left, right = right, left
        if step in ("vflip", "transpose=cclock", "transpose=clock_flip"):
            top, bottom = bottom, top
    shown = displayed(info)
    return f"crop={shown.width}:{shown.height}:{left}:{top}"


def file_argument(path: object) -> str:
    """A name that ffmpeg cannot take for an option or a protocol."""
    text = str(path)
    return text if text.startswith("/") else f"file:{text}"


def input_arguments(master: Master) -> list[str]:
    if master.file.exists():
        return ["-i", file_argument(master.file)]
    first = re.match(r"(\d+)", master.source.files()[0].name[master.file.name.rindex("%") :])
    numbering = [
        "-framerate",
        str(master.rate),
        "-start_number",
        str(int(first[1])) if first else "0",
    ]
    return [*numbering, "-i", file_argument(master.file)]
