"""The source of a tuning run."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import attrs
import numpy as np

from vmaf_host import Context, ToolError
from vmaf_host_media.api import (
    ASSUMED_RATE,
    Contents,
    PictureFacts,
    Presentation,
    Source,
    Video,
    VideoInfo,
    at_rate,
    contents_of,
    doubt_about,
    fields_of,
    last_hold,
    picture_facts,
    presentation_of,
    uses_alpha,
)
from vmaf_host_scoring.api import Column, played_scores, scoring_key
from vmaf_host_sidecars.encoding.arguments import Tuning
from vmaf_host_sidecars.encoding.encoders.runner import fine_time_base
from vmaf_host_sidecars.encoding.tuning.filter_chain import (
    FilterChain,
    FilteredSource,
    FilteredVideo,
    choose_filters,
    shape_note,
)
from vmaf_host_sidecars.encoding.tuning.goal import Goal, Scored, choose_goal
from vmaf_host_sidecars.progress import Ticker
from vmaf_host_sidecars.sources import source_of

_RAW_RATE = 24.0
_LIMITED, _FULL = 1, 2
_BT709, _UNSTATED = 1, 2


@attrs.frozen(kw_only=True)
class Master:
    """The open source, and what its encodes are measured by."""

    arguments: Tuning
    source: Source
    stored: VideoInfo
    filters: FilterChain
    video: Video
    """The video has the filters applied, as do the times and the rate."""
    times: Column
    last_hold: float | None
    """The last picture stays for this many seconds, if that is longer than a frame."""
    rate: Fraction
    time_base: Fraction
    pictures: PictureFacts
    goal: Goal
    key: str
    """The key changes with the file, the metric and the engine."""
    wanted_format: tuple[str, int] | None
    notes: list[str] = attrs.Factory(list)

    @cached_property
    def contents(self) -> Contents:
        found = contents_of(self.source, self.stored)
        for track in [each for each in found.of_kind("audio") if not each.packets]:
            self.note(f"The source's {track} holds no sound, and is left out.")
            found.tracks.remove(track)
        if timecode := found.timecode or self.pictures.timecode:
            factor = self.filters.rate_factor
            found.timecode = re.sub(r"\d+$", lambda last: f"{int(last[0]) * factor:02d}", timecode)
        return found

    @cached_property
    def presentation(self) -> Presentation:
        """Return how the source plays once it is filtered, which is how its encodes must."""
        stored = self.stored
        filtered = presentation_of(self.video, self.contents, self.pictures, self.times)
        return attrs.evolve(
            filtered,
            seconds=self.seconds(self.frames),
            shape=((0.0, max(shape for _, shape in filtered.shape)),),
            scan="progressive" if self.filters.deinterlacer else filtered.scan,
            matrix="bt709" if stored.rgb else filtered.matrix,
            alpha=stored.has_alpha_layer or (stored.has_alpha and stored.pix_fmt != "pal8"),
        )

    @cached_property
    def source_bytes(self) -> int:
        return sum(each.stat().st_size for each in self.source.files())

    @property
    def reference(self) -> Source:
        source = self.source
        filtered = FilteredSource(source.paths, source.raw, filters=self.filters)
        return filtered if self.filters else source

    def note(self, text: str | None) -> None:
        if text and text not in self.notes:
            self.notes.append(text)

    @property
    def path(self) -> Path:
        return self.source.paths[0]

    @property
    def frames(self) -> range:
        return range(len(self.times))

    @property
    def file(self) -> Path:
        """Return the source's name for ffmpeg, which says a rendition or a rate in other ways."""
        return (
            self.path if self.path.exists() else Path(re.sub(r"[#@][^#@/\\]*$", "", str(self.path)))
        )

    @property
    def place(self) -> int:
        """Return the video's index among the video streams that ffmpeg finds in the file."""
        names = [Path(each["path"]).name for each in Source((self.file,)).renditions()]
        own = self.video.info.rendition or self.path.name
        return names.index(own) if own in names else 0

    def scores(self, encode: Source, span: range, context: Context, tick: Ticker) -> Scored:
        goal = self.goal
        both = played_scores(
            self.reference,
            encode,
            span,
            goal.model,
            context,
            tick,
            goal.metric,
            self.arguments.backend,
        )
        if len(both[0]) != len(span) or not np.isfinite(both).all():
            message = "The encode does not have the source's frames"
            raise ToolError("encoder_failed", message, "Try another encoder.")
        starts = self.times[span.start : span.stop]
        return np.column_stack([*both, np.diff(starts, append=starts[0] + self.seconds(span))])

    def seconds(self, span: range) -> float:
        last = self.times[-1] + (self.last_hold or 1 / self.rate)
        end = self.times[span.stop] if span.stop < len(self.times) else last
        return float(end - self.times[span.start])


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
    key = scoring_key(source, goal.model, context, goal.metric, arguments.backend)
    with closing(source.open(threads=context.cores)) as video:
        info = video.info
        rate = info.rate or ASSUMED_RATE
        if arguments.framerate and abs(arguments.framerate / rate - 1) > 0.01:
            raise ToolError(
                "invalid_arguments",
                f"{path} runs at {float(rate):.3f} fps",
                "Give framerate only for raw YUV.",
            )
        pictures, fields = _pictures(video), fields_of(video)
        if not arguments.pix_fmt and uses_alpha(video):
            raise ToolError(
                "unsupported_format",
                f"{path} is partly transparent, and the encode would lose its alpha channel",
                "Lay it over a background first. To drop the alpha, give pix_fmt: yuv420p.",
            )
        filters = choose_filters(arguments, video, fields)
        filtered = FilteredVideo(video, filters, context.cores) if filters else video
        rate *= filters.rate_factor
        # Containers round their timestamps; a frame that is nearly on the grid belongs on it.
        steps = filtered.times() * float(rate)
        steps = np.where(np.abs(steps - steps.round()) < 0.1, steps.round(), steps)
        is_on_grid = (steps % 1 == 0).all() and np.diff(steps).all()
        master = Master(
            arguments=arguments,
            source=source,
            stored=info,
            filters=filters,
            video=filtered,
            times=steps / float(rate),
            last_hold=last_hold(video),
            rate=rate,
            # Encoders state their time base in the stream, where players take it for the rate.
            time_base=1 / rate if is_on_grid else fine_time_base(rate),
            pictures=pictures,
            goal=goal,
            key=key,
            wanted_format=stated if stated and stated[1] <= 12 else None,
        )
        master.notes.extend(_notes(master, fields))
        if filters:
            scoring_key(master.reference, goal.model, context, goal.metric)  # it may be too small
        yield master


