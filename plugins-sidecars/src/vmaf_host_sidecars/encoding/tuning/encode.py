"""Encoding frames of the source."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from fractions import Fraction
from importlib import metadata
from itertools import islice
from pathlib import Path

import attrs
import av

from vmaf_host import ToolError
from vmaf_host_media.api import (
    CAPTIONS,
    HDR_CURVES,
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
from vmaf_host_sidecars.encoding.shipping.dynamic_hdr import (
    AMBIENT_LIGHT,
    DOLBY_METADATA,
    HDR10_PLUS,
    RPU,
    dolby_vision_record,
    has_active_area,
)
from vmaf_host_sidecars.encoding.shipping.messages import FrameData, add_frame_data
from vmaf_host_sidecars.encoding.shipping.planned import PlannedFile
from vmaf_host_sidecars.encoding.tuning.filter_chain import pixel_aspect
from vmaf_host_sidecars.encoding.tuning.master import Master
from vmaf_host_sidecars.sources import displayed

_VERSION = metadata.version("vmaf-host-sidecars")
_VP9_MATRICES = (None, "bt601", "bt709", "bt2020", "smpte240m")


@attrs.frozen
class EncodeRecipe:
    """Everything about an encode but its CRF and its frames."""

    master: Master
    settings: EncoderSettings
    geometry: Geometry
    field_order: str | None = None
    """The order is "tff" or "bff" if the encode keeps the source's fields."""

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
            scan=self.field_order or master.presentation.scan,
        )
        return PlannedFile(
            codec=self.codec,
            rate=master.rate,
            contents=master.contents,
            audio=master.arguments,
            presentation=presentation,
        )

    def identity(self) -> str:
        """Return a text that changes with all that could change an encode, but for its source."""
        job = self.job(1)
        options = {key: value for key, value in job.options.items() if key != "threads"}
        facts = self.master.filters, self.settings.runner.identity
        return repr((_VERSION, *facts, attrs.evolve(job, options=options)))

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
            field_order=self.field_order,
        )

    def encode(self, crf: float, span: range, path: Path, tick: Callable[[], None]) -> float:
        """Write the video alone, as MP4 with times from zero, and return the seconds it took."""
        attempts = (False, True) if self.settings.encoder.second_try else (False,)
        for again in attempts:
            spent, frame_data = self._run(self.job(crf, again=again), span, path, tick)
            if (written := _count_frames(path)) >= len(span):
                add_frame_data(path, self.pictures, frame_data, self._dolby_record(frame_data))
                return spent
        raise ToolError(
            "encoder_failed",
            f"{self.settings.encoder.name} wrote only {written} of {len(span)} frames",
            "Try another encoder, or another build of ffmpeg.",
        )

    def _carried(self) -> set[str]:
        """Return the kinds of side data that go from each frame of the source to the encode's."""
        master, geometry = self.master, self.geometry
        kinds = {CAPTIONS, AMBIENT_LIGHT} if self.codec in ("h264", "hevc") else set()
        if self.codec == "hevc" and geometry.depth >= 10:
            kinds.add(HDR10_PLUS)
            # Profile 8 is the one whose metadata needs nothing but these pictures.
            is_single_layer = (master.stored.dolby_vision or "").startswith("8.")
            if is_single_layer and (geometry.chroma, geometry.depth) == ("420", 10):
                kinds |= {RPU, DOLBY_METADATA}
        return kinds & master.pictures.extras

    def _check_active_area(self, dolby_metadata: bytes | None) -> None:
        stored = self.master.stored
        is_moved = stored.orientation or stored.geometry.size != self.geometry.size
        if dolby_metadata and is_moved and has_active_area(dolby_metadata):
            raise ToolError(
                "unsupported_colour",
                "The source's Dolby Vision metadata says where its bars are, and would be wrong "
                "for a picture that is cropped, scaled or turned",
                "Leave out `crop` and `size`, or choose another encoder, as HEVC drops it.",
            )

    def _dolby_record(self, frame_data: dict[int, FrameData]) -> bytes:
        profile = self.master.stored.dolby_vision
        if not (profile and any(RPU in each for each in frame_data.values())):
            return b""
        return dolby_vision_record(profile, self.geometry, self.master.rate)

    def _run(
        self, job: EncodeJob, span: range, path: Path, tick: Callable[[], None]
    ) -> tuple[float, dict[int, FrameData]]:
        master, geometry, info = self.master, self.geometry, self.master.video.info
        conversion = Conversion.of(info, geometry, info.colour())
        frame_data, kinds, started = dict[int, FrameData](), self._carried(), 0.0

        def pictures() -> Iterator[av.VideoFrame]:
            nonlocal started
            for number, frame in zip(span, islice(frames, len(span)), strict=True):
                started = started or time.perf_counter()  # after the seek
                if kinds and (own := side_data(frame.as_av(), *kinds)):
                    self._check_active_area(own.pop(DOLBY_METADATA, None))
                    frame_data[number - span.start] = own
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
                    "Check `preset`, `profile`, `maxrate`, fractional_crf and encoder_params.",
                ) from None
        return time.perf_counter() - started, frame_data


