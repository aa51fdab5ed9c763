"""Reading a scene of a source in the working format."""

from collections import OrderedDict
from contextlib import closing
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Self

import attrs
import numpy as np

from vmaf_host import ToolError
from vmaf_host_editing.analysis.scenes import Scene
from vmaf_host_editing.analysis.store import Facts
from vmaf_host_editing.media.clip import Clip
from vmaf_host_editing.media.marks import Mark, marks_of, within
from vmaf_host_editing.media.output_streams import OutputStreams
from vmaf_host_editing.media.pictures import MATRIX_CODES, PictureFilter, Pictures
from vmaf_host_editing.media.sound import SampleReader, Sound, read_sound, stacked
from vmaf_host_media.api import Colour, Conformed, Conversion, Geometry, Source, Video, last_hold

_OPEN_VIDEOS = 3
_SAME_SHAPE = 0.01
_SLACK_SECONDS = 2


@attrs.frozen
class FrameFormat:
    width: int
    height: int
    rate: Fraction
    colour: Colour
    chroma_siting: str | None = None
    fills: bool = False
    """A format that fills crops a source of another shape, and adds no bars."""
    streams: OutputStreams = attrs.Factory(OutputStreams)

    def moves_chroma_of(self, facts: Facts) -> bool:
        """Say whether a source's chroma must be moved to this format's siting.

        A conversion of light, or from an unusual matrix, resamples the chroma its own way.
        """
        is_plain = facts.colour.has_light_of(self.colour) and facts.colour.matrix in MATRIX_CODES
        return is_plain and len({facts.chroma_siting, self.chroma_siting} - {None}) == 2


def working_colour(colour: Colour) -> Colour:
    """Return a colour with the same light, in a range and matrix that suit effects and overlays."""
    matrix = colour.matrix if colour.matrix in MATRIX_CODES else "bt709"
    return attrs.evolve(colour, full_range=False, matrix=matrix)


class Footage:
    """A reader of scenes.

    It keeps the last few sources open, since finding a file's frames means reading all of it.
    """

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._videos: OrderedDict[Path, Video] = OrderedDict()
        self._marks: dict[Path, list[Mark]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for video in self._videos.values():
            video.close()

    def clip(self, scene: Scene, canvas: FrameFormat) -> Clip:
        count = max(1, round((scene.end - scene.start) * canvas.rate))
        pictures = partial(self._pictures, scene, canvas, count)
        return Clip(
            width=canvas.width,
            height=canvas.height,
            rate=canvas.rate,
            matrix=canvas.colour.matrix,
            count=count,
            pictures=pictures,
            depth=canvas.streams.depth,
            channels=canvas.streams.channels,
            sound=partial(_sound, scene, canvas.streams),
            marks=partial(self._marks_in, scene, canvas.streams),
            words=scene.words if scene.analysis.facts.has_audio else scene.words or (),
        )

    def _pictures(self, scene: Scene, canvas: FrameFormat, count: int) -> Pictures:
        """Yield, for each output frame, the source's frame that shows in the middle of it."""
        video, facts = self._video(scene.source), scene.analysis.facts
        width, height = _fitted(facts.width, facts.height, canvas)
        target = Geometry(width, height, "420", canvas.streams.depth)
        conversion = Conversion.of(video.info, target, canvas.colour, facts.colour)
        if canvas.moves_chroma_of(facts):
            conversion = attrs.evolve(conversion, chroma_siting=canvas.chroma_siting)
        if (own := canvas.streams.sources.get(scene.source)) and own.fields:
            parity = own.fields if own.fields in ("tff", "bff") else "auto"
            deinterlacer = f"bwdif=mode=send_frame:parity={parity}"
            conversion = attrs.evolve(conversion, fields=(deinterlacer,))
        steps = _framing(width, height, canvas)
        box = PictureFilter(*steps)
        # The margins keep a frame of the next scene out, whatever the rounding of timestamps.
        start, last = scene.start + 1e-4, scene.end - 1e-4
        first = int(np.searchsorted(video.times(), start, "right")) - 1 if video.can_seek() else 0
        held_for = last_hold(video) or 0
        # A deinterlacer looks at the frame before.
        stored = video.frames(max(0, first - 1) if conversion.fields else first)
        with closing(Conformed(video, conversion, self._threads).convert(stored)) as frames:
            current, following = next(frames), next(frames, None)
            for number in range(count):
                moment = min(last, scene.start + (number + 0.499) / canvas.rate)
                while following is not None and following.time <= moment:
                    current, following = following, next(frames, None)
                if following is None and moment > current.time + held_for + _SLACK_SECONDS:
                    raise _outdated(scene.source)
                yield box(current.as_av()) if steps else current.as_av()

    def _marks_in(self, scene: Scene, streams: OutputStreams) -> list[Mark]:
        if scene.source not in self._marks:
            self._marks[scene.source] = list(marks_of(scene.source, streams))
        return within(scene, self._marks[scene.source])

    def _video(self, path: Path) -> Video:
        if path not in self._videos:
            if len(self._videos) == _OPEN_VIDEOS:
                self._videos.popitem(last=False)[1].close()
            self._videos[path] = Source((path,)).open(threads=self._threads)
        self._videos.move_to_end(path)
        return self._videos[path]


def _outdated(path: Path) -> ToolError:
    return ToolError(
        "file_changed",
        f"{path} ends before a scene of its analysis, which may have counted a jump of its clock",
        "Call analyze_video again, with overwrite: true.",
    )


def even(length: float) -> int:
    return max(2, 2 * round(length / 2))


def same_shape(one: tuple[int, int], other: tuple[int, int]) -> bool:
    low, high = sorted((one[0] * other[1], one[1] * other[0]))
    return low >= (1 - _SAME_SHAPE) * high


def _fitted(width: int, height: int, canvas: FrameFormat) -> tuple[int, int]:
    if same_shape((width, height), (canvas.width, canvas.height)):
        return canvas.width, canvas.height
    inside, covering = sorted((canvas.width / width, canvas.height / height))
    if canvas.fills:
        # It is enlarged only after the crop, so that no huge frame is made.
        return even(width * min(1, covering)), even(height * min(1, covering))
    return min(canvas.width, even(width * inside)), min(canvas.height, even(height * inside))


def _framing(width: int, height: int, canvas: FrameFormat) -> list[str]:
    """Return the filters that bring a fitted picture to the canvas's size."""
    size = f"{canvas.width}:{canvas.height}"
    if (width, height) == (canvas.width, canvas.height):
        return []
    if canvas.fills:
        share = min(width / canvas.width, height / canvas.height)
        kept = f"{even(canvas.width * share)}:{even(canvas.height * share)}"
        return [f"crop={kept}", f"scale={size}:flags=bicubic"]
    corner = f"{(canvas.width - width) // 4 * 2}:{(canvas.height - height) // 4 * 2}"
    return [f"pad={size}:{corner}:black"]


def _sound(scene: Scene, streams: OutputStreams) -> Sound:
    path, facts, readers = scene.source, scene.analysis.facts, []
    for track in streams.audio:
        sound: Sound = iter(())
        if member := track.members.get(path):
            sound = read_sound(path, member, track.layout, facts.first_timestamp, scene.start)
        readers.append(SampleReader(sound, track.channels))
    return stacked(readers)
