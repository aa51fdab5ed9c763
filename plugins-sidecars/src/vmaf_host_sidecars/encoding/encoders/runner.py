"""Encoding pictures to an MP4 file: in PyAV, or in the user's own ffmpeg."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol

import attrs
import av
import av.logging

from vmaf_host import ToolError
from vmaf_host_media.api import Geometry, buffer_for, graph_of, identity
from vmaf_host_sidecars.settings import FFMPEG_VARIABLE, SidecarsSettings

_LEAST_TIMESCALE = 10_000
_ANSWER_SECONDS = 30
UNORDERED_FRAMES = 2
"""So few frames cannot be reordered, and x265 leaves their decoding times uninitialised."""
DECODE_IN_ORDER = "setts=pts=PTS:dts=PTS"
# The encoders only log a parameter that they cannot parse, and go on without it.
_IGNORED = re.compile(r"(Error parsing|Unknown option|Invalid value|Codec AVOption .* not).*")
_FILTER_TAGS = {
    "color_range": "range",
    "colorspace": "colorspace",
    "color_primaries": "color_primaries",
    "color_trc": "color_trc",
}
_INTERLEAVED = {"yuv420p": "nv12", "yuv420p10le": "p010le"}


class EncoderRefused(Exception):
    """The encoder's own reason for not encoding."""


@attrs.frozen(kw_only=True)
class EncodeJob:
    """All that an encoder is told."""

    encoder: str
    options: Mapping[str, str]
    geometry: Geometry
    pix_fmt: str
    """This format has the geometry's samples, laid out as the encoder takes them."""
    rate: Fraction
    time_base: Fraction
    pixel_aspect: Fraction = Fraction(1)
    tags: Mapping[str, int] = attrs.Factory(dict)
    field_order: str | None = None
    """The order is "tff" or "bff" for an interlaced encode."""

    @property
    def timescale(self) -> str:
        return str(fine_time_base(self.rate).denominator)


