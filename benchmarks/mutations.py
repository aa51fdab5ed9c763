"""The ways in which verdicts.py breaks a copy, and those in which it makes an honest one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

SECONDS = 2.4


@dataclass
class Recipe:
    """The filters and options of one ffmpeg command."""

    picture: list[str] = field(default_factory=list)
    sound: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    suffix: str = ".mp4"


class Draw(Random):
    """A random strength, place and length, for a master of one size."""

    def __init__(self, seed: str, width: int, height: int) -> None:
        super().__init__(seed)
        self.width, self.height = width, height

    def between(self, low: float, high: float) -> str:
        return f"{self.uniform(low, high):.3f}"

    def signed(self, low: float, high: float, around: float = 0) -> str:
        return f"{around + self.choice((-1, 1)) * self.uniform(low, high):.3f}"

    def span(self, least: float = 0.04) -> tuple[float, float]:
        length = least * (1.2 / least) ** self.random()
        start = self.uniform(0.2, SECONDS - length - 0.2)
        return round(start, 3), round(start + length, 3)

    def when(self, least: float = 0.04, whole: float = 0.3) -> str:
        """Return a filter's `enable` option, which is on throughout for a share of the draws."""
        start, end = (0, 99) if self.random() < whole else self.span(least)
        return f"enable='between(t,{start},{end})'"

    def box(self, least: float = 0.1, most: float = 0.5) -> tuple[int, int, int, int]:
        """Return x, y, width and height."""
        width, height = (round(n * self.uniform(least, most) / 2) * 2 for n in self.sides)
        x, y = (2 + self.randrange(0, n - 4, 2) for n in (self.width - width, self.height - height))
        return x, y, width, height

    def pixels(self, low: float, high: float) -> int:
        """Return a distance that is a share of the width."""
        return max(2, round(self.width * self.uniform(low, high) / 2) * 2)

    def over(self, filters: str, *, is_local: bool = False, whole: float = 0.3) -> str:
        """Return a graph that shows the filters' output for a while, or in one box."""
        x, y, width, height = self.box(0.25, 0.6) if is_local else (0, 0, *self.sides)
        shown = f"[a][c]overlay={x}:{y}:{self.when(whole=whole)}"
        return f"split[a][b];[b]{filters},crop={width}:{height}:{x}:{y}[c];{shown}"

    def mixed(self, filters: str, least: float = 0.3) -> str:
        """Return a graph that plays the filters' output for a while, or throughout."""
        start, end = (0, 99) if self.random() < 0.4 else self.span(least)
        gate = f"between(t,{start},{end})"
        return (
            f"asetnsamples=240,asplit[a][b];[a]volume=0:enable='{gate}'[c];[b]{filters},"
            f"asetnsamples=240,volume=0:enable='not({gate})'[d];"
            "[c][d]amix=duration=first:normalize=0"
        )

    @property
    def sides(self) -> tuple[int, int]:
        return self.width, self.height


Fault = Callable[[Draw], Recipe]


def picture(filters: Callable[[Draw], str]) -> Fault:
    return lambda draw: Recipe(picture=[filters(draw)])


def sound(filters: Callable[[Draw], str]) -> Fault:
    return lambda draw: Recipe(sound=[filters(draw)])


def bitstream(option: str, filters: Callable[[Draw], str]) -> Fault:
    return lambda draw: Recipe(options=[option, filters(draw)])


def _box(draw: Draw, least: float = 0.1, most: float = 0.5) -> str:
    return ":".join(map(str, draw.box(least, most)))


def _frames(draw: Draw) -> str:
    return "between(t,{},{})".format(*draw.span(0.08))


def _packets(draw: Draw) -> str:
    return r"between(pts*tb\,{}\,{})".format(*draw.span(0.08))


def _swapped_boxes(draw: Draw) -> str:
    x, y, width, height = draw.box(0.15, 0.4)
    return f"swaprect={width}:{height}:{x}:{y}:{draw.width - width - x}:0:{draw.when()}"


def _zoom(draw: Draw) -> str:
    kept = draw.between(0.8, 0.96)
    return draw.over(f"crop=iw*{kept}:ih*{kept},scale={draw.width}:{draw.height},setsar=1")


