"""What a plan may hold. The names and defaults are videopython's."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictFloat,
    StrictInt,
    model_validator,
)

MAX_SIDE, MAX_SECONDS = 8192, 86_400


def _odd(number: int) -> int:
    if number % 2 == 0:
        raise ValueError("must be odd")
    return number


Share = Annotated[float, Field(ge=0, le=1)]
Byte = Annotated[int, Field(ge=0, le=255)]
Colour = tuple[Byte, Byte, Byte]
Seed = Annotated[int, Field(ge=0)]
Frames = Annotated[int, Field(ge=0, le=10**6)]
ZoomFactor = Annotated[float, Field(gt=1, le=100)]
Side = Annotated[int, Field(ge=2, le=MAX_SIDE)]
Seconds = Annotated[float, Field(gt=0, le=MAX_SECONDS)]
Moment = Annotated[float, Field(ge=-1e9, le=1e9)]
Speed = Annotated[float, Field(ge=0.01, le=100)]
Kernel = Annotated[int, Field(ge=1, le=255), AfterValidator(_odd)]
Extent = Annotated[
    Annotated[StrictInt, Field(ge=0, le=10**6)] | Annotated[StrictFloat, Field(ge=0, le=10**6)],
    Field(description="Pixels as an integer, or a share as a decimal up to 1.0"),
]
Anchor = Literal[
    "center", "top_left", "top_center", "top_right", "bottom_left", "bottom_center", "bottom_right"
]


def _untitled(schema: dict[str, Any]) -> None:
    for each in (schema, *schema["properties"].values()):
        each.pop("title", None)


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, json_schema_extra=_untitled)


class Resize(_Part):
    """With one side given, the other keeps the shape."""

    op: Literal["resize"]
    width: Side | None = None
    height: Side | None = None
    round_to_even: bool = True

    @model_validator(mode="after")
    def _has_a_side(self) -> Self:
        if not (self.width or self.height):
            raise ValueError("give width, height or both")
        return self


class ResampleFps(_Part):
    """Drops or repeats frames."""

    op: Literal["resample_fps"]
    fps: float = Field(ge=0.1, le=240)


class Crop(_Part):
    """x and y go with mode custom."""

    op: Literal["crop"]
    width: Extent
    height: Extent
    x: Extent = 0
    y: Extent = 0
    mode: Literal["center", "custom"] = "center"

    @model_validator(mode="after")
    def _has_a_use_for_its_corner(self) -> Self:
        if self.mode == "center" and (self.x or self.y):
            raise ValueError('x and y need mode: "custom"')
        return self


class SpeedChange(_Part):
    """2 is twice as fast. end_speed ramps to it; interpolate blends frames in slow motion."""

    op: Literal["speed_change"]
    speed: Speed
    end_speed: Speed | None = None
    interpolate: bool = True
    adjust_audio: bool = True


class FreezeFrame(_Part):
    """Holds a frame, in silence. replace keeps the length; the others add to it."""

    op: Literal["freeze_frame"]
    timestamp: Moment
    duration: Seconds = 2
    position: Literal["after", "before", "replace"] = "after"


class SilenceRemoval(_Part):
    """Cuts out each stretch that long without speech, but for padding beside the words."""

    op: Literal["silence_removal"]
    min_silence_duration: Seconds = 1
    padding: float = Field(0.15, ge=0, le=MAX_SECONDS)


class Region(_Part):
    """Shares of the frame; x and y are the top left corner."""

    x: Share
    y: Share
    width: float = Field(ge=0.001, le=1)
    height: float = Field(ge=0.001, le=1)

    @model_validator(mode="after")
    def _is_in_the_frame(self) -> Self:
        if max(self.x + self.width, self.y + self.height) > 1 + 1e-6:
            raise ValueError("x + width and y + height can be 1 at most")
        return self


class Window(_Part):
    """Seconds from the start of the segment, as the operations before have left it."""

    start: Moment | None = None
    stop: Moment | None = None


class Effect(_Part):
    window: Window | None = None


class Fade(Effect):
    """From or to black and silence."""

    op: Literal["fade"]
    mode: Literal["in", "out", "in_out"]
    duration: Seconds = 1
    curve: Literal["sqrt", "linear", "exponential"] = "sqrt"


class VolumeAdjust(Effect):
    """Multiplies the sound."""

    op: Literal["volume_adjust"]
    volume: float = Field(1, ge=0, le=100)
    ramp_duration: float = Field(0, ge=0, le=MAX_SECONDS)


class ColorAdjust(Effect):
    """Grades the picture."""

    op: Literal["color_adjust"]
    brightness: float = Field(0, ge=-1, le=1)
    contrast: float = Field(1, ge=0.5, le=2)
    saturation: float = Field(1, ge=0, le=2)
    temperature: float = Field(0, ge=-1, le=1, description="Above 0 is warmer")


class Blur(Effect):
    """Blurs, by an amount that is constant, rises or falls."""

    op: Literal["blur_effect"]
    mode: Literal["constant", "ascending", "descending"]
    iterations: int = Field(ge=1, le=500, description="5 is slight, 50 heavy")
    kernel_size: tuple[Kernel, Kernel] = (5, 5)


class Sharpen(Effect):
    """Sharpens the picture."""

    op: Literal["sharpen"]
    amount: float = Field(1, ge=0, le=3)
    kernel_size: Kernel = Field(5, ge=3)


class Zoom(Effect):
    """Zooms steadily on the centre: in from the whole frame, or out to it."""

    op: Literal["zoom_effect"]
    zoom_factor: ZoomFactor
    mode: Literal["in", "out"]


class KenBurns(Effect):
    """Pans and zooms from one region to the other. Each is widened to the frame's shape."""

    op: Literal["ken_burns"]
    start_region: Region
    end_region: Region
    easing: Literal["linear", "ease_in", "ease_out", "ease_in_out"] = "linear"


