"""Differences of format that users meet: range, depth, shape, fields and packaging."""

import shutil

import pytest

from support.media import LOSSLESS, MEDIA, X264, close, ffmpeg, judge, mean
from support.server import WINDOWS, codes, first_only

AS_IS = "-fps_mode passthrough"


def test_full_range(server, studio):
    options = "-vf scale=in_range=tv:out_range=pc -pix_fmt yuvj420p -color_range pc"
    full = studio.make("full.mp4", options, X264, "-crf 33")
    reply = server.score(studio.reference, full)
    truth = judge(studio.reference, full, dis="scale=in_range=pc:out_range=tv,format=yuv420p")
    assert mean(reply) == close(mean(truth), 0.01) and "full range" in reply["conversions"][0]


@pytest.mark.parametrize(("pix_fmt", "said"), [("yuv420p10le", "10-bit"), ("yuv444p", "4:4:4")])
def test_depth_and_chroma_are_promoted(server, studio, pix_fmt, said):
    rich = studio.make(f"{pix_fmt}.mp4", "-pix_fmt", pix_fmt, X264, "-crf 30")
    reply = server.score(studio.reference, rich)
    assert mean(reply) == close(mean(judge(studio.reference, rich, ref=f"format={pix_fmt}")))
    assert reply["conversions"][0].startswith("reference") and said in reply["conversions"][0]


@pytest.mark.slow
def test_another_matrix_and_rgb(server, studio):
    tagged = studio.lossless("bt709.mp4", "setparams=colorspace=bt709")
    other = studio.lossless(
        "bt601.mp4",
        "scale=in_color_matrix=bt709:out_color_matrix=bt601:flags=accurate_rnd+full_chroma_int",
        "-colorspace smpte170m",
        tagged,
    )
    reply = server.score(tagged, other, feature=["psnr"])
    naive = judge(tagged, other, "feature=name=psnr", dis="setparams=colorspace=bt709")
    assert "matrix" in reply["conversions"][0] and mean(reply, "psnr_y") > mean(naive, "psnr_y") + 3
    rgb = studio.make("rgb.mkv", "-c:v ffv1 -pix_fmt bgr0", source=tagged)
    reply = server.score(rgb, tagged, feature=["psnr"])
    assert "RGB" in reply["conversions"][0] and mean(reply, "psnr_y") > 40


@pytest.mark.parametrize("transfer", first_only(["smpte2084", "arib-std-b67"]))
def test_hdr(server, studio, transfer):
    hdr = studio.lossless(f"{transfer}.mp4", f"format=yuv420p10le,setparams=color_trc={transfer}")
    assert "hdr_uncalibrated" in codes(server.score(hdr, hdr))
    assert server.refuse(studio.reference, hdr)["code"] == "hdr_mismatch"
    assert "hdr_uncalibrated" in codes(server.score(studio.reference, hdr, allow_hdr_mismatch=True))


@pytest.mark.parametrize("method", first_only(["yadif=0", "yadif=1", "bwdif=1", "setfield=prog"]))
def test_an_interlaced_master(server, studio, method):
    weave = "-vf tinterlace=interleave_top,setfield=tff -flags +ildct+ilme"
    master = studio.make("tff.mp4", weave, AS_IS, X264, "-crf 10")
    encode = studio.make(
        f"{method.replace('=', '')}.mp4", "-vf", method, X264, "-crf 18", source=master
    )
    reply = server.score(master, encode)
    assert "interlaced" in codes(reply) and mean(reply) == close(
        mean(judge(master, encode, ref=method))
    )


def test_pulldown(server, studio):
    telecined = studio.make("telecine.mp4", "-vf telecine", X264, "-crf 8")
    reply = server.score(studio.reference, telecined)
    assert "pulldown" in codes(reply) and reply["summary"]["mean"] > 95


@pytest.mark.parametrize("tag", ["rotation 90", "rotation 180", "rotation 270", "hflip"])
def test_a_tag_against_a_baked_turn(server, studio, tag):
    name = tag.replace(" ", "")
    tagged = studio.make(f"tag_{name}.mp4", "-c copy", before=f"-display_{tag}")
    reply = server.score(tagged, studio.make(f"baked_{name}.mp4", LOSSLESS, source=tagged))
    assert codes(reply) == {"identical"} and "displayed" in reply["conversions"][0]


