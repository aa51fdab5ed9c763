"""One encoder's checked settings, said alike to PyAV and to ffmpeg."""

import re
from collections.abc import Mapping

import attrs

from vmaf_host import ToolError, nearest
from vmaf_host_media.api import Geometry
from vmaf_host_sidecars.encoding.arguments import DEFAULT_PRESET, Tuning
from vmaf_host_sidecars.encoding.encoders.facts import Encoder
from vmaf_host_sidecars.encoding.encoders.runner import Runner, layout_for
from vmaf_host_sidecars.encoding.lists import parse_bits
from vmaf_host_sidecars.numbers import decimal

_MOST_THREADS = 16
_AMPLE_BITS_A_PIXEL, _HIGHEST_LEVELS_RATE = 25, 200_000_000
"""A rate that holds no encode back has so many bits a second for each pixel, within the levels."""


@attrs.frozen(kw_only=True)
class EncoderSettings:
    """All the settings of an encode but the quality and the frames."""

    encoder: Encoder
    runner: Runner
    preset: str
    """The preset has the caller's name for it, which need not be the encoder's."""
    profile: str | None = None
    maxrate: int | None = None
    bufsize: int | None = None
    keyint: int | None = None
    params: Mapping[str, str] = attrs.Factory(dict)
    step: float = 1
    threads: int = 1
    fixed_gop: bool = False
    """If this is true, keyframes come only every `keyint` frames, so all renditions' coincide."""
    joinable: bool = False
    """If this is true, headers do not depend on the CRF, so separate encodes can be joined."""
    is_interlaced: bool = False

    @property
    def version(self) -> str:
        return f"{self.encoder.name} in FFmpeg {self.runner.version}"

    def formats(self) -> dict[str, str]:
        """Map each planar format that the encoder can encode to the layout that it takes it in."""
        encoder = self.encoder
        planar = encoder.profiles[self.profile] if self.profile else encoder.formats
        taken = self.runner.formats(encoder.name) or planar
        return {each: layout for each in planar if (layout := layout_for(each, taken))}

    def real_preset(self, geometry: Geometry) -> str | None:
        if not self.encoder.presets:
            return None
        pixels = geometry.width * geometry.height
        return self.encoder.really_runs(self.encoder.presets[self.preset], pixels)

    def preset_note(self, geometry: Geometry) -> str | None:
        real = self.real_preset(geometry)
        if real is None or real == self.encoder.presets[self.preset]:
            return None
        return (
            f"{self.encoder.name} runs preset {self.preset} as {real}, its fastest for this video."
        )

    def options(self, quality: float, geometry: Geometry, *, again: bool = False) -> dict[str, str]:
        encoder, names = self.encoder, self.encoder.quality_option
        prefix = f"{encoder.params_option}:" if encoder.params_option else ""
        own = {
            **encoder.options,
            **(encoder.fixed_gop if self.fixed_gop else {}),
            **(encoder.joinable if self.joinable else {}),
            **(encoder.interlaced if self.is_interlaced else {}),
            **(encoder.second_try if again else {}),
        }
        blanks = {"threads": self.threads, "maxrate": self.maxrate or 0, "keyint": self.keyint}
        ample = min(_AMPLE_BITS_A_PIXEL * geometry.width * geometry.height, _HIGHEST_LEVELS_RATE)
        blanks["ceiling"] = self.maxrate or ample
        value_of_quality = decimal(quality * encoder.quality_factor)
        given = {
            encoder.preset_option: self.real_preset(geometry),
            **dict.fromkeys([names] if isinstance(names, str) else names, value_of_quality),
            "profile": self.profile,
            "maxrate": self.maxrate,
            "bufsize": self.bufsize,
            encoder.keyint_option: self.keyint,
            **{key: value.format(**blanks) for key, value in own.items()},
            **{prefix + key: value for key, value in self.params.items()},
        }
        options: dict[str, str] = {}
        for name, value in given.items():
            option, _, key = name.partition(":")
            if key and value is not None:
                options[option] = f"{options.get(option, '')}:{key}={value}".lstrip(":")
            elif value is not None:
                options[option] = str(value)
        return options

    def echo(self, geometry: Geometry) -> dict[str, object]:
        return {
            "preset": self.real_preset(geometry),
            "profile": self.profile,
            "maxrate": self.maxrate,
            "bufsize": self.bufsize,
            "keyint": self.keyint,
            "encoder_params": dict(self.params),
            "pix_fmt": geometry.pix_fmt,
        }


def checked_settings(
    encoder: Encoder, runner: Runner, arguments: Tuning, preset: str, threads: int
) -> EncoderSettings:
    name, allowed = encoder.name, encoder.allowed_params
    for key, value in arguments.encoder_params.items():
        if key not in allowed:
            raise _invalid(
                f"{name} may not be given {key[:40]!r}{nearest(key, allowed)}",
                f"Allowed: {', '.join(allowed) or 'nothing'}.",
            )
        if not re.fullmatch(r"[\w.,-]{1,40}", value, re.ASCII):
            raise _invalid(
                f"{key} cannot be {value[:40]!r}", "Use letters, digits, and . , - alone."
            )
    maxrate = parse_bits(arguments.maxrate, "maxrate")
    bufsize = parse_bits(arguments.bufsize, "bufsize")
    if bufsize and not maxrate:
        raise _invalid("`bufsize` does nothing without `maxrate`", "Give both, or `maxrate` alone.")
    if maxrate and not encoder.takes_maxrate:
        raise _invalid(
            f"{name} cannot hold to maxrate at a constant quality",
            "Leave it out, or choose another encoder.",
        )
    if bufsize and not encoder.takes_bufsize:
        raise _invalid(f"{name} ignores bufsize at a constant quality", "Give `maxrate` alone.")
    if preset not in (encoder.presets or [DEFAULT_PRESET]):
        raise _lacks(name, "preset", preset, encoder.presets)
    profile = arguments.profile and arguments.profile.lower()
    if profile and profile not in encoder.profiles:
        raise _lacks(name, "profile", profile, encoder.profiles)
    return EncoderSettings(
        encoder=encoder,
        runner=runner,
        preset=preset,
        profile=profile or None,
        maxrate=maxrate,
        bufsize=bufsize or (2 * maxrate if maxrate and encoder.takes_bufsize else None),
        keyint=arguments.keyint,
        params=arguments.encoder_params,
        step=encoder.quality_step if arguments.fractional_crf else max(1, encoder.quality_step),
        threads=min(threads, _MOST_THREADS),
    )


def _lacks(encoder: str, what: str, name: str, known: Mapping[str, object]) -> ToolError:
    hint = f"Use {', '.join(known)}." if known else "It has none to choose from, so leave it out."
    return _invalid(f"{encoder} has no {what} {name[:40]!r}", hint)


def _invalid(message: str, hint: str) -> ToolError:
    return ToolError("invalid_arguments", message, hint)