def fine_time_base(rate: Fraction) -> Fraction:
    return Fraction(1, rate.numerator * -(-_LEAST_TIMESCALE // rate.numerator))


def layout_for(planar: str, taken: Container[str]) -> str | None:
    """Return the layout in which an encoder takes a planar format, or None if it takes none.

    Hardware takes its chroma interleaved.
    """
    return next((each for each in (planar, _INTERLEAVED.get(planar)) if each in taken), None)


class Runner(Protocol):
    """A build of FFmpeg."""

    @property
    def program(self) -> str:
        """Return the path of the ffmpeg program, which is empty for PyAV."""

    @property
    def version(self) -> str: ...

    @property
    def identity(self) -> str: ...

    def formats(self, encoder: str) -> list[str] | None:
        """Return an encoder's pixel formats, or None if the build has no such encoder."""

    def encode(self, job: EncodeJob, pictures: Iterable[av.VideoFrame], path: Path) -> None: ...


@attrs.frozen
class BundledFfmpeg:
    """The FFmpeg in PyAV."""

    program: str = ""
    version: str = av.ffmpeg_version_info
    identity: str = av.__version__

    def formats(self, encoder: str) -> list[str] | None:
        with suppress(ValueError):
            return [each.name for each in av.Codec(encoder, "w").video_formats or ()]
        return None

    def encode(self, job: EncodeJob, pictures: Iterable[av.VideoFrame], path: Path) -> None:
        os.environ.setdefault("SVT_LOG", "1")
        options = {"video_track_timescale": job.timescale}
        with av.open(path, "w", format="mp4", container_options=options) as container:
            stream = _video_stream(container, job.encoder, job, job.pix_fmt)
            encoder = stream.codec_context
            encoder.sample_aspect_ratio, encoder.thread_type = job.pixel_aspect, "AUTO"
            for name, value in job.tags.items():
                setattr(encoder, name, value)
            encoder.options = dict(job.options)
            _open(encoder)
            if job.field_order:
                pictures = _flagged(pictures, job)
            try:
                _feed(container, stream, pictures, job)
            except av.FFmpegError as error:
                if isinstance(error, OSError | MemoryError):
                    raise
                raise EncoderRefused(str(error)) from None


def _flagged(pictures: Iterable[av.VideoFrame], job: EncodeJob) -> Iterator[av.VideoFrame]:
    """Yield the pictures with their field order, which only a filter can set."""
    graph = None
    for picture in pictures:
        source = f"{buffer_for(picture)}:time_base={job.time_base}"
        graph = graph or graph_of(source, f"setfield={job.field_order}")
        graph.vpush(picture)
        yield graph.vpull()


def _open(encoder: av.VideoCodecContext) -> None:
    av.logging.set_level(av.logging.WARNING)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as logs:
            encoder.open()
    except av.FFmpegError as error:
        raise EncoderRefused(" ".join(text.strip() for _, _, text in logs) or str(error)) from None
    finally:
        av.logging.set_level(None)
    if ignored := _IGNORED.search("".join(text for _, _, text in logs)):
        raise EncoderRefused(ignored[0])
    if encoder.options:
        raise EncoderRefused(f"it has no option {', '.join(encoder.options)}")


def _video_stream(container: Any, codec: str, job: EncodeJob, pix_fmt: str) -> av.VideoStream:
    size = {"width": job.geometry.width, "height": job.geometry.height}
    stream: av.VideoStream = container.add_stream(codec, job.rate, pix_fmt=pix_fmt, **size)
    stream.codec_context.time_base = stream.time_base = job.time_base
    return stream


def _is_short(pictures: Iterable[av.VideoFrame]) -> tuple[bool, Iterable[av.VideoFrame]]:
    """Return whether the pictures are too few to be reordered, and all of them again."""
    rest = iter(pictures)
    first = list(islice(rest, UNORDERED_FRAMES + 1))
    return len(first) <= UNORDERED_FRAMES, chain(iter(first), rest)


def _feed(container: Any, stream: Any, pictures: Iterable[av.VideoFrame], job: EncodeJob) -> None:
    is_short, pictures = _is_short(pictures)

    def write(picture: av.VideoFrame | None) -> None:
        for packet in stream.encode(picture):
            if is_short:
                packet.dts = packet.pts
            packet.duration = round(1 / job.rate / job.time_base)
            container.mux(packet)

    for picture in pictures:
        write(picture)
    write(None)


@attrs.frozen
class ExternalFfmpeg:
    """The user's ffmpeg. It reads only a pipe, and no caller's text but checked values."""

    program: str
    version: str
    identity: str

    def formats(self, encoder: str) -> list[str] | None:
        about = _ask(self.program, self.identity, "-hide_banner", "-h", f"encoder={encoder}")
        if not re.search(rf"^Encoder {re.escape(encoder)} ", about, re.MULTILINE):
            return None
        listed = re.search(r"Supported pixel formats:(.*)", about)
        return listed[1].split() if listed else []

    def encode(self, job: EncodeJob, pictures: Iterable[av.VideoFrame], path: Path) -> None:
        is_short, pictures = _is_short(pictures)
        with tempfile.TemporaryFile() as log:
            child = subprocess.Popen(
                self._argv(job, path, is_short),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env={"SVT_LOG": "1", **os.environ},
            )
            assert child.stdin
            pipe = _Pipe(child.stdin)
            try:
                with av.open(pipe, "w", format="nut") as container:
                    stream = _video_stream(container, "rawvideo", job, job.geometry.pix_fmt)
                    _feed(container, stream, pipe.while_open(pictures), job)
            except BaseException:
                child.kill()
                raise
            finally:
                with suppress(OSError):
                    child.stdin.close()
                child.wait()
            log.seek(0)
            said = re.sub(r"\[.*? @ \w+\] ", "", log.read(1 << 16).decode(errors="replace"))
        if ignored := _IGNORED.search(said):
            raise EncoderRefused(ignored[0].strip())
        if child.returncode or pipe.is_broken or not path.exists():
            reason = " ".join(said.strip().splitlines()[:3])[:400]
            raise EncoderRefused(reason or f"{self.program} ended with status {child.returncode}")

    def _argv(self, job: EncodeJob, path: Path, is_short: bool) -> list[str]:
        tags = ":".join(f"{_FILTER_TAGS[name]}={value}" for name, value in job.tags.items())
        aspect = f"setsar={job.pixel_aspect}:max=65535"
        filters = [f"format={job.pix_fmt}", aspect]
        if job.field_order:
            filters.append(f"setfield={job.field_order}")
        # The tags come last, so that nothing is converted to suit them.
        if tags:
            filters.append(f"setparams={tags}")
        argv = [self.program, "-nostdin", "-v", "warning", "-y", "-f", "nut", "-i", "pipe:0"]
        argv += ["-vf", ",".join(filters), "-fps_mode", "passthrough"]
        argv += ["-enc_time_base", f"{job.time_base.numerator}/{job.time_base.denominator}"]
        argv += ["-c:v", job.encoder]
        argv += [word for key, value in job.options.items() for word in (f"-{key}:v", value)]
        if is_short:
            argv += ["-bsf:v", DECODE_IN_ORDER]
        return [*argv, "-video_track_timescale", job.timescale, "-f", "mp4", f"file:{path}"]


class _Pipe:
    """A pipe that takes no more once its reader has gone, whose last words are the better error."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.is_broken = False

    def write(self, data: bytes) -> int:
        try:
            self._file.write(data)
        except OSError:
            self.is_broken = True
        return len(data)

    def while_open(self, pictures: Iterable[av.VideoFrame]) -> Iterable[av.VideoFrame]:
        for picture in pictures:
            if self.is_broken:
                return
            yield picture


def runners() -> list[Runner]:
    """Return the builds of FFmpeg, with the user's own first."""
    if not (named := SidecarsSettings().ffmpeg):
        return [BundledFfmpeg()]
    if not (program := shutil.which(os.path.expanduser(named))):
        raise _no_program(f"{named} is not a program")
    stamp = str(identity(Path(program)))
    about = _ask(program, stamp, "-version")
    if not (version := re.match(r"ffmpeg version (\S+)", about)):
        raise _no_program(f"{program} is not ffmpeg")
    return [ExternalFfmpeg(program, version[1], f"{program} {stamp} {about}"), BundledFfmpeg()]


@cache
def _ask(program: str, stamp: str, *arguments: str) -> str:
    """Run a program and return its output.

    In the cache, the stamp tells a program from the one that it has replaced.
    """
    try:
        return subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_ANSWER_SECONDS,
            check=False,
        ).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _no_program(f"{program} does not run: {error}") from None


def _no_program(reason: str) -> ToolError:
    return ToolError(
        "engine_missing",
        f"{FFMPEG_VARIABLE} is set, but {reason}",
        "Set it to the path of ffmpeg 5.1 or later, or unset it.",
    )
