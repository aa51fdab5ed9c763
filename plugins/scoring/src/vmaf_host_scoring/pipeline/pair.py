"""Opening two videos and bringing them to one format."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import attrs

from vmaf_host import ToolError
from vmaf_host_scoring.arguments import ConformOptions
from vmaf_host_scoring.media.conformed import Conformed, Conversion
from vmaf_host_scoring.media.geometry import Geometry
from vmaf_host_scoring.media.source import Source
from vmaf_host_scoring.media.video import VideoInfo
from vmaf_host_scoring.notices import Notice
from vmaf_host_scoring.pipeline.fields import match_fields
from vmaf_host_scoring.pipeline.framing import Framing, View, choose_framing

_RANGES = {True: "full", False: "limited"}
_TURNS = {
    ("transpose=clock",): "turned 90 degrees clockwise",
    ("transpose=cclock",): "turned 90 degrees anticlockwise",
    ("hflip", "vflip"): "turned 180 degrees",
}


@attrs.frozen
class PairRequest:
    """All that it takes to see the same pictures again; reports store it."""

    reference: Source
    distorted: Source
    conform: ConformOptions = attrs.field(factory=ConformOptions)
    least_depth: int = 8


@attrs.frozen(kw_only=True)
class Pair:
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
    def sides(self) -> dict[str, Conformed]:
        return {"reference": self.reference, "distorted": self.distorted}


@contextmanager
def open_pair(request: PairRequest, threads: int) -> Iterator[Pair]:
    options = request.conform
    lenient = bool(options.allow_errors)
    with (
        closing(request.reference.open(threads=threads, allow_errors=lenient)) as reference,
        closing(
            request.distorted.open(
                threads=threads, allow_errors=lenient, film_grain=options.film_grain
            )
        ) as distorted,
    ):
        for video in (reference, distorted):
            video.info = attrs.evolve(
                video.info, rate=video.info.rate or reference.info.rate or distorted.info.rate
            )
        infos = reference.info, distorted.info
        notices = _hdr_notices(*infos, allowed=bool(options.allow_hdr_mismatch))
        framing = choose_framing(reference, distorted, options)
        target = Geometry(
            *framing.size,
            max(info.geometry.chroma for info in infos),
            max(request.least_depth, *(info.geometry.depth for info in infos)),
        )
        views = {"reference": framing.reference, "distorted": framing.distorted}
        sides = [
            Conformed(view.video, _conversion(view, target, *infos), threads)
            for view in views.values()
        ]
        conversions = [
            f"{name}: {step}"
            for (name, view), side in zip(views.items(), sides, strict=True)
            for step in _steps_in_words(view, side.conversion)
        ]
        sides, field_conversions, field_notices = match_fields(
            sides[0], sides[1], options.deinterlace
        )
        if distorted.info.film_grain and options.film_grain:
            notices.append(
                Notice(
                    "film_grain",
                    "The encode adds synthetic film grain, which VMAF counts as damage. "
                    "film_grain: false scores it without.",
                )
            )
        elif distorted.info.film_grain:
            conversions.append("distorted: decoded without its synthetic film grain")
        if framing.stretched:
            notices.append(
                Notice(
                    "stretched",
                    f"The reference is {framing.reference} and the distorted video "
                    f"{framing.distorted}. A pixel shape is not stated and the pictures match when "
                    "stretched, so they were; pass crop if that is wrong.",
                )
            )
        yield Pair(
            request=request,
            reference=sides[0],
            distorted=sides[1],
            framing=framing,
            conversions=field_conversions + conversions,
            notices=notices + field_notices,
        )


def _conversion(
    view: View, target: Geometry, reference: VideoInfo, distorted: VideoInfo
) -> Conversion:
    info = view.video.info
    lead = distorted if reference.rgb else reference
    # An untagged encode of RGB has FFmpeg's default matrix.
    matrix = (lead.matrix or "bt601") if info.rgb else lead.matrix if info.matrix else None
    return Conversion(
        target=target,
        orientation=view.orientation,
        crop=view.crop,
        full_range=None if info.is_raw else lead.full_range,
        matrix=None if matrix == info.matrix else matrix,
    )


def _steps_in_words(view: View, conversion: Conversion) -> Iterator[str]:
    info, target = view.video.info, conversion.target
    if view.orientation:
        yield _TURNS.get(view.orientation, "mirrored") + ", as it is displayed"
    if view.crop:
        yield f"cropped to {view.crop} (W:H:X:Y)"
    if view.size != (target.width, target.height):
        yield f"scaled from {view.size[0]}x{view.size[1]} to {target.size}, bicubic"
    if info.rgb:
        yield f"converted from RGB ({info.pix_fmt}) to YUV with the {conversion.matrix} matrix"
    elif conversion.matrix:
        yield f"converted from the {info.matrix} matrix to {conversion.matrix}"
    if not info.rgb and conversion.full_range not in (None, info.full_range):
        wanted = bool(conversion.full_range)
        yield f"converted from {_RANGES[not wanted]} range to {_RANGES[wanted]}"
    if info.geometry.depth != target.depth:
        yield f"promoted from {info.geometry.depth}-bit to {target.depth}-bit"
    if info.geometry.chroma != target.chroma:
        yield f"chroma promoted from {':'.join(info.geometry.chroma)} to {':'.join(target.chroma)}"


def _hdr_notices(reference: VideoInfo, distorted: VideoInfo, *, allowed: bool) -> list[Notice]:
    transfers = [info.transfer.upper() for info in (reference, distorted) if info.transfer]
    if set(transfers) <= {"SDR"}:
        return []
    if len(set(transfers)) == 1:
        message = f"The video is HDR ({transfers[0]}), and VMAF's models are trained on SDR."
        return [Notice("hdr_uncalibrated", f"{message} Use it only to rank encodes of one source.")]
    message = f"The reference is {transfers[0]} and the distorted video is {transfers[1]}"
    if not allowed:
        raise ToolError(
            "hdr_mismatch",
            f"{message}, so equal sample values mean different light",
            "Tone-map the reference as the encode was. If a tag is merely wrong or missing, pass "
            "allow_hdr_mismatch: true.",
        )
    return [Notice("hdr_uncalibrated", f"{message}; their samples were compared as stored.")]
