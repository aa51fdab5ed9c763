"""Every warning of a result, and those that concern how its videos were read."""

from collections.abc import Iterator, Sequence

from vmaf_host_media import plural
from vmaf_host_media.api import Conformed, RawVideo, StreamedVideo
from vmaf_host_scoring.diagnose.banding import banding_notices
from vmaf_host_scoring.diagnose.pairing import pairing_notices
from vmaf_host_scoring.diagnose.pictures import content_notices, picture_notices
from vmaf_host_scoring.diagnose.presentation import presentation_notices
from vmaf_host_scoring.diagnose.stalls import stall_notices
from vmaf_host_scoring.metrics.protocol import MetricSpec
from vmaf_host_scoring.notices import Notice
from vmaf_host_scoring.run.comparison import Result


def notices_of(result: Result, of_reading: Sequence[Notice]) -> Iterator[Notice]:
    """Yield a result's warnings. `of_reading` has those from the test of its reading."""
    comparison = result.comparison
    pair, transfer = comparison.pair, comparison.format.transfer
    if pair.has_reference:
        is_moved = any(each.code == "misregistered" for each in of_reading)
        content = [n for n in content_notices(result) if not (is_moved and n.code == "overlay")]
        yield from content
        yield from pairing_notices(result)
        yield from stall_notices(result)
        # What our own misreading did to the pictures is not the encode's fault.
        is_misread = any(each.code == "misread" for each in of_reading)
        is_same = all(each.code == "overlay" for each in content) and not is_misread
        yield from picture_notices(result, result.is_aligned and is_same)
        is_unrelated = any(each.code == "content_mismatch" for each in content)
        if not is_unrelated:
            yield from banding_notices(result)
        yield from (each for each in of_reading if not is_unrelated or each.code == "inferred")
        if not (comparison.plan.request.by_tags or comparison.plan.request.one_size):
            yield from presentation_notices(pair)
    if reason := comparison.not_sampled:
        yield Notice("not_sampled", f"Every frame was scored, because {reason}.")
    is_said = any(each.code == "hdr_uncalibrated" for each in pair.notices)
    if transfer in ("pq", "hlg") and not is_said:
        yield from _hdr_notice(transfer, [each.spec for each in comparison.metrics])
    yield from pair.notices
    yield from _sound_notice(pair.reference.video.info.sound, pair.distorted.video.info.sound)
    yield from _source_notices(pair.sides, comparison.plan.request.metrics.subsample)
    for metric in comparison.metrics:
        yield from metric.provenance().warnings


def _hdr_notice(transfer: str, specs: Sequence[MetricSpec]) -> Iterator[Notice]:
    unsuited = [each for each in specs if not each.suits_hdr and each.columns]
    if unsuited:
        names = ["VMAF" if each.is_vmaf else each.name for each in unsuited]
        advice = ": go by that" if any(each.rates_hdr for each in specs) else ""
        if any(each.is_vmaf for each in unsuited):
            advice += (
                ". So is Netflix's HDR VMAF: copy model/hdr_vmaf_v1.1.8 from "
                "https://github.com/Netflix/vmaf into the home's models folder, and give "
                "model: auto"
            )
        yield Notice(
            "hdr_uncalibrated",
            f"The video is HDR ({transfer.upper()}), and {' and '.join(names)} "
            f"{'are' if names[1:] else 'is'} made for SDR, so use that only to rank encodes of one "
            f"source. The metric cvvdp is calibrated for HDR{advice}.",
        )


def _sound_notice(had: Sequence[int] | None, has: Sequence[int] | None) -> Iterator[Notice]:
    """Warn of lost audio tracks, given the channels of each track of both videos.

    Two mono tracks may well have become one of stereo.
    """
    if had and has is not None and len(has) < len(had) and sum(has) < sum(had):
        left = f"only {len(has)}" if has else "none"
        message = f"The reference has {plural(len(had), 'audio track')}, and the encode {left}."
        yield Notice("audio_missing", message)


def _source_notices(sides: dict[str, Conformed], subsample: int) -> Iterator[Notice]:
    if subsample > 1:
        yield Notice(
            "subsample_bias",
            f"Only one frame in {subsample} was scored. A fixed step can beat with the "
            "encoder's frame pattern and move the mean by several points; `tolerance` does not.",
        )
    checked = set()
    for name, side in sides.items():
        video = side.video
        if video.faults:
            yield Notice(
                "decode_errors",
                f"The {name} video decoded with errors: {'; '.join(video.faults[:3])}.",
            )
        if chosen := video.info.rendition:
            yield Notice(
                "several_videos",
                f"The {name} manifest has {video.info.video_streams} renditions; the best was "
                f"scored, which is {chosen}. probe_media names the others.",
            )
        elif video.info.video_streams > 1:
            yield Notice(
                "several_videos",
                f"The {name} file has {video.info.video_streams} video streams; the first was "
                "scored. To score another, copy it to a file of its own.",
            )
        if side.changes_midway:
            yield Notice(
                "format_changes",
                f"The {name} video changes size or format midway; every frame was brought to "
                f"{side.conversion.target}, bicubic.",
            )
        depth = video.info.geometry.depth
        if isinstance(video, StreamedVideo) and depth > 8 and not video.peak >> depth - 2:
            message = f"No sample of the {name} video is over {video.peak}, at {depth} bits."
            yield Notice("geometry_suspect", f"{message} Check bitdepth.")
        if isinstance(video, RawVideo) and video.stated not in checked:
            checked.add(video.stated)
            if doubt := video.doubt():
                yield Notice(
                    "geometry_suspect", f"Read as {video.stated}, the {name} video {doubt}"
                )