def _pictures(video: Video) -> PictureFacts:
    info, facts = video.info, picture_facts(video)
    if info.dolby_vision and info.dolby_vision.endswith(".0"):
        raise ToolError(
            "unsupported_colour",
            f"{video.name} is Dolby Vision profile {info.dolby_vision[:-2]}, whose colours are "
            "wrong without metadata that the encode would lose",
            "Start from an HDR10, HLG or SDR version of it.",
        )
    if not (info.rgb or info.grey):
        return facts
    # Their own tags describe no YUV: grey is often marked as RGB.
    tags = {"color_range": _FULL if info.full_range else _LIMITED}
    tags["colorspace"] = _BT709 if info.rgb else _UNSTATED
    return attrs.evolve(facts, tags={**facts.tags, **tags})


def _notes(master: Master, fields: str | None) -> list[str]:
    info, raw, filters = master.stored, master.source.raw, master.filters
    filtered, steps = master.video.info, np.diff(master.times)
    facts = [
        (raw and not master.arguments.framerate, "The raw source is taken to run at 24 fps."),
        (not info.rate, f"The source states no rate, and is taken to run at {ASSUMED_RATE} fps."),
        (
            fields and not filters.deinterlacer,
            "The source is interlaced, and was encoded as if it were not. Give deinterlace: auto.",
        ),
        (
            filters.deinterlacer and not fields,
            "The source does not look interlaced, so deinterlacing may only have softened it.",
        ),
        (
            info.container_crop,
            f"The source's container crops it to {info.geometry.size}; so is the encode.",
        ),
        (
            filters,
            f"The source was {'; '.join(filters.steps())}. The score is against the source "
            "treated likewise, so it does not count what that took away.",
        ),
        (
            master.arguments.crop == "auto" and not filters.crop,
            "There are no black bars to crop.",
        ),
        (info.rgb, "The source is RGB, and was converted to limited-range BT.709."),
        (
            info.grey and info.range_basis == "default",
            "The source is grey and states no range; its samples were kept, as limited range.",
        ),
        (
            info.transfer in ("pq", "hlg") and not master.goal.suits_hdr,
            f"The source is HDR, on which {master.goal.scale.label} is not calibrated. The metric "
            "cvvdp is.",
        ),
        (
            master.goal.statistic == "mean" and steps.size and np.ptp(steps) > np.median(steps) / 3,
            "The source's frame rate varies, and the mean counts every frame alike. Scores and "
            "checks weigh frames by their time on screen; statistic as_played aims at that.",
        ),
        (
            info.shapes,
            "The source changes its shape. The encode has the widest, with bars beside the others; "
            "the ffmpeg command does not add those.",
        ),
        (
            master.last_hold,
            "The source holds its last picture. A file written here does too; the ffmpeg command "
            "may end sooner.",
        ),
        (master.video.faults, "The source's first frames decode with errors."),
        (
            info.video_streams > 1,
            f"The source has several video streams; {info.rendition or 'the first'} was used.",
        ),
        (
            Source((master.file,)).renditions() if master.file.exists() else None,
            "The source is a manifest, of which only the video and the sound are read.",
        ),
        (
            raw and doubt_about(master.path, info.geometry),
            "The raw source does not look like video under this geometry; check it.",
        ),
    ]
    shape = filters.size and shape_note(filtered.geometry, filtered.pixel_aspect or Fraction(1))
    return [note for applies, note in facts if applies] + ([shape] if shape else [])


def _parse_format(pix_fmt: str) -> tuple[str, int]:
    if found := re.fullmatch(r"yuv(420|422|444)p(?:(10|12|16)(?:le)?)?", pix_fmt):
        return found[1], int(found[2] or 8)
    raise ToolError(
        "invalid_arguments",
        f"pix_fmt cannot be {pix_fmt[:40]!r}",
        "Give planar YUV: yuv420p, yuv422p10le and so on.",
    )
