"""Opening two videos and bringing them to one format."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from fractions import Fraction

import attrs

from vmaf_host import ToolError
from vmaf_host_media.api import (
    Colour,
    Conformed,
    Conversion,
    Geometry,
    Source,
    Video,
    VideoInfo,
    View,
)
from vmaf_host_scoring.arguments import ConformOptions
from vmaf_host_scoring.conform.fields import match_fields
from vmaf_host_scoring.conform.framing import Framing, choose_framing
from vmaf_host_scoring.conform.reading import colour_steps, colours_of, match_siting, with_overrides
from vmaf_host_scoring.notices import Notice

_TURNS = {
    ("transpose=clock",): "turned 90 degrees clockwise",
    ("transpose=cclock",): "turned 90 degrees anticlockwise",
    ("hflip", "vflip"): "turned 180 degrees",
}


@attrs.frozen
class PairRequest:
    """The sources and options that give the same pictures again, as a report stores them."""

    reference: Source
    distorted: Source
    conform: ConformOptions = attrs.field(factory=ConformOptions)
    least_depth: int = 8


@attrs.frozen(kw_only=True)
class Pair:
    """Two videos in one format. With no reference, the encode is both."""

    request: PairRequest
    reference: Conformed
    distorted: Conformed
    framing: Framing
    conversions: list[str]
    notices: list[Notice]

    @property
    def geometry(self) -> Geometry:
        return self.reference.conversion.target

    @property
    def has_reference(self) -> bool:
        return self.reference is not self.distorted

    @property
    def sides(self) -> dict[str, Conformed]:
        both = {"reference": self.reference, "distorted": self.distorted}
        return both if self.has_reference else {"distorted": self.distorted}

    @property
    def has_one_rate(self) -> bool:
        return abs(self.reference.frame_seconds / self.distorted.frame_seconds - 1) < 0.01

    @property
    def colours(self) -> tuple[Colour, Colour]:
        """Return the colours that each video was read in. Both are converted to the first."""
        return colours_of(self.reference.video.info, self.distorted.video.info)


class Pairs(ExitStack):
    """An opener of encodes against one reference, which those of one format share."""

    def __init__(
        self, reference: Source | None, options: ConformOptions, least_depth: int, threads: int
    ) -> None:
        super().__init__()
        self._source, self._options = reference, options
        self._least_depth, self._threads = least_depth, threads
        self._references: dict[Fraction | None, Video] = {}
        self._sides: dict[tuple[Video, Conversion], Conformed] = {}

    def reference(self, rate: Fraction | None = None) -> Video:
        """Return the open reference. If it states no frame rate, it takes the encode's `rate`."""
        assert self._source
        if rate not in self._references:
            if rate and self.reference().info.rate:
                return self.reference()
            video = self._references[rate] = self._open(self._source, "reference", self._threads)
            video.info = attrs.evolve(video.info, rate=video.info.rate or rate)
        return self._references[rate]

    def open(self, encode: Source, threads: int) -> Pair:
        options = self._options
        distorted = self._open(encode, "distorted", threads, options.film_grain)
        if self._source is None:
            options = attrs.evolve(
                options, reference_crop=options.crop, reference_fields=options.distorted_fields
            )
            request = PairRequest(encode, encode, options, self._least_depth)
            pair = _conformed(request, distorted, distorted, threads)
            steps = [s.replace("reference", "distorted") for s in pair.conversions]
            return attrs.evolve(pair, distorted=pair.reference, conversions=[*dict.fromkeys(steps)])
        reference = self.reference(distorted.info.rate)
        distorted.info = attrs.evolve(
            distorted.info, rate=distorted.info.rate or reference.info.rate
        )
        request = PairRequest(self._source, encode, options, self._least_depth)
        pair = _conformed(request, reference, distorted, self._threads)
        side = self._sides.setdefault((reference, pair.reference.conversion), pair.reference)
        return attrs.evolve(pair, reference=side)

    def _open(self, source: Source, side: str, threads: int, film_grain: bool = True) -> Video:
        lenient = bool(self._options.allow_errors)
        video = source.open(threads=threads, allow_errors=lenient, film_grain=film_grain)
        self.enter_context(closing(video))
        video.info = with_overrides(video.info, self._options, side)
        return video