def _count_frames(path: Path) -> int:
    with open_container([path]) as container:
        return sum(stream.frames for stream in container.streams.video)


def recipe_for(
    master: Master,
    settings: EncoderSettings,
    size: tuple[int, int] | None = None,
    *,
    for_streaming: bool = False,
) -> EncodeRecipe:
    """Return the recipe of an encode. `for_streaming` keeps to the depths that devices decode."""
    shown, name = displayed(master.video.info), settings.encoder.name
    # Scaling by less than a pixel loses no edge, and the pixel aspect keeps the shape.
    even = shown.width // 2 * 2, shown.height // 2 * 2
    most_depth = settings.encoder.most_usual_depth
    if for_streaming:
        is_h264 = codec_of(settings.encoder, settings.runner) == "h264"
        is_sdr = master.video.info.transfer not in HDR_CURVES
        most_depth = min(most_depth, 8 if is_h264 and is_sdr and not settings.profile else 10)
    geometry = _geometry(master, settings, size or even, most_depth)
    if not size and geometry.size != shown.size:
        master.note(f"Encoders need an even size, so {shown.size} was scaled to {geometry.size}.")
    order = _field_order(master, settings, geometry)
    settings = attrs.evolve(settings, is_interlaced=bool(order))
    recipe = EncodeRecipe(master, settings, geometry, order)
    if recipe.codec == "vp9" and (matrix := master.video.info.matrix) not in _VP9_MATRICES:
        raise ToolError(
            "unsupported_format",
            f"VP9 cannot state the source's {matrix} matrix, so its colours would be wrong",
            "Choose another encoder, or convert the source to BT.709 first.",
        )
    if geometry.width % 2 or geometry.height % 2:
        message = f"{geometry.size} is not even, as {name} needs"
        raise ToolError("odd_frame_size", message, "Give even numbers.")
    is_less = geometry.depth < shown.depth or geometry.chroma < shown.chroma
    if is_less and not master.arguments.pix_fmt:
        stored = master.stored.pix_fmt
        master.note(f"The source is {stored}, and {name} encodes it as {geometry.pix_fmt}.")
    master.note(settings.preset_note(geometry))
    return recipe


def _field_order(master: Master, settings: EncoderSettings, geometry: Geometry) -> str | None:
    """Return the order in which combed frames are encoded, or refuse if their fields would mix."""
    if not (order := master.combed_order):
        return None
    stored, crop = master.stored, master.filters.crop
    lines = crop.height if crop else stored.geometry.height
    if not settings.encoder.interlaced or settings.profile == "baseline":
        why = f"{settings.encoder.name} cannot encode fields with these settings"
    elif geometry.height != lines or lines % 4 or (crop and crop.y % 4) or stored.orientation:
        why = "its fields would mix if it were scaled, turned, or cut other than by 4 lines"
    else:
        return order
    raise ToolError(
        "invalid_arguments",
        f"The source is interlaced, and {why}",
        "Give deinterlace: auto, or encode it at its own size with libx264.",
    )


def _geometry(
    master: Master, settings: EncoderSettings, size: tuple[int, int], most_depth: int
) -> Geometry:
    """Choose 4:2:0 at the source's depth, as far as the encoder goes, unless the caller says."""
    depth, name = master.stored.geometry.depth, settings.encoder.name
    formats = [Geometry(*size, each[3:6], int(each[7:9] or 8)) for each in settings.formats()]
    if master.wanted_format:
        wanted = Geometry(*size, *master.wanted_format)
        fitting = [each for each in formats if each == wanted]
    else:
        # Fewer bits than the source has must be asked for.
        wanted = Geometry(*size, "420", min(depth, most_depth))
        fitting = [each for each in formats if each.depth >= wanted.depth or settings.profile]
    if not fitting:
        what = f"Profile {settings.profile}" if settings.profile else "This build"
        raise ToolError(
            "unsupported_format",
            f"{what} of {name} cannot encode {wanted.pix_fmt}",
            f"Choose another encoder, or pass pix_fmt: {' or '.join(settings.formats())}.",
        )
    return min(fitting, key=lambda each: (each.chroma, abs(each.depth - wanted.depth)))
