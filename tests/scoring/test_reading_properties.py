"""Seeded crossings of the ways to store a video, and of the damage that an encoder does."""

import random

import pytest

from support.media import LOSSLESS, X264, close, ffmpeg, judge, mean, with_clap
from support.server import first_only
from vmaf_host_scoring import score

EXACT = "flags=accurate_rnd+full_chroma_int+bicubic"
BARE = "setparams=range=unknown:colorspace=unknown"


@pytest.fixture(scope="module")
def master(studio):
    filters = "select='not(mod(n,8))',setpts=N/24/TB,scale=320:136,eq=saturation=2"
    return studio.lossless("master_444.mp4", f"{filters},format=yuv444p10le,{BARE}", "-r 24")


def stored(master, path, draw):
    """The file, and how it really holds the pictures."""
    way = {
        "range": draw.choice(["tv", "tv", "pc"]),
        "matrix": draw.choice(["bt709", "smpte170m", "bt2020nc"]),
        "depth": draw.choice(["", "10le"]),
        "chroma": draw.choice(["420", "422", "444"]),
        "tagged": draw.random() < 0.6,
        "turn": draw.choice([0, 0, 90, 180]),
        "hidden": draw.random() < 0.3,
        "suffix": draw.choice([".mov", ".mp4", ".mkv"]),
    }
    filters = [
        f"scale=in_range=tv:in_color_matrix=bt709:out_range={way['range']}"
        f":out_color_matrix={way['matrix']}:{EXACT}",
        f"format=yuv{way['chroma']}p{way['depth']}",
        *(["pad=iw+8:ih+8:4:4"] if way["hidden"] else []),
        *{0: [], 90: ["transpose=clock"], 180: ["hflip,vflip"]}[way["turn"]],
        *([] if way["tagged"] else [BARE]),
    ]
    if way["turn"] == 90 and way["chroma"] == "422":
        return stored(master, path, draw)  # no encoder holds 4:4:0
    file = path.with_name(f"{path.name}_plain.mov")
    ffmpeg("-i", master, "-vf", ",".join(filters), LOSSLESS, file)
    if way["hidden"]:
        size = (136, 320) if way["turn"] == 90 else (320, 136)
        file = with_clap(file, path.with_name(f"{path.name}_clap.mov"), *size)
        way["suffix"] = way["suffix"].replace("mp4", "mov")
    path = path.with_suffix(way["suffix"])
    ffmpeg(f"-display_rotation {way['turn']} -i", file, "-c copy", path)
    return path, way


@pytest.mark.parametrize("seeds", first_only([range(n, n + 5) for n in range(0, 60, 5)]))
def test_any_two_storages_score_as_ffmpeg_does_when_told_the_truth(master, tmp_path, seeds):
    trusted = 0
    for seed in seeds:
        draw = random.Random(seed)
        (first, own), (second, other) = (stored(master, tmp_path / n, draw) for n in "ab")
        report = score(first, second)
        common = f"yuv{max(own['chroma'], other['chroma'])}p{own['depth'] or other['depth']}"
        ref, dis = (
            f"scale=in_range={way['range']}:in_color_matrix={way['matrix']}"
            f":out_range={own['range']}:out_color_matrix={own['matrix']}:{EXACT}"
            f",format={common},{BARE}"
            for way in (own, other)
        )
        if report.summary.trusted:
            trusted += 1
            truth = mean(judge(first, second, ref=ref, dis=dis))
            assert report.summary.mean == close(truth, 0.5), (seed, own, other, report.warnings)
    assert trusted > len(seeds) / 2


DAMAGE = [
    "null",
    "gblur=sigma=1.5",
    "eq=contrast=0.8",
    "eq=contrast=1.3",
    "eq=brightness=0.04",
    "eq=gamma=1.25",
    "hue=h=20",
    "hue=s=0.6",
    "noise=alls=20:allf=t",
    "unsharp=5:5:2",
    "scale=160:68,scale=320:136",
    "il=l=i",
]


@pytest.mark.parametrize("seed", first_only(range(6)))
def test_no_rival_flatters_a_clean_pair_or_undoes_damage(studio, tmp_path, seed):
    draw, reference, encode = random.Random(seed), tmp_path / "r.mp4", tmp_path / "e.mp4"
    for damage in ["null", *draw.sample(DAMAGE, 4)]:
        start, colour = draw.randrange(40), draw.uniform(0.5, 2.5)
        cut = f"trim=start_frame={start}:end_frame={start + 7},setpts=PTS-STARTPTS"
        filters = f"-vf {cut},scale=320:136,eq=saturation={colour},{BARE}"
        ffmpeg("-i", studio.reference, filters, LOSSLESS, reference)
        ffmpeg("-i", reference, "-vf", damage, X264, f"-crf {draw.randrange(16, 44)}", encode)
        report = score(reference, encode, align="index")
        assert report.summary.mean == close(mean(judge(reference, encode))), damage
        assert damage != "null" or not report.warnings