def _noise(draw: Draw) -> str:
    return f"aeval='val(ch)+{draw.between(0.01, 0.08)}*(random(0)-0.5)':c=same"


def _hum(draw: Draw) -> str:
    tone = f"{draw.between(0.01, 0.06)}*sin(2*PI*{draw.choice((50, 60, 120, 1000, 3000))}*t)"
    return f"aeval='val(ch)+{tone}':c=same"


def _clicks(draw: Draw) -> str:
    click = f"{draw.between(0.3, 0.9)}*lt(mod(t+0.1,{draw.between(0.3, 1.5)}),0.001)"
    return f"aeval='val(ch)+{click}':c=same"


COLOURS = ("red", "white", "black", "gray", "green", "blue")
TUNING_FAULTS: dict[str, Fault] = {
    "brightness": picture(lambda d: f"eq=brightness={d.signed(0.03, 0.25)}:{d.when()}"),
    "saturation": picture(lambda d: f"hue=s={d.signed(0.35, 1, 1)}:{d.when()}"),
    "gamma": picture(lambda d: f"eq=gamma={d.signed(0.12, 0.5, 1)}:{d.when()}"),
    "box": picture(lambda d: f"drawbox={_box(d, 0.05)}:{d.choice(COLOURS)}:fill:{d.when()}"),
    "grid": picture(lambda d: f"drawgrid=w=iw/4:h=ih/4:t={d.pixels(0.002, 0.01)}:{d.when()}"),
    "noise": picture(lambda d: f"noise=alls={d.randint(15, 60)}:allf=t:{d.when()}"),
    "gblur": picture(lambda d: f"gblur={d.pixels(0.005, 0.02)}:{d.when(whole=0.15)}"),
    "delogo": picture(lambda d: f"delogo={_box(d, 0.15)}:{d.when()}"),
    "hflip": picture(lambda d: f"hflip={d.when()}"),
    "planes": picture(lambda d: f"shuffleplanes={d.choice(('0:2:1', '0:1:1'))}:{d.when()}"),
    "chromashift": picture(
        lambda d: f"chromashift=cbh={d.pixels(0.01, 0.04)}:crh=-{d.pixels(0.01, 0.04)}:{d.when()}"
    ),
    "vignette": picture(lambda d: f"vignette={d.between(0.35, 1)}:{d.when()}"),
    "zoom": picture(_zoom),
    "ghosts": picture(lambda d: d.over(f"tmix={d.randint(4, 10)}")),
    "local_noise": picture(lambda d: d.over(f"noise=alls={d.randint(30, 80)}", is_local=True)),
    "sharpen": picture(lambda d: f"unsharp=9:9:{d.between(1.5, 4)}:{d.when()}"),
    "posterize": picture(lambda d: f"lutyuv=y='bitand(val,{d.choice((224, 192))})+16':{d.when()}"),
    "drops": picture(lambda d: f"select='not({_frames(d)})',setpts=N/FRAME_RATE/TB"),
    "shape": picture(lambda d: f"setsar={d.signed(0.08, 0.4, 1)}"),
    "volume": sound(lambda d: f"asetnsamples=240,volume={d.signed(6, 20)}dB:{d.when(0.2)}"),
    "mute": sound(lambda d: f"asetnsamples=240,volume=0:{d.when(0.03, 0)}"),
    "lowpass": sound(lambda d: d.mixed(f"lowpass={d.randint(500, 3000)}")),
    "hiss": sound(lambda d: d.mixed(_noise(d), 0.1)),
    "echo": sound(lambda d: d.mixed(f"aecho=1:0.8:{d.randint(40, 300)}:{d.between(0.6, 0.9)}")),
    "inverted": sound(lambda d: d.mixed("pan=stereo|c0=c0|c1=-1*c1")),
    "late": sound(lambda d: f"adelay={d.randint(80, 600)}:all=1"),
    "clicks": sound(_clicks),
    "bit_errors": bitstream(
        "-bsf:v", lambda d: f"noise=amount='{d.randint(20, 200)}*{_packets(d)}'"
    ),
    "range_flag": bitstream("-bsf:v", lambda d: "h264_metadata=video_full_range_flag=1"),
    "lost_sound": bitstream("-bsf:a", lambda d: f"noise=drop='{_packets(d)}'"),
}
HELD_OUT_FAULTS: dict[str, Fault] = {
    "contrast": picture(lambda d: f"eq=contrast={d.signed(0.15, 0.6, 1)}:{d.when()}"),
    "hue": picture(lambda d: f"hue=h={d.signed(25, 180)}:{d.when()}"),
    "tint": picture(lambda d: f"colorbalance={d.choice('rgb')}m={d.signed(0.15, 0.6)}:{d.when()}"),
    "curves": picture(
        lambda d: f"curves={d.choice(('vintage', 'darker', 'cross_process', 'lighter'))}:{d.when()}"
    ),
    "negate": picture(lambda d: d.over("negate", is_local=True)),
    "fade": picture(lambda d: f"fade=out:st={d.between(1, 2)}:d={d.between(0.3, 2)}"),
    "borders": picture(
        lambda d: (
            f"fillborders={d.choice(('left', 'bottom'))}={d.pixels(0.02, 0.1)}"
            f":mode=fixed:{d.when()}"
        )
    ),
    "local_blur": picture(lambda d: d.over(f"avgblur={d.pixels(0.01, 0.03)}", is_local=True)),
    "pixelize": picture(lambda d: "pixelize={0}:{0}:{1}".format(d.pixels(0.012, 0.05), d.when())),
    "swaprect": picture(_swapped_boxes),
    "rotate": picture(lambda d: f"rotate={d.signed(0.015, 0.2)}:{d.when()}"),
    "lens": picture(lambda d: f"lenscorrection=k1={d.signed(0.08, 0.4)}:{d.when()}"),
    "scroll": picture(lambda d: d.over(f"scroll={d.choice('hv')}pos={d.between(0.02, 0.3)}")),
    "rgbashift": picture(
        lambda d: f"rgbashift=rh={d.pixels(0.008, 0.03)}:bv={d.pixels(0.008, 0.03)}:{d.when()}"
    ),
    "trails": picture(lambda d: f"lagfun={d.between(0.95, 0.995)}:{d.when(0.4)}"),
    "dilate": picture(lambda d: ",".join([f"dilation={d.when()}"] * d.pixels(0.004, 0.012))),
    "chroma_noise": picture(
        lambda d: "noise=c1s={0}:c2s={0}:allf=t:{1}".format(d.randint(30, 80), d.when())
    ),
    "shuffled": picture(lambda d: f"shuffleframes={d.choice(('0 2 1', '3 2 1 0', '1 0'))}"),
    "freeze": picture(lambda d: f"select='not({_frames(d)})',fps=source_fps"),
    "tremolo": sound(lambda d: d.mixed(f"tremolo={d.between(3, 12)}:{d.between(0.7, 1)}")),
    "highpass": sound(lambda d: d.mixed(f"highpass={d.randint(500, 3000)}")),
    "hum": sound(lambda d: d.mixed(_hum(d))),
    "clipping": sound(
        lambda d: d.mixed("aeval='clip(val(ch),-{0},{0})*2':c=same".format(d.between(0.003, 0.01)))
    ),
    "pitch": sound(lambda d: d.mixed(f"afreqshift={d.signed(30, 300)}")),
    "one_side": sound(lambda d: d.mixed(f"pan=stereo|c0=c0|c1={d.between(0, 0.4)}*c1")),
    "vibrato": sound(lambda d: d.mixed(f"vibrato={d.between(4, 10)}:{d.between(0.5, 1)}")),
    "speed": sound(lambda d: f"atempo={d.signed(0.04, 0.2, 1)}"),
    "lost_packets": bitstream("-bsf:v", lambda d: f"noise=drop='{_packets(d)}'"),
    "crop_flag": bitstream("-bsf:v", lambda d: f"h264_metadata=crop_left={d.pixels(0.03, 0.2)}"),
    "stall": bitstream(
        "-bsf:v",
        lambda d: (
            rf"setts=pts='PTS+gte(N\,{(n := d.randint(10, 40))})*{(s := d.between(0.2, 1))}/TB'"
            rf":dts='DTS+gte(N\,{n})*{s}/TB'"
        ),
    ),
}

