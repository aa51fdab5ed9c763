import json
import random

import pytest

from support.media import ffmpeg
from support.server import codes
from vmaf_host import ToolError
from vmaf_host_scoring.metrics.grammar import parse_feature, parse_model
from vmaf_host_scoring.metrics.libvmaf import embedded_model

GEOMETRY = {"width": 640, "height": 272, "pixfmt": "420", "bitdepth": 8}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("playlist.mp4", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n"),
        ("a.ffconcat", "ffconcat version 1.0\nfile ref.mp4\n"),
    ],
)
def test_a_playlist_opens_nothing(server, studio, name, text):
    path = studio.folder / name
    path.write_text(text.format(studio.make("whole.ts", "-c copy")))
    assert server.refuse(studio.reference, path)["code"] == "playlist_refused"


def test_an_image_pattern_is_only_a_name(server, studio):
    ffmpeg("-i", studio.reference, "-frames:v 3", studio.folder / "shot%d.png")
    pattern = studio.folder / "shot%d.png"
    pattern.write_bytes((studio.folder / "shot1.png").read_bytes())
    assert server.score(pattern, pattern)["alignment"]["reference_frames"] == 1


def test_paths_inside_strings_pass_the_guard(server, studio, tmp_path):
    arguments = studio.raw_pair() | GEOMETRY
    (tmp_path / "m.json").write_bytes(embedded_model("vmaf_v0.6.1"))
    for outside in (
        {"model": f"path={tmp_path}/m.json"},
        {"feature": [f"cambi=heatmaps_path={tmp_path}/maps"]},
    ):
        assert server.fail("vmaf_score", **arguments, **outside)["code"] == "path_not_allowed"
    overload = f"version=vmaf_v1.0.16_3d0h:cambi.heatmaps_path={tmp_path}/maps"
    assert server.fail("vmaf_score", **arguments, model=overload)["code"] == "invalid_model"
    model = json.loads(embedded_model("vmaf_v1.0.16_3d0h"))
    model["model_dict"]["feature_opts_dicts"][0]["heatmaps_path"] = str(tmp_path / "maps")
    (studio.folder / "sly.json").write_text(json.dumps(model))
    assert (
        server.fail("vmaf_score", **arguments, model=studio.folder / "sly.json")["code"]
        == "invalid_model"
    )
    assert not (tmp_path / "maps").exists()


def test_heatmaps_are_written_once_inside_a_write_root(server, studio):
    arguments = (
        studio.raw_pair() | GEOMETRY | {"feature": [f"cambi=heatmaps_path={studio.folder}/maps"]}
    )
    server.call("vmaf_score", **arguments)
    assert (
        studio.folder / "maps/cambi_heatmap_scale_0_640x272_16b.gray"
    ).stat().st_size == 640 * 272 * 2 * 6
    assert server.fail("vmaf_score", **arguments)["code"] == "output_exists"


@pytest.mark.parametrize(
    ("pix_fmt", "stated", "truth"),
    [
        ("yuv420p", {"width": 1920, "height": 1080}, "640x272 420 8-bit"),
        ("yuv420p", {"bitdepth": 10}, "640x272 420 8-bit"),
        ("yuv420p10le", {}, "640x272 420 10-bit"),
    ],
)
def test_a_wrong_geometry_is_refused_with_the_likely_one(server, studio, pix_fmt, stated, truth):
    error = server.fail("vmaf_score", **studio.raw_pair(pix_fmt), **GEOMETRY | stated)
    assert error["code"] == "geometry_mismatch" and f"best first: {truth}" in error["hint"]


@pytest.mark.parametrize(
    "stated", [{"width": 272, "height": 640}, {"pixfmt": "444"}, {"height": 544}, {"bitdepth": 16}]
)
def test_a_wrong_geometry_that_divides_the_file_is_doubted(server, studio, stated):
    assert "geometry_suspect" in codes(
        server.call("vmaf_score", **studio.raw_pair(), **GEOMETRY | stated)
    )
    assert not codes(server.call("vmaf_score", **studio.raw_pair(), **GEOMETRY))