class PunchIn(Effect):
    """Zooms in quickly and holds; release_frames zooms out again at the end."""

    op: Literal["punch_in"]
    zoom_factor: ZoomFactor
    attack_frames: Frames = 3
    release_frames: Frames = 0


class Shake(Effect):
    """Moves each frame by up to intensity_px. frequency_hz is for rhythmic, seed for the others."""

    op: Literal["shake"]
    intensity_px: float = Field(gt=0, le=MAX_SIDE)
    mode: Literal["random", "rhythmic", "decay"] = "random"
    frequency_hz: float = Field(8, gt=0, le=1000)
    seed: Seed = 0


class MirrorFlip(Effect):
    """Flips the picture, or reflects the named half onto the other."""

    op: Literal["mirror_flip"]
    mode: Literal[
        "horizontal", "vertical", "mirror_left", "mirror_right", "mirror_top", "mirror_bottom"
    ]


class Kaleidoscope(Effect):
    """Mirrors one wedge around the centre."""

    op: Literal["kaleidoscope"]
    segments: int = Field(6, ge=2, le=24)
    angle_offset: float = Field(0, ge=-1000, le=1000, description="Radians")


class Vignette(Effect):
    """Darkens the edges. A larger radius leaves more of the middle as it is."""

    op: Literal["vignette"]
    strength: Share = 0.5
    radius: float = Field(1, ge=0.5, le=2)


class Pixelate(Effect):
    """Averages blocks, in the region or everywhere."""

    op: Literal["pixelate"]
    block_size: int = Field(ge=2, le=1024)
    region: Region | None = None


class Flash(Effect):
    """At the window's start, rises to the colour and falls back."""

    op: Literal["flash"]
    color: Colour = (255, 255, 255)
    peak_alpha: float = Field(1, gt=0, le=1)
    attack_frames: Frames = 2
    decay_frames: Frames = 4


class ChromaticAberration(Effect):
    """Moves red right, down or outwards, and blue the other way."""

    op: Literal["chromatic_aberration"]
    shift_px: int = Field(ge=1, le=255)
    mode: Literal["horizontal", "vertical", "radial"] = "horizontal"


class Glitch(Effect):
    """Shifts horizontal slices at random, and parts red from blue."""

    op: Literal["glitch"]
    intensity: float = Field(0.5, gt=0, le=1)
    slice_count: int = Field(12, ge=1, le=1000)
    channel_shift_px: int = Field(4, ge=0, le=255)
    seed: Seed = 0


class FilmGrain(Effect):
    """Adds noise, whose standard deviation is intensity of white."""

    op: Literal["film_grain"]
    intensity: float = Field(0.1, gt=0, le=1, description="Its deviation, as a share of white")
    monochrome: bool = True
    seed: Seed = 0


