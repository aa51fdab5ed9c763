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
    op: Literal["volume_adjust"]
    volume: float = Field(1, ge=0, le=100)
    ramp_duration: float = Field(0, ge=0, le=MAX_SECONDS)


class ColorAdjust(Effect):
    op: Literal["color_adjust"]
    brightness: float = Field(0, ge=-1, le=1)
    contrast: float = Field(1, ge=0.5, le=2)
    saturation: float = Field(1, ge=0, le=2)
    temperature: float = Field(0, ge=-1, le=1, description="Above 0 is warmer")


class Blur(Effect):
    op: Literal["blur_effect"]
    mode: Literal["constant", "ascending", "descending"]
    iterations: int = Field(ge=1, le=500, description="5 is slight, 50 heavy")
    kernel_size: tuple[Kernel, Kernel] = (5, 5)


class Sharpen(Effect):
    op: Literal["sharpen"]
    amount: float = Field(1, ge=0, le=3)
    kernel_size: Kernel = Field(5, ge=3)


class TextOverlay(Effect):
    """The box's anchor goes at position: [0, 0] is the top left, [1, 1] the bottom right."""

    op: Literal["text_overlay"]
    text: str = Field(min_length=1, max_length=2000)
    position: tuple[Share, Share] = (0.5, 0.9)
    anchor: Anchor = "center"
    font_size: int = Field(48, ge=4, le=1000)
    text_color: tuple[Byte, Byte, Byte] = (255, 255, 255)
    background_color: tuple[Byte, Byte, Byte, Byte] | None = (0, 0, 0, 160)
    background_padding: int = Field(12, ge=0, le=1000)
    max_width: float = Field(0.8, gt=0, le=1)
    font: Literal["anton", "bebas-neue", "lato-bold", "poppins-bold"] | None = Field(
        None, description="Only if it is installed"
    )
    font_filename: str | None = None


class ImageOverlay(Effect):
    """A PNG, JPEG or WebP file; scale is its share of the frame's width."""

    op: Literal["image_overlay"]
    source: str
    scale: float = Field(0.15, gt=0, le=1)
    opacity: Share = 1
    position: tuple[Share, Share] = (0.95, 0.95)
    anchor: Anchor = "bottom_right"


Transform = Resize | ResampleFps | Crop | SpeedChange | FreezeFrame
Operation = Annotated[
    Transform | Fade | VolumeAdjust | ColorAdjust | Blur | Sharpen | TextOverlay | ImageOverlay,
    Field(discriminator="op"),
]


class Transition(_Part):
    """Overlaps the segment before, which shortens the whole."""

    type: Literal[
        "fade", "dissolve", "wipeleft", "wiperight", "wipeup", "wipedown", "slideleft", "slideright"
    ]
    duration: Seconds
    audio: bool = Field(True, description="Crossfade the sound; else cut it half-way")


class Segment(_Part):
    scene_id: str
    operations: list[Operation] = Field([], max_length=50)
    transition_in: Transition | None = None


class Plan(_Part):
    segments: list[Segment] = Field(min_length=1, max_length=1000)
    post_operations: list[Operation] = Field([], max_length=50)