def test_an_encoded_file_is_not_taken_for_raw(server, studio):
    error = server.fail("vmaf_score", ref=studio.reference, dis=studio.encode, **GEOMETRY)
    assert "vmaf_score_encoded" in error["hint"]


def test_empty_foreign_and_corrupt_files(server, studio):
    fast = studio.make("fast.mp4", "-c copy -movflags faststart", source=studio.encode).read_bytes()
    y4m = studio.make("four.y4m", "-frames:v 4").read_bytes()
    middle = len(fast) * 2 // 3
    contents = {
        "empty.mp4": (b"", "empty_file"),
        "text.mp4": (b"hello " * 500, "unreadable_media"),
        "headless.mp4": (studio.encode.read_bytes()[:5000], "unreadable_media"),
        "cut.mp4": (fast[:middle], "corrupt_media"),
        "cut.mkv": (studio.make("whole.mkv", "-c copy").read_bytes()[:-9000], "corrupt_media"),
        "cut.y4m": (y4m[:-1000], "corrupt_media"),
        "holed.mp4": (
            fast[:middle] + bytes(range(256)) * 4 + fast[middle + 1024 :],
            "corrupt_media",
        ),
    }
    for name, (data, code) in contents.items():
        (studio.folder / name).write_bytes(data)
        assert server.refuse(studio.reference, studio.folder / name)["code"] == code, name
    assert "decode_errors" in codes(
        server.score(studio.reference, studio.folder / "holed.mp4", allow_errors=True)
    )


@pytest.mark.parametrize(
    ("arguments", "code", "named"),
    [
        ({"tiny_threads": 0}, "invalid_arguments", "tiny_model"),
        ({"backend": "cuda"}, "backend_unavailable", "cuda"),
        ({"hip_device": 0}, "backend_unavailable", "hip"),
        ({"gpumask": 1}, "engine_missing", "gpumask"),
        ({"feature": ["float_vif"]}, "engine_missing", "float_vif"),
        ({"feature": ["psrn"]}, "invalid_feature", "'psnr'"),
        ({"feature": ["psnr=enable_chrom=true"]}, "invalid_feature", "'enable_chroma'"),
        ({"feature": ["cambi=enc_width=12abc"]}, "invalid_feature", "enc_width"),
        ({"feature": ["psnr", "psnr=enable_mse=true"]}, "invalid_feature", "same names"),
        ({"model": "version=vmaf_v0.6.2"}, "unknown_model", "'vmaf_v0.6.1'"),
        ({"model": "version=vmaf_v0.6.1:cambi.enc_width=640"}, "invalid_model", "does not use"),
        ({"view_distance": 1.5}, "invalid_model", "1.5"),
        ({"precision": "18"}, "invalid_arguments", "precision"),
    ],
)
def test_no_argument_is_ignored(server, studio, arguments, code, named):
    error = server.refuse(studio.reference, studio.encode, **arguments)
    assert error["code"] == code and named in error["error"]


def test_the_grammar_round_trips_or_refuses():
    pieces = [
        "version",
        "path",
        "name",
        "=",
        "=",
        ":",
        ":",
        "disable_clip",
        "a",
        "1.5",
        "vif.x",
        "/",
        "\n",
        "é",
    ]
    chance, parsed = random.Random(2), 0
    for _ in range(20_000):
        text = "".join(chance.choices(pieces, k=chance.randint(0, 8)))
        for parse in (parse_model, parse_feature):
            try:
                value = parse(text)
            except ToolError:
                continue
            parsed += 1
            assert parse(str(value)) == value, text
    assert parsed > 500


@pytest.mark.slow
def test_a_sound_file_that_cannot_be_read_is_not_called_damaged(server, studio):
    huge = studio.make("huge.png", "-s 9000x8000 -frames:v 1 -pix_fmt gray -sws_flags neighbor")
    assert server.refuse(huge, huge)["code"] == "frame_too_large"
    refusal = server.refuse(picture := studio.make("still.jxl", "-frames:v 1"), picture)
    assert refusal["code"] == "unsupported_codec" and "JPEG XL" in refusal["error"]