class Lettered(Effect):
    font: Literal["anton", "bebas-neue", "lato-bold", "poppins-bold"] | None = Field(
        None, description="DejaVu Sans Bold is the default, and stands in for one not installed"
    )
    font_filename: str | None = None


class Subtitles(Lettered):
    """Draws the transcript, and highlights the word being said. The style sets what is null."""

    op: Literal["add_subtitles"]
    style: Literal["boxed", "outline", "clean", "karaoke"] = "boxed"
    region: Literal["bottom", "top", "center"] = "bottom"
    font_scale: float = Field(0.055, gt=0, le=0.5, description="A share of the shorter side")
    max_words_per_cue: Annotated[int, Field(ge=1, le=50)] | None = 5
    capitalize: bool = Field(True, description="The first letter of each sentence")
    font_size: int | None = Field(None, ge=4, le=1000, description="In place of font_scale")
    font_border_size: int | None = Field(None, ge=0, le=100)
    text_color: Colour | None = None
    background_color: tuple[Byte, Byte, Byte, Byte] | Literal["auto"] | None = "auto"
    background_padding: int | None = Field(None, ge=0, le=1000)
    highlight_color: Colour | None = None
    highlight_size_multiplier: float | None = Field(None, ge=1, le=3)
    position: tuple[Share, Share] | None = Field(None, description="In place of region")
    box_width: float | None = Field(None, gt=0, le=1)
    anchor: Anchor | None = None


class TextOverlay(Lettered):
    """The box's anchor goes at position: [0, 0] is the top left, [1, 1] the bottom right."""

    op: Literal["text_overlay"]
    text: str = Field(min_length=1, max_length=2000)
    position: tuple[Share, Share] = (0.5, 0.9)
    anchor: Anchor = "center"
    font_size: int = Field(48, ge=4, le=1000)
    text_color: Colour = (255, 255, 255)
    background_color: tuple[Byte, Byte, Byte, Byte] | None = (0, 0, 0, 160)
    background_padding: int = Field(12, ge=0, le=1000)
    max_width: float = Field(0.8, gt=0, le=1)


class ImageOverlay(Effect):
    """A PNG, JPEG or WebP file; scale is its share of the frame's width."""

    op: Literal["image_overlay"]
    source: str
    scale: float = Field(0.15, gt=0, le=1)
    opacity: Share = 1
    position: tuple[Share, Share] = (0.95, 0.95)
    anchor: Anchor = "bottom_right"


class FullImageOverlay(Effect):
    """A PNG, JPEG or WebP file of the frame's shape, over all of it."""

    op: Literal["full_image_overlay"]
    source: str
    alpha: Share = 1
    fade_time: float = Field(0, ge=0, le=MAX_SECONDS, description="Seconds, in and out")


Transform = Resize | ResampleFps | Crop | SpeedChange | FreezeFrame | SilenceRemoval
_Adjustment = Fade | VolumeAdjust | ColorAdjust | Blur | Sharpen
Camera = Zoom | KenBurns | PunchIn | Shake | MirrorFlip | Kaleidoscope
Look = Vignette | Pixelate | Flash | ChromaticAberration | Glitch | FilmGrain
_Overlay = TextOverlay | Subtitles | ImageOverlay | FullImageOverlay
Operation = Annotated[Transform | _Adjustment | Camera | Look | _Overlay, Field(discriminator="op")]


class Transition(_Part):
    """Overlaps the segment before, which shortens the whole."""

    type: Literal[
        "fade", "dissolve", "wipeleft", "wiperight", "wipeup", "wipedown", "slideleft", "slideright"
    ]
    duration: Seconds
    audio: bool = Field(True, description="Crossfade the sound; else cut it half-way")


class Trim(_Part):
    """The part to keep, in seconds from the start of the scene."""

    start: Moment | None = None
    end: Moment | None = None


class Canvas(_Part):
    """The size that all segments start at. fit adds black bars; fill crops to the centre."""

    width: Side = Field(multiple_of=2)
    height: Side = Field(multiple_of=2)
    mode: Literal["fit", "fill"] = "fit"


class Segment(_Part):
    scene_id: str
    trim: Trim | None = None
    operations: list[Operation] = Field([], max_length=50)
    transition_in: Transition | None = None


class Plan(_Part):
    segments: list[Segment] = Field(min_length=1, max_length=1000)
    post_operations: list[Operation] = Field([], max_length=50)
    canvas: Canvas | None = None
