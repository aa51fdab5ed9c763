"""The source of a tuning run."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import attrs
import av
import numpy as np
from av.container import InputContainer

from vmaf_host import Context, ToolError
from vmaf_host_scoring.api import (
    ASSUMED_RATE,
    Column,
    Geometry,
    Source,
    Video,
    VideoInfo,
    at_rate,
    doubt_about,
    first_video_stream,
    frame_scores,
    has_fields,
    open_container,
    scoring_key,
    turned,
)
from vmaf_host_sidecars.arguments import Tuning
from vmaf_host_sidecars.progress import Ticker
from vmaf_host_sidecars.sources import source_of
from vmaf_host_sidecars.tuning.encoders import Encoder
from vmaf_host_sidecars.tuning.goal import Goal, choose_goal

_RAW_RATE = 24.0
_TAGS = ("color_range", "colorspace", "color_primaries", "color_trc")
_LIMITED, _FULL = 1, 2
_BT709, _UNSTATED = 1, 2
_VP9_MATRICES = (None, "bt601", "bt709", "bt2020", "smpte240m")


@attrs.frozen(kw_only=True)
class Master:
    """The open source, and what its encodes are measured by."""

    source: Source
    video: Video
    times: Column
    rate: Fraction
    tags: dict[str, int]
    goal: Goal
    key: str
    wanted_format: tuple[str, int] | None
    notes: list[str]

    @property
    def path(self) -> Path:
        return self.source.paths[0]

    @property
    def frames(self) -> range:
        return range(len(self.times))

    @property
    def file(self) -> Path:
        """Its name for ffmpeg, which has other ways to say a rendition or a rate."""
        return (
            self.path if self.path.exists() else Path(re.sub(r"[#@][^#@/\\]*$", "", str(self.path)))
        )

    @property
    def place(self) -> int:
        """Among the video streams that ffmpeg finds there."""
        names = [Path(each["path"]).name for each in Source((self.file,)).renditions()]
        own = self.video.info.rendition or self.path.name
        return names.index(own) if own in names else 0

    @contextmanager
    def open_sound(self) -> Iterator[tuple[InputContainer, float]]:
        """What holds its audio tracks, and the time there of the first picture."""
        sound = self.source.sound()[0]
        if len(sound.groups) > 1:
            message = f"{self.path} has discontinuities, across which its sound cannot be copied"
            raise ToolError("unsupported_format", message, "Join it into one file first.")
        with open_container(sound.groups[0]) as container:
            start = self.video.info.first_timestamp - sum(sound.shifts)
            if container.streams.video:
                video = first_video_stream(container, str(self.path))
                start = float((video.start_time or 0) * (video.time_base or 0))
            yield container, start

    def scores(self, encode: Source, span: range, context: Context, tick: Ticker) -> Column:
        goal = self.goal
        return frame_scores(self.source, encode, span, goal.model, context, tick, goal.metric)

    def seconds(self, span: range) -> float:
        end = (
            self.times[span.stop] if span.stop < len(self.times) else self.times[-1] + 1 / self.rate
        )
        return float(end - self.times[span.start])

    def geometry_for(self, encoder: Encoder, size: tuple[int, int] | None = None) -> Geometry:
        """4:2:0 at the source's depth, as far as the encoder goes, unless the caller says."""
        shown = displayed(self.video.info)
        chroma, depth = self.wanted_format or ("420", min(shown.depth, 10))
        supported = [each.name for each in av.Codec(encoder.name, "w").video_formats or ()]
        geometry = Geometry(*(size or (shown.width, shown.height)), chroma, depth)
        if not self.wanted_format and shown.depth > 10 and "yuv420p12le" in supported:
            geometry = attrs.evolve(geometry, depth=12)
        if geometry.pix_fmt not in supported:
            raise ToolError(
                "unsupported_format",
                f"This build of {encoder.name} cannot encode {geometry.pix_fmt}",
                "Choose another encoder, or pass a pix_fmt such as yuv420p.",
            )
        if encoder.name == "libvpx-vp9" and (matrix := self.video.info.matrix) not in _VP9_MATRICES:
            raise ToolError(
                "unsupported_format",
                f"VP9 cannot state the source's {matrix} matrix, so its colours would be wrong",
                "Choose another encoder, or convert the source to BT.709 first.",
            )
        if geometry.width % 2 or geometry.height % 2:
            raise ToolError(
                "odd_frame_size",
                f"{geometry.size} is not even, as the encoders need",
                "Crop the source by a pixel.",
            )
        return geometry


