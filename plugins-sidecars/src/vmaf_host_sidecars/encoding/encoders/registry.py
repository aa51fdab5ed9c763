"""Finding an encoder, and a build of FFmpeg in which it works."""

import tempfile
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av

from vmaf_host import Context, ToolError, nearest
from vmaf_host_media import collect_from_hook
from vmaf_host_media.api import Geometry, open_container, sample_frames
from vmaf_host_sidecars.encoding.arguments import DEFAULT_PRESET, Tuning
from vmaf_host_sidecars.encoding.encoders.facts import Encoder
from vmaf_host_sidecars.encoding.encoders.own import own_encoders
from vmaf_host_sidecars.encoding.encoders.runner import EncodeJob, EncoderRefused, Runner, runners
from vmaf_host_sidecars.encoding.encoders.settings import EncoderSettings, checked_settings
from vmaf_host_sidecars.settings import FFMPEG_VARIABLE

_TRIAL_SIZE = 256, 192
"""The trial frame is this large because hardware refuses smaller frames."""
_codecs: dict[tuple[str, str], str] = {}
"""This holds the codec that each encoder's trial frame was encoded as, in each build."""


class EncoderUnavailable(ToolError):
    """No build of FFmpeg here can run an encoder, for the `reason` that is given."""

    def __init__(self, name: str, reason: str, hint: str) -> None:
        super().__init__("encoder_unavailable", f"{name} cannot be used here: {reason}", hint)
        self.reason = reason


def all_encoders(context: Context) -> dict[str, Encoder]:
    """Return every encoder by name. Another pack's encoder replaces ours of the same name."""
    found = collect_from_hook("sidecars__encoders", own_encoders, context, "quality_range")
    own = own_encoders()
    return {each.name: each for each in sorted(found, key=lambda each: each not in own)}


def settings_for(
    name: str, arguments: Tuning, context: Context, preset: str | None = None
) -> EncoderSettings:
    encoder = encoder_named(name, context)
    runner = runner_of(encoder)
    return checked_settings(encoder, runner, arguments, preset or arguments.preset, context.cores)


def encoder_named(name: str, context: Context) -> Encoder:
    known = all_encoders(context)
    aliases = {alias: each for each in known.values() for alias in each.aliases}
    if found := (aliases | known).get(name.strip().lower()):
        return found
    raise ToolError(
        "invalid_arguments",
        f"There is no encoder {name[:40]!r}{nearest(name, known)}",
        f"These work here: {', '.join(_working(known.values()))}.",
    )


def runner_of(encoder: Encoder) -> Runner:
    """Return the first build of FFmpeg in which an encoder encodes a trial frame."""
    reasons, builds = [], runners()
    for runner in builds:
        where = runner.program or "PyAV's FFmpeg"
        if runner.formats(encoder.name) is None:
            reasons.append(f"{where} is built without it")
            continue
        try:
            codec_of(encoder, runner)
        except EncoderRefused as reason:
            reasons.append(f"in {where} a trial frame fails: {reason}")
        else:
            return runner
    is_absent = all(each.formats(encoder.name) is None for each in builds)
    raise EncoderUnavailable(
        encoder.name,
        "; ".join(reasons),
        f"Set {FFMPEG_VARIABLE} to an ffmpeg that has it, or choose another encoder."
        if is_absent
        else "Check its hardware and driver, or choose another encoder.",
    )


def codec_of(encoder: Encoder, runner: Runner) -> str:
    key = encoder.name, runner.identity
    if key not in _codecs:
        _codecs[key] = _trial(encoder, runner)
    return _codecs[key]


def _trial(encoder: Encoder, runner: Runner) -> str:
    preset = next(iter(encoder.presets), DEFAULT_PRESET)
    settings = EncoderSettings(encoder=encoder, runner=runner, preset=preset)
    if not (formats := settings.formats()):
        raise EncoderRefused(f"it takes none of {', '.join(encoder.formats)}")
    planar, layout = next(iter(formats.items()))
    geometry = Geometry(*_TRIAL_SIZE, planar[3:6], int(planar[7:9] or 8))
    picture = next(sample_frames(*_TRIAL_SIZE, 1)).reformat(format=planar)
    picture.pts, picture.time_base = 0, Fraction(1, 25)
    job = EncodeJob(
        encoder=encoder.name,
        options=settings.options(round(encoder.usual_quality), geometry),
        geometry=geometry,
        pix_fmt=layout,
        rate=Fraction(25),
        time_base=picture.time_base,
    )
    with tempfile.TemporaryDirectory() as folder:
        try:
            runner.encode(job, [picture], path := Path(folder, "trial.mp4"))
            with open_container([path]) as container:
                next(container.decode(video=0))
                return container.streams.video[0].codec_context.codec.canonical_name
        except (av.FFmpegError, ValueError, ToolError, StopIteration, IndexError) as error:
            raise EncoderRefused(str(error) or "it gave no picture") from None


def _working(encoders: Iterable[Encoder]) -> list[str]:
    names = []
    for encoder in encoders:
        with suppress(ToolError):
            runner_of(encoder)
            names.append(encoder.name)
    return names