# Each has its suffix, its options, and its qualities from a top rung's to a low one's.
ENCODERS = (
    (".mp4", "-c:v libx264 -preset veryfast -crf", 16, 36),
    (".ts", "-c:v libx264 -preset ultrafast -crf", 18, 36),
    (".mkv", "-c:v libx264 -preset medium -crf", 18, 36),
    (".mp4", "-c:v libx265 -preset veryfast -x265-params log-level=none -crf", 18, 36),
    (".mkv", "-c:v libvpx-vp9 -deadline good -cpu-used 5 -b:v 0 -crf", 24, 50),
    (".mp4", "-c:v libaom-av1 -usage realtime -cpu-used 8 -b:v 0 -crf", 24, 52),
    (".mkv", "-c:v mpeg4 -q:v", 2, 12),
)
SOUND_CODECS = (
    "aac -b:a 48k", "aac -b:a 64k", "aac -b:a 128k", "aac -b:a 64k -ar 32000", "libopus -b:a 48k",
    "aac -b:a 96k -ar 44100", "libopus -b:a 96k", "libmp3lame -b:a 96k", "ac3 -b:a 192k",
    "eac3 -b:a 96k",
)  # fmt: skip
SCALERS = ("bicubic", "bilinear", "lanczos", "area", "spline")
DENOISERS = ("hqdn3d=2:1.5:3:2", "hqdn3d", "atadenoise", "removegrain=1")
CONVERSIONS = (
    "scale=out_range=pc,setparams=range=pc",
    "colorspace=bt601-6-625:fast=1,setparams=color_primaries=bt709:color_trc=bt709",
    "zscale=m=2020_ncl:p=2020",
    "zscale=m=170m:p=170m:t=601",
)
LOWEST_RUNG = 144


