"""The source of a tuning run."""

import re
from collections.abc import Iterator, Sequence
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
    FIELD_RUN,
    Contents,
    PictureFacts,
    Presentation,
    Source,
    Video,
    VideoInfo,
    at_rate,
    contents_of,
    doubt_about,
    field_order,
    fields_of,
    is_combed,
    last_hold,
    picture_facts,
    presentation_of,
    spread_frames,
    uses_alpha,
)
from vmaf_host_scoring.api import Column, Rule, Scorer, scoring_key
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
from vmaf_host_sidecars.encoding.tuning.neighbours import OpenSource, PaddedSource
from vmaf_host_sidecars.progress import Ticker
from vmaf_host_sidecars.sources import source_of

_RAW_RATE = 24.0
_LIMITED, _FULL = 1, 2
_BT709, _UNSTATED = 1, 2


@attrs.frozen
class Measured:
    """The scores of some frames by column, and the sum of the enhancement gain of a few of them."""

    frames: dict[str, Scored]
    gain: float
    gain_samples: int


@attrs.frozen(kw_only=True)
class Master:
    """The open source, and what its encodes are measured by."""

    arguments: Tuning
    context: Context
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
    combed_order: str | None
    """The frames are combed, and stay so, with their fields in this order."""
    goal: Goal
    rules: Sequence[Rule]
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

    @cached_property
    def scorer(self) -> Scorer:
        """Return the scorer of the goal's column, and of those that the rules name."""
        goal, source = self.goal, self.source
        options = {"model": goal.model, "metric": goal.metric, "backend": self.arguments.backend}
        options = {name: value for name, value in options.items() if value}
        columns = dict.fromkeys(each.column for each in self.rules if each.column)
        reference = OpenSource(source.paths, source.raw, video=self.video)
        return Scorer(reference, options, columns, self.context)

    def measure(self, encode: Source, span: range, tick: Ticker) -> Measured:
        """Score an encode of a span, as if nothing came before or after it."""
        found = self.scorer.frames(encode, span, tick)
        names = {self.goal.column, *(each.column for each in self.rules if each.column)}
        frames = {n: np.column_stack([found.scores[n], found.watched[n]]) for n in names}
        if any(len(each) != len(span) or not np.isfinite(each).all() for each in frames.values()):
            message = "The encode does not have the source's frames"
            raise ToolError("encoder_failed", message, "Try another encoder.")
        seconds = self.durations(span)
        frames = {name: np.column_stack([each, seconds]) for name, each in frames.items()}
        return Measured(frames, found.gain, found.gain_samples)

    def measure_in_place(self, path: Path, span: range, tick: Ticker) -> Measured:
        """Score an encode of a span as it will score between its neighbours."""
        if span == self.frames:
            return self.measure(Source((path,)), span, tick)
        before, after = (max(each.neighbours[n] for each in self.scorer.specs) for n in (0, 1))
        wide = range(max(0, span.start - before), min(len(self.times), span.stop + max(1, after)))
        before, after = span.start - wide.start, wide.stop - span.stop
        times = self.times[wide.start : wide.stop] - self.times[wide.start]
        padded = PaddedSource((path,), before=before, after=after, times=times)
        found = self.measure(padded, wide, tick)
        own = {name: each[before : before + len(span)] for name, each in found.frames.items()}
        return attrs.evolve(found, frames=own)

    def durations(self, span: range) -> Column:
        starts = self.times[span.start : span.stop]
        return np.diff(starts, append=starts[0] + self.seconds(span))

    def seconds(self, span: range) -> float:
        last = self.times[-1] + (self.last_hold or 1 / self.rate)
        end = self.times[span.stop] if span.stop < len(self.times) else last
        return float(end - self.times[span.start])


def guarded_source(arguments: Tuning, context: Context) -> Source:
    url = urlsplit(arguments.src) if arguments.src.startswith("file://") else None
    path = context.guard.input_source(
        url2pathname(url.path) if url and url.netloc in ("", "localhost") else arguments.src
    )
    if arguments.framerate is not None and not 0.1 <= arguments.framerate <= 1000:
        raise ToolError(
            "invalid_arguments", "`framerate` must be from 0.1 to 1000", "Give the source's."
        )
    layout: Any = _parse_format(arguments.pix_fmt or "yuv420p")
    return source_of(
        at_rate(path, arguments.framerate),
        arguments.width,
        arguments.height,
        layout[0],
        layout[1],
        arguments.framerate or _RAW_RATE,
    )


@contextmanager
def open_master(arguments: Tuning, context: Context, rules: Sequence[Rule]) -> Iterator[Master]:
    source = guarded_source(arguments, context)
    stated = _parse_format(arguments.pix_fmt) if arguments.pix_fmt else None
    goal = choose_goal(arguments, source, context)
    key = scoring_key(source, goal.model, context, goal.metric, arguments.backend)
    with closing(source.open(threads=context.cores)) as video:
        info = video.info
        rate = info.rate or ASSUMED_RATE
        if arguments.framerate and abs(arguments.framerate / rate - 1) > 0.01:
            raise ToolError(
                "invalid_arguments",
                f"{source.paths[0]} runs at {float(rate):.3f} fps",
                "Give `framerate` only for raw YUV.",
            )
        pictures, fields = _pictures(video), fields_of(video)
        if not arguments.pix_fmt and uses_alpha(video):
            raise ToolError(
                "unsupported_format",
                f"{source.paths[0]} is partly transparent, and the encode would lose its alpha "
                "channel",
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
            context=context,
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
            combed_order=_combed_order(video) if fields and not filters.deinterlacer else None,
            goal=goal,
            rules=rules,
            key=key,
            wanted_format=stated if stated and stated[1] <= 12 else None,
        )
        master.notes.extend(_notes(master, fields))
        if filters:
            scoring_key(master.reference, goal.model, context, goal.metric)  # it may be too small
        yield master


def _combed_order(video: Video) -> str | None:
    """Return the field order of a video that shows combing, or None if it is only flagged."""
    with closing(spread_frames(video.frames, video, FIELD_RUN, whole=True)) as runs:
        combed = (run for run in runs if is_combed(run[0].plane(0), video.info.geometry.depth))
        if not (run := next(combed, None)):
            return None
    if (stated := picture_facts(video).scan) != "progressive":
        return stated
    return field_order([each.plane(0) for each in run]) or "tff"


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
            master.combed_order,
            "The source is interlaced, and so is the encode. Most screens need deinterlace: auto.",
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