@pytest.mark.slow
def test_black_bars_and_shapes(server, studio, perfect):
    bars = studio.lossless("bars.mp4", "pad=640:360:0:44")
    assert 'crop: "640:272:0:44"' in server.refuse(studio.reference, bars)["hint"]
    for crop in ("auto", "640:272:0:44", "640x272"):
        assert mean(server.score(studio.reference, bars, crop=crop)) == close(perfect)
    assert mean(server.score(bars, studio.reference, crop="auto")) == close(perfect)
    centre = studio.lossless("centre.mp4", "crop=480:272")
    assert "crop" in server.refuse(studio.reference, centre)["hint"]
    assert mean(server.score(studio.reference, centre, reference_crop="480:272")) > 97
    sideways = studio.lossless("sideways.mp4", "transpose=clock")
    assert "rotate" in server.refuse(studio.reference, sideways)["hint"]
    assert mean(server.score(studio.reference, sideways, rotate=270)) == close(perfect)
    shifted = studio.lossless("shifted.mp4", "crop=638:272:2:0,pad=640:272")
    assert "misregistered" in codes(server.score(studio.reference, shifted))


@pytest.mark.parametrize("size", first_only(["320:136", "480:272"]))
def test_a_lower_rung_is_scaled_up(server, studio, size):
    low = studio.make(f"low{size[:3]}.mp4", f"-vf scale={size}", X264, "-crf 28")
    reply = server.score(studio.reference, low)
    assert mean(reply) == close(
        mean(judge(studio.reference, low, dis="scale=640:272:flags=bicubic")), 0.01
    )
    assert "to 640x272, bicubic" in reply["conversions"][0] and reply["warnings"] == []
    down = judge(studio.reference, low, ref=f"scale={size}:flags=bicubic")
    assert mean(server.score(studio.reference, low, scale_to="distorted")) == close(
        mean(down), 0.01
    )


@pytest.mark.skipif(not MEDIA.exists(), reason="needs the shared media")
@pytest.mark.slow
def test_a_real_anamorphic_rung_with_no_tag(server):
    pair = MEDIA / "netflix/Seeking_30_480_1050.mp4", MEDIA / "netflix/Seeking_10_288_375.mp4"
    reply = server.score(*pair)
    assert mean(reply) == close(mean(judge(*pair, dis="scale=720:480:flags=bicubic")), 0.01)
    assert codes(reply) == {"stretched"}


def test_odd_and_small_frames(server, studio):
    odd = studio.make("odd.mkv", "-frames:v 5 -vf scale=405:181 -c:v ffv1")
    soft = studio.make("odd.y4m", "-vf gblur", source=odd)
    assert mean(server.score(odd, soft, feature=["psnr"])) == close(mean(judge(odd, soft)))
    tiny, small, qcif = (
        studio.make(f"{s}.y4m", f"-frames:v 3 -s {s}") for s in ("16x16", "32x32", "176x144")
    )
    for clip in (tiny, small):
        assert "33x33" in server.refuse(clip, clip)["error"]
    assert mean(server.score(qcif, qcif)) == close(mean(judge(qcif, qcif)))
    assert "176x176" in server.refuse(qcif, qcif, feature=["float_ms_ssim"])["error"]
    phone = server.refuse(
        studio.reference, studio.reference, model="vmaf_v1.0.16_5d0h", scale_to="426x240"
    )
    assert phone["code"] == "frame_too_small" and "266x266" in phone["error"]


def test_cover_art_and_several_streams(server, studio, perfect):
    cover = studio.make("cover.jpg", "-frames:v 1")
    art = "-map 0 -map 1 -c:v copy -disposition:v:0 attached_pic"
    ffmpeg("-i", cover, "-i", studio.reference, art, studio.folder / "cover.mp4")
    assert mean(server.score(studio.reference, studio.folder / "cover.mp4")) == close(perfect)
    ffmpeg("-f lavfi -i sine=d=1 -i", cover, art, studio.folder / "song.m4a")
    assert "no video" in server.refuse(studio.reference, studio.folder / "song.m4a")["error"]
    ffmpeg(
        "-f lavfi -i sine=d=3 -i",
        studio.reference,
        "-map 0 -map 1 -map 1 -c:v copy",
        studio.folder / "two.mkv",
    )
    reply = server.score(studio.reference, studio.folder / "two.mkv")
    assert mean(reply) == close(perfect) and "several_videos" in codes(reply)


@pytest.mark.parametrize("name", ["a:b 'c',[d];é %d.mp4", "-dash.mp4", "concat:x|y"])
def test_awkward_names(server, studio, perfect, name):
    name = name.replace(":", "").replace("|", "") if WINDOWS else name
    assert mean(
        server.score(studio.reference, shutil.copy(studio.reference, studio.folder / name))
    ) == close(perfect)


def test_subsampling_equals_libvmaf_and_warns(server, studio):
    reply = server.score(studio.reference, studio.encode, subsample=4)
    assert mean(reply) == close(mean(judge(studio.reference, studio.encode, "n_subsample=4")))
    assert codes(reply) == {"subsample_bias"} and len(reply["frames"]) == 12


def test_sharpening_and_lost_colour(server, studio):
    sharp = studio.lossless("sharp.mp4", "unsharp=5:5:1,eq=contrast=1.15", source=studio.encode)
    assert "enhancement_gain" in codes(server.score(studio.reference, sharp, neg=True))
    assert not codes(server.score(studio.reference, studio.encode, neg=True))
    assert codes(
        server.score(studio.reference, studio.lossless("grey.mp4", "lutyuv=u=128:v=128"))
    ) == {"chroma_loss"}