def honest(draw: Draw) -> Recipe:
    """Return an encode that somebody might ship, anywhere from a top rung to a low one."""
    suffix, encoder, best, worst = draw.choice(ENCODERS)
    filters = []
    if draw.random() < 0.25:
        filters.append(draw.choice(DENOISERS))
    if draw.random() < 0.25:
        filters.append(draw.choice(("fps=source_fps/2", "fps=source_fps*2", "fps=24", "fps=30")))
    share = max(draw.choice((1, 1, 0.75, 0.5, 0.33)), min(1, LOWEST_RUNG / min(draw.sides)))
    if share < 1:
        size = ":".join(str(round(side * share / 2) * 2) for side in draw.sides)
        filters.append(f"scale={size}:flags={draw.choice(SCALERS)}")
    if draw.random() < 0.25 and "mpeg4" not in encoder:
        filters.append(draw.choice(CONVERSIONS))
    depth = "yuv420p10le" if "x265" in encoder and draw.random() < 0.3 else "yuv420p"
    options = [*encoder.split(), str(draw.randint(best, worst)), "-pix_fmt", depth]
    if "x26" in encoder and draw.random() < 0.3:
        # A cap on the rate starves the frames after a cut, and those with much motion.
        cap = round(draw.width * draw.height * share**2 * draw.uniform(1, 3))
        options += ["-maxrate", str(cap), "-bufsize", str(cap)]
    return Recipe(filters, [], [*options, "-c:a", *draw.choice(SOUND_CODECS).split()], suffix)


def broken(draw: Draw, fault: Recipe) -> Recipe:
    """Return an ordinary encode with that fault. Some of the bitstream filters need H.264."""
    filters = [*fault.picture]
    if draw.random() < 0.3 and min(draw.sides) * 2 // 3 >= LOWEST_RUNG:
        filters.append("scale=" + ":".join(str(side // 3 * 2) for side in draw.sides))
    video = f"-c:v libx264 -preset veryfast -pix_fmt yuv420p -crf {draw.randint(18, 30)}"
    video += " -bf 0" if any("setts" in each for each in fault.options) else ""
    options = [*video.split(), "-c:a", *draw.choice(SOUND_CODECS[:3]).split(), *fault.options]
    return Recipe(filters, fault.sound, options)