def _conformed(request: PairRequest, reference: Video, distorted: Video, threads: int) -> Pair:
    options, infos = request.conform, (reference.info, distorted.info)
    notices = _hdr_mismatch(*infos, allowed=bool(options.allow_hdr_mismatch))
    framing = choose_framing(reference, distorted, options)
    target = Geometry(
        *framing.size,
        max(info.geometry.chroma for info in infos),
        max(request.least_depth, *(info.geometry.depth for info in infos)),
    )
    views = {"reference": framing.reference, "distorted": framing.distorted}
    colours, sides, conversions = colours_of(*infos), [], []
    for (name, view), own in zip(views.items(), colours, strict=True):
        conversion = Conversion.of(view.video.info, target, colours[0], own)
        conversion = attrs.evolve(conversion, orientation=view.orientation, crop=view.crop)
        side = Conformed(view.video, conversion, threads)
        sides.append(side)
        steps = _steps_in_words(view, target, colour_steps(side, own, colours[0]))
        conversions += [f"{name}: {step}" for step in steps]
    sides[1], siting = match_siting(*sides)
    conversions += siting
    sides, field_conversions, field_notices = match_fields(sides[0], sides[1], options)
    if distorted.info.film_grain and options.film_grain:
        message = "The encode adds synthetic film grain, which counts as damage."
        notices.append(Notice("film_grain", f"{message} film_grain: false scores it without."))
    elif distorted.info.film_grain:
        conversions.append("distorted: decoded without its synthetic film grain")
    if framing.stretched:
        message = (
            f"The reference is {framing.reference} and the distorted video {framing.distorted}. "
            "A pixel shape is not stated and the pictures match when stretched, so they were; "
            "pass `crop` if that is wrong."
        )
        notices.append(Notice("stretched", message))
    return Pair(
        request=request,
        reference=sides[0],
        distorted=sides[1],
        framing=framing,
        conversions=field_conversions + conversions,
        notices=notices + field_notices,
    )


def _steps_in_words(view: View, target: Geometry, of_colour: Iterator[str]) -> Iterator[str]:
    info = view.video.info
    if info.container_crop:
        yield f"cropped to {info.geometry.size} by its container, as it is displayed"
    if view.orientation:
        yield _TURNS.get(view.orientation, "mirrored") + ", as it is displayed"
    if view.crop:
        yield f"cropped to {view.crop} (W:H:X:Y)"
    if view.size != (target.width, target.height):
        yield f"scaled from {view.size[0]}x{view.size[1]} to {target.size}, bicubic"
    yield from of_colour
    if info.geometry.depth != target.depth:
        yield f"promoted from {info.geometry.depth}-bit to {target.depth}-bit"
    if info.geometry.chroma != target.chroma:
        yield f"chroma promoted from {':'.join(info.geometry.chroma)} to {':'.join(target.chroma)}"


def _hdr_mismatch(reference: VideoInfo, distorted: VideoInfo, *, allowed: bool) -> list[Notice]:
    transfers = [e.dynamic_range.upper() for e in (reference, distorted) if e.dynamic_range]
    if len(set(transfers)) < 2:
        return []
    message = f"The reference is {transfers[0]} and the distorted video is {transfers[1]}"
    if not allowed:
        cure = "If a tag is merely wrong or missing, pass allow_hdr_mismatch: true."
        raise ToolError(
            "hdr_mismatch",
            f"{message}, so equal sample values mean different light",
            "Tone-map the reference as the encode was, or mend a wrong tag.",
            {"allow_hdr_mismatch": cure},
        )
    return [Notice("hdr_uncalibrated", f"{message}; their samples were compared as stored.")]
