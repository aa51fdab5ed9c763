"""The facts that a search must know of an encoder."""

from collections.abc import Callable, Mapping, Sequence

import attrs

PRESET_NAMES = (
    "ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow",
    "placebo",
)  # fmt: skip
_LEVELS_OVER_THE_RANGE = 5


@attrs.frozen(kw_only=True)
class Encoder:
    """One of FFmpeg's encoders. An option written `x264-params:ref` is a key of `x264-params`."""

    name: str
    """The name is FFmpeg's, and `aliases` are others that a caller may use."""
    quality_option: str | tuple[str, ...] = "crf"
    """The search varies this option of the encoder, or several that all get one value."""
    quality_range: tuple[float, float]
    """The search stays between these values, and moves by `quality_step`."""
    quality_step: float = 1
    quality_factor: int = 1
    """The searched quality is multiplied by this factor before the encoder gets it."""
    higher_is_better: bool = False
    """The encoder gives more quality at a higher value of its quality option."""
    usual_quality: float = attrs.Factory(lambda self: sum(self.quality_range) / 2, takes_self=True)
    """At this value of the quality option, VMAF is about 93 on usual video."""
    slope: float = attrs.Factory(
        lambda self: _LEVELS_OVER_THE_RANGE / abs(self.quality_range[1] - self.quality_range[0]),
        takes_self=True,
    )
    """The log of the distance from a perfect score changes this much for each unit of quality."""
    preset_option: str = "preset"
    presets: Mapping[str, str] = attrs.Factory(dict)
    """This maps each name that a caller may give to the option's value. One name is `medium`."""
    really_runs: Callable[[str, int], str] = lambda preset, pixels: preset
    """This gives the preset that really runs in place of another, for a frame of so many pixels."""
    formats: Sequence[str] = ("yuv420p",)
    """The encoder takes these pixel formats."""
    most_usual_depth: int = 10
    """A deeper source is encoded at this depth unless the caller says, as few players take more."""
    profiles: Mapping[str, Sequence[str]] = attrs.Factory(dict)
    """Each profile allows these pixel formats."""
    options: Mapping[str, str] = attrs.Factory(dict)
    """These options are always given.

    `{threads}`, `{maxrate}` and `{ceiling}` are filled in. If the caller gave no maximum rate, the
    second is 0, and the third is a rate that ordinary video does not reach.
    """
    keyint_option: str = "g"
    """This option takes the caller's `keyint`."""
    fixed_gop: Mapping[str, str] = attrs.Factory(dict)
    """These options give closed groups of exactly `{keyint}` frames."""
    joinable: Mapping[str, str] = attrs.Factory(dict)
    """These options give headers that do not depend on the quality."""
    in_pieces: bool = False
    """A file may be made of pieces, as all `joinable` encodes have the same headers."""
    usual_keyint: int = 250
    """Within a shot, the encoder puts a keyframe after this many frames unless it is told."""
    interlaced: Mapping[str, str] = attrs.Factory(dict)
    """These options encode a frame as two fields. An encoder without them cannot."""
    second_try: Mapping[str, str] = attrs.Factory(dict)
    """These options are for repeating an encode that lost frames.

    They must not change the pictures.
    """
    takes_maxrate: bool = True
    """This and `takes_bufsize` say whether those work with constant quality."""
    takes_bufsize: bool = True
    params_option: str | None = None
    """This option holds the caller's `encoder_params`, if the encoder has such an option."""
    allowed_params: Sequence[str] = ()
    """A caller may set these parameters. None of them may name a file."""
    sharpening: Sequence[str] = ()
    """These parameters, such as `tune=5`, sharpen for VMAF, so a search goes by VMAF NEG."""
    aliases: Sequence[str] = ()

    def __attrs_post_init__(self) -> None:
        if not self.quality_range[0] < self.quality_range[1] or self.quality_step <= 0:
            raise ValueError(f"{self.name} needs a rising quality_range and a positive step")

    def as_crf(self, quality: float) -> float:
        """Return a quality on a scale where higher means fewer bits. This is its own inverse."""
        return round(sum(self.quality_range) - quality, 2) if self.higher_is_better else quality
