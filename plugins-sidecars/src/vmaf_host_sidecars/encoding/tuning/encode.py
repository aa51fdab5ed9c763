"""Encoding frames of the source."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from fractions import Fraction
from itertools import islice
from pathlib import Path

import attrs
import av

from vmaf_host import ToolError
from vmaf_host_media.api import (
    CAPTIONS,
    Conformed,
    Conversion,
    Geometry,
    PictureFacts,
    open_container,
    picture_of,
    side_data,
)
from vmaf_host_sidecars.encoding.encoders.registry import codec_of
from vmaf_host_sidecars.encoding.encoders.runner import EncodeJob, EncoderRefused
from vmaf_host_sidecars.encoding.encoders.settings import EncoderSettings
from vmaf_host_sidecars.encoding.shipping.messages import add_messages
from vmaf_host_sidecars.encoding.shipping.planned import PlannedFile
from vmaf_host_sidecars.encoding.tuning.filter_chain import pixel_aspect
from vmaf_host_sidecars.encoding.tuning.master import Master
from vmaf_host_sidecars.sources import displayed

_VP9_MATRICES = (None, "bt601", "bt709", "bt2020", "smpte240m")


@attrs.frozen
class EncodeRecipe:
    """Everything about an encode but its CRF and its frames."""

    master: Master
    settings: EncoderSettings
    geometry: Geometry

    @property
    def codec(self) -> str:
        return codec_of(self.settings.encoder, self.settings.runner)

    @property
    def pixel_aspect(self) -> Fraction:
        return pixel_aspect(self.master.video.info, self.geometry)

    @property
    def pictures(self) -> PictureFacts:
        """Return the facts that the encode should state.

        Resampled chroma no longer lies where the source's did.
        """
        stored = self.master.stored
        is_kept = not stored.grey and stored.geometry.chroma == self.geometry.chroma != "444"
        return attrs.evolve(self.master.pictures, siting=stored.chroma_siting if is_kept else None)

    @property
    def planned_file(self) -> PlannedFile:
        master, geometry = self.master, self.geometry
        presentation = attrs.evolve(
            master.presentation,
            size=(geometry.width, geometry.height),
            depth=geometry.depth,
            chroma=geometry.chroma,
            chroma_siting=self.pictures.siting,
        )
        return PlannedFile(
            codec=self.codec,
            rate=master.rate,
            contents=master.contents,
            audio=master.arguments,
            presentation=presentation,
        )

    def job(self, crf: float, *, again: bool = False) -> EncodeJob:
        options = self.settings.options(crf, self.geometry, again=again)
        siting = self.pictures.siting
        return EncodeJob(
            encoder=self.settings.encoder.name,
            options=options | ({"chroma_sample_location": siting} if siting else {}),
            geometry=self.geometry,
            pix_fmt=self.settings.formats()[self.geometry.pix_fmt],
            rate=self.master.rate,
            time_base=self.master.time_base,
            pixel_aspect=self.pixel_aspect,
            tags=self.pictures.tags,
        )

    def encode(self, crf: float, span: range, path: Path, tick: Callable[[], None]) -> float:
        """Write the video alone, as MP4 with times from zero, and return the seconds it took."""
        attempts = (False, True) if self.settings.encoder.second_try else (False,)
        for again in attempts:
            spent, captions = self._run(self.job(crf, again=again), span, path, tick)
            if (written := _count_frames(path)) >= len(span):
                add_messages(path, self.pictures, captions)
                return spent
        raise ToolError(
            "encoder_failed",
            f"{self.settings.encoder.name} wrote only {written} of {len(span)} frames",
            "Try another encoder, or another build of ffmpeg.",
        )

    def _run(
        self, job: EncodeJob, span: range, path: Path, tick: Callable[[], None]
    ) -> tuple[float, dict[int, bytes]]:
        master, geometry, info = self.master, self.geometry, self.master.video.info
        conversion = Conversion.of(info, geometry, info.colour())
        captions, started = dict[int, bytes](), 0.0
        has_captions = CAPTIONS in master.pictures.extras and self.codec in ("h264", "hevc")

        def pictures() -> Iterator[av.VideoFrame]:
            nonlocal started
            for number, frame in zip(span, islice(frames, len(span)), strict=True):
                started = started or time.perf_counter()  # after the seek
                if has_captions and (said := side_data(frame.as_av(), CAPTIONS)):
                    captions[number - span.start] = said[CAPTIONS]
                # A fresh frame, without the source's picture types and field flags.
                picture = picture_of(frame, geometry)
                for name, value in job.tags.items():
                    setattr(picture, name, value)
                seconds = master.times[number] - master.times[span.start]
                picture.pts, picture.time_base = round(seconds / job.time_base), job.time_base
                yield picture
                tick()

        conformed = Conformed(master.video, conversion, self.settings.threads)
        with closing(conformed.frames(span.start)) as frames:
            try:
                self.settings.runner.encode(job, pictures(), path)
            except EncoderRefused as reason:
                raise ToolError(
                    "encoder_failed",
                    f"{job.encoder} refused to encode {geometry}: {reason}",
                    "Check preset, profile, maxrate, fractional_crf and encoder_params.",
                ) from None
        return time.perf_counter() - started, captions


def _count_frames(path: Path) -> int:
    with open_container([path]) as container:
        return sum(stream.frames for stream in container.streams.video)


def recipe_for(
    master: Master, settings: EncoderSettings, size: tuple[int, int] | None = None
) -> EncodeRecipe:
    shown, name = displayed(master.video.info), settings.encoder.name
    geometry = _geometry(master, settings, size or (shown.width, shown.height))
    recipe = EncodeRecipe(master, settings, geometry)
    if recipe.codec == "vp9" and (matrix := master.video.info.matrix) not in _VP9_MATRICES:
        raise ToolError(
            "unsupported_format",
            f"VP9 cannot state the source's {matrix} matrix, so its colours would be wrong",
            "Choose another encoder, or convert the source to BT.709 first.",
        )
    if geometry.width % 2 or geometry.height % 2:
        even = f"{geometry.width // 2 * 2}:{geometry.height // 2 * 2}:0:0"
        is_own = geometry.size == shown.size and not master.filters
        hint = f'Give crop: "{even}".' if is_own else "Give even numbers."
        raise ToolError("odd_frame_size", f"{geometry.size} is not even, as {name} needs", hint)
    is_less = geometry.depth < shown.depth or geometry.chroma < shown.chroma
    if is_less and not master.arguments.pix_fmt:
        stored = master.stored.pix_fmt
        master.note(f"The source is {stored}, and {name} encodes it as {geometry.pix_fmt}.")
    master.note(settings.preset_note(geometry))
    return recipe


def _geometry(master: Master, settings: EncoderSettings, size: tuple[int, int]) -> Geometry:
    """Choose 4:2:0 at the source's depth, as far as the encoder goes, unless the caller says."""
    depth, name = master.stored.geometry.depth, settings.encoder.name
    formats = [Geometry(*size, each[3:6], int(each[7:9] or 8)) for each in settings.formats()]
    if master.wanted_format:
        wanted = Geometry(*size, *master.wanted_format)
        fitting = [each for each in formats if each == wanted]
    else:
        # Fewer bits than the source has must be asked for.
        wanted = Geometry(*size, "420", min(depth, settings.encoder.most_usual_depth))
        fitting = [each for each in formats if each.depth >= wanted.depth or settings.profile]
    if not fitting:
        what = f"Profile {settings.profile}" if settings.profile else "This build"
        raise ToolError(
            "unsupported_format",
            f"{what} of {name} cannot encode {wanted.pix_fmt}",
            f"Choose another encoder, or pass pix_fmt: {' or '.join(settings.formats())}.",
        )
    return min(fitting, key=lambda each: (each.chroma, abs(each.depth - wanted.depth)))