@pytest.mark.posix
def test_film_grain(server, studio):
    noisy = studio.lossless("noisy.mp4", "noise=alls=12:allf=t,trim=end_frame=8")
    grain = studio.make(
        "grain.mkv", "-c:v libsvtav1 -preset 12 -crf 30 -svtav1-params film-grain=25", source=noisy
    )
    bare = studio.make("bare.y4m", source=grain, before="-export_side_data film_grain")
    assert "film_grain" in codes(server.score(noisy, grain))
    reply = server.score(noisy, grain, film_grain=False)
    assert mean(reply) == close(mean(judge(noisy, bare))) and "grain" in reply["conversions"][0]


def test_model_auto_follows_netflix_advice(server, studio):
    low = studio.make("rung.mp4", "-vf scale=480:204", X264, "-crf 30")
    reply = server.score(studio.reference, low, model="auto")
    cambi = r"cambi.enc_width=480\:cambi.enc_height=204\:cambi.enc_bitdepth=8"
    model = rf"model='version=vmaf_v1.0.16_3d0h\:{cambi}'"
    deep = "format=yuv420p10le"
    truth = judge(studio.reference, low, model, ref=deep, dis=f"scale=640:272:flags=bicubic,{deep}")
    assert mean(reply) == close(mean(truth), 0.01) and "model auto" in reply["conversions"][-1]
    fast = studio.make("sixty.mp4", "-frames:v 6", LOSSLESS, before="-r 60")
    assert "hfr_3d0h" in server.score(fast, fast, model="auto")["model"]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("ts", "-f hls -hls_time 0.5 -hls_list_size 0"),
        ("m4s", "-f hls -hls_time 0.5 -hls_list_size 0 -hls_segment_type fmp4"),
    ],
)
def test_a_rendition_as_segments(server, studio, kind, options, tmp_path):
    whole, folder = studio.make("gop12.mp4", X264, "-crf 30 -g 12"), studio.folder / kind
    folder.mkdir()
    ffmpeg("-i", whole, "-c copy", options, folder / "s.m3u8")
    segments = [*folder.glob("init.mp4"), *sorted(folder.glob(f"*.{kind}"))]
    reply = server.score(studio.reference, None, distorted_segments=segments)
    assert len(segments) >= 4 and mean(reply) == close(mean(judge(studio.reference, whole)))
    assert reply["warnings"] == []
    assert (
        server.refuse(studio.reference, None, distorted_segments=[*segments, tmp_path / "x"])[
            "code"
        ]
        == "path_not_allowed"
    )


def test_whole_files_in_a_row_and_a_raw_side(server, studio, perfect):
    halves = [
        studio.lossless(
            f"half{n}.mp4", f"trim=start_frame={n}:end_frame={n + 24},setpts=PTS-STARTPTS"
        )
        for n in (0, 24)
    ]
    raw = studio.raw_pair(frames=48)["ref"]
    reply = server.score(
        raw, None, reference_raw={"width": 640, "height": 272}, distorted_segments=halves
    )
    assert mean(reply) == close(perfect) and codes(reply) == {"identical"}


@pytest.mark.parametrize("engine", ["auto", "builtin"])
@pytest.mark.parametrize("depth", [10, 16])
def test_xpsnr_is_the_same_at_any_depth_and_width(server, studio, engine, depth):
    """FFmpeg's filter is right only at 8 bits here: it gives about 5 dB for the deeper pairs."""

    def pair(pix_fmt):
        recipe = f"-vf crop=426:240,format={pix_fmt} -frames:v 4 -c:v ffv1"
        sides = {"master": studio.reference, "copy": studio.encode}
        return [studio.make(f"{k}_{pix_fmt}.mkv", recipe, source=v) for k, v in sides.items()]

    master, copy = pair("yuv420p")
    log = ffmpeg("-i", master, "-i", copy, "-lavfi xpsnr -f null -")
    theirs = float(log.partition("XPSNR  y:")[2].split()[0])
    reply = server.score(*pair(f"yuv420p{depth}le"), metric="xpsnr", engine=engine)
    # The peak is 255 at 8 bits, and 255.75 or more on that scale at the others.
    assert reply["aggregate_metrics"]["xpsnr_y"] == close(theirs + 0.03, 0.01)


def test_xpsnr_equals_ffmpeg(server, studio):
    log = ffmpeg("-i", studio.reference, "-i", studio.encode, "-lavfi xpsnr -f null -")
    theirs = float(log.partition("XPSNR  y:")[2].split()[0])
    reply = server.score(studio.reference, studio.encode, feature=["xpsnr"])
    assert reply["aggregate_metrics"]["xpsnr_y"] == close(theirs, 1e-3)
