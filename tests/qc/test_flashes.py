"""The fault `flashing`, on videos whose flashes are drawn to the standards' own figures."""

import av
import numpy as np
import pytest

from support.media import X264, ffmpeg

# In sRGB, 64 and 110 are 0.105 of white apart, and 64 and 106 are 0.093.
DARK, BRIGHT, FAINT = (64,) * 3, (110,) * 3, (106,) * 3
RED, TEAL, PINK = (200, 0, 0), (0, 112, 112), (150, 80, 80)
WIDTH, HEIGHT = 480, 270
# On a 1080p screen the field of sight is 341x256, and here 85x64.
AREAS = {"screen": (HEIGHT, 130), "patch": (40, 40), "spot": (34, 34)}


def write(path, frames, rate=30, pix_fmt="rgb24"):
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as container:
        codec = "libx264rgb" if pix_fmt == "rgb24" else "libx264"
        stream = container.add_stream(codec, rate, {"qp": "0", "preset": "ultrafast"})
        stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, pix_fmt
        for each in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(each, "rgb24")))
        container.mux(stream.encode())
    return path


def painted(colours, area="screen"):
    for colour in colours:
        frame = np.full((HEIGHT, WIDTH, 3), DARK, np.uint8)
        frame[: AREAS[area][0], : AREAS[area][1]] = colour
        yield frame


def square(first, second, frames, count=60):
    return [second if n // frames % 2 else first for n in range(count)]


def moving_texture():
    cells = np.random.default_rng(1).integers(2, size=(HEIGHT // 3, 400, 1), dtype=np.uint8) * 200
    texture = cells.repeat(3, 0).repeat(3, 1).repeat(3, 2)
    return (np.ascontiguousarray(texture[:, 7 * n :][:, :WIDTH]) for n in range(45))


BOTH, WCAG, NONE = {"BT.1702", "WCAG"}, {"WCAG"}, set()
CASES = {
    "strobe": (lambda: painted(square(DARK, BRIGHT, 4)), BOTH),
    "three_a_second": (lambda: painted(square(DARK, BRIGHT, 5)), NONE),
    "three_flashes": (lambda: painted(square(DARK, BRIGHT, 1, 7) + [DARK] * 9), NONE),
    "faint": (lambda: painted(square(DARK, FAINT, 2)), NONE),
    "very_bright": (lambda: painted(square((235,) * 3, (255,) * 3, 2)), NONE),
    "patch": (lambda: painted(square(DARK, BRIGHT, 2), "patch"), WCAG),
    "spot": (lambda: painted(square(DARK, BRIGHT, 2), "spot"), NONE),
    "red": (lambda: painted(square(RED, TEAL, 2)), BOTH),
    "pale_red": (lambda: painted(square(PINK, TEAL, 2)), NONE),
    "sine": (lambda: painted((90 + 26 * np.sin(n * np.pi / 3.5),) * 3 for n in range(60)), BOTH),
    "pan": (moving_texture, NONE),
}


def standards_in(row):
    said = " ".join(each["message"] for each in row["failures"] if each["code"] == "flashing")
    return {each for each in BOTH if each in said}


@pytest.mark.parametrize("pix_fmt", ["rgb24", pytest.param("yuv420p", marks=pytest.mark.slow)])
def test_flashes_by_rate_area_and_colour(studio, check, pix_fmt):
    folder = studio.folder / f"flashes_{pix_fmt}"
    for name, (frames, _) in CASES.items():
        write(folder / f"{name}.mkv", frames(), pix_fmt=pix_fmt)
    rows = check([], folder)["named"]
    found = {name: standards_in(rows[f"{name}.mkv"]) for name in CASES}
    assert found == {name: standards for name, (_, standards) in CASES.items()}
    assert "red flashes" in str(rows["red.mkv"]["failures"])
    broadcast = check([], folder / "patch.mkv", folder / "strobe.mkv", flashing="bt1702")["named"]
    assert standards_in(broadcast["patch.mkv"]) == NONE
    assert standards_in(broadcast["strobe.mkv"]) == {"BT.1702"}


def test_with_a_master_only_added_flashes_fail(shop, check):
    strobe = "-vf \"drawbox=c=white:t=fill:enable='gte(t,2.5)*lt(mod(n,4),2)'\""
    flashing = shop.make("flashes/Alpha_strobe.mp4", strobe)
    (row,) = check([shop.master], flashing)["rows"]
    assert row["times"]["flashing"] == pytest.approx((2.5, 3.92), abs=0.05)
    faithful = shop.make("flashes/copy.mp4", source=flashing, video=f"{X264} -crf 16")
    (row,) = check([flashing], faithful)["rows"]
    assert row["passed"] and "flashing" in {each["code"] for each in row["warnings"]}
    assert check([flashing], faithful, forbid=["flashing"])["rows"][0]["codes"] == {"flashing"}


@pytest.mark.slow
@pytest.mark.parametrize("first", [236, 253, 490, 506, 994])
def test_one_second_of_flashing_is_found_anywhere_in_a_long_video(studio, check, first):
    flashes = f"between(n,{first},{first + 24})*lt(mod(n-{first},7),3)"
    grey = "-f lavfi -i color=0x505050:s=96x54:r=25:d=44"
    path = studio.folder / f"long_flash_{first}.mp4"
    ffmpeg(grey, f"-vf \"drawbox=c=white:t=fill:enable='{flashes}'\"", X264, path)
    (row,) = check([], path, allow=["frozen"])["rows"]
    assert row["times"]["flashing"] == pytest.approx((first / 25, first / 25 + 0.96), abs=0.05)