def displayed(info: VideoInfo) -> Geometry:
    width, height = turned((info.geometry.width, info.geometry.height), info.orientation)
    return attrs.evolve(info.geometry, width=width, height=height)


@contextmanager
def open_master(arguments: Tuning, context: Context) -> Iterator[Master]:
    url = urlsplit(arguments.src) if arguments.src.startswith("file://") else None
    path = context.guard.input_source(
        url2pathname(url.path) if url and url.netloc in ("", "localhost") else arguments.src
    )
    if arguments.framerate is not None and not 0.1 <= arguments.framerate <= 1000:
        raise ToolError(
            "invalid_arguments", "framerate must be from 0.1 to 1000", "Give the source's."
        )
    stated = _parse_format(arguments.pix_fmt) if arguments.pix_fmt else None
    layout: Any = stated or ("420", 8)
    source = source_of(
        at_rate(path, arguments.framerate),
        arguments.width,
        arguments.height,
        layout[0],
        layout[1],
        arguments.framerate or _RAW_RATE,
    )
    goal = choose_goal(arguments, source, context)
    key = scoring_key(source, goal.model, context, goal.metric)
    with closing(source.open(threads=context.cores)) as video:
        info = video.info
        rate = info.rate or ASSUMED_RATE
        if arguments.framerate and abs(arguments.framerate / rate - 1) > 0.01:
            raise ToolError(
                "invalid_arguments",
                f"{path} runs at {float(rate):.3f} fps",
                "Give framerate only for raw YUV.",
            )
        with closing(video.frames()) as frames:
            picture = next(frames).as_av()
        tags = {name: int(getattr(picture, name)) for name in _TAGS}
        if info.rgb or info.grey:
            # Their own tags describe no YUV: grey is often marked as RGB.
            matrix = _BT709 if info.rgb else _UNSTATED
            tags |= {"color_range": _FULL if info.full_range else _LIMITED, "colorspace": matrix}
        # Containers round their timestamps; a frame that is nearly on the grid belongs on it.
        steps = video.times() * float(rate)
        is_on_grid = np.abs(steps - steps.round()) < 0.1
        facts = [
            (source.raw and not arguments.framerate, "The raw source is taken to run at 24 fps."),
            (not info.rate, f"The source states no rate, and is taken to run at {rate} fps."),
            (has_fields(video), "The source is interlaced, and was encoded as if it were not."),
            (
                info.container_crop,
                f"The source's container crops it to {info.geometry.size}; so is the encode.",
            ),
            (info.rgb, "The source is RGB, and was converted to limited-range BT.709."),
            (
                info.grey and info.range_basis == "default",
                "The source is grey and states no range; its samples were kept, as limited range.",
            ),
            (
                info.transfer in ("pq", "hlg"),
                f"The source is HDR: {goal.scale.label} is not calibrated on it, and mastering "
                "metadata is lost.",
            ),
            (video.faults, "The source's first frames decode with errors."),
            (
                info.video_streams > 1,
                f"The source has several video streams; {info.rendition or 'the first'} was used.",
            ),
            (len(source.sound()) > 1, "Only the manifest's first audio rendition is kept."),
            (
                source.raw and doubt_about(path, info.geometry),
                "The raw source does not look like video under this geometry; check it.",
            ),
        ]
        yield Master(
            source=source,
            video=video,
            times=np.where(is_on_grid, steps.round(), steps) / float(rate),
            rate=rate,
            tags=tags,
            goal=goal,
            key=key,
            wanted_format=stated if stated and stated[1] <= 12 else None,
            notes=[note for applies, note in facts if applies],
        )


def _parse_format(pix_fmt: str) -> tuple[str, int]:
    if found := re.fullmatch(r"yuv(420|422|444)p(?:(10|12|16)(?:le)?)?", pix_fmt):
        return found[1], int(found[2] or 8)
    raise ToolError(
        "invalid_arguments",
        f"pix_fmt cannot be {pix_fmt[:40]!r}",
        "Give planar YUV: yuv420p, yuv422p10le and so on.",
    )
