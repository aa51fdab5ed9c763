"""Models that convert their frames, v1's procedure, and what a reply may say of HDR."""

import json
import re
import shlex

import pytest

from support.media import X264, ffmpeg
from support.server import Server, codes, run
from vmaf_host_scoring.metrics.models import built_in_models

TARGET = {
    "colorspace": {
        "range": "limited",
        "primaries": "bt2020",
        "trc": "smpte2084",
        "matrix": "ictcp",
    },
    "pixel_format": "420",
    "bit_depth": 16,
}
TO_TARGET = "t=smpte2084:p=bt2020:m=ictcp:r=limited,format=yuv420p16le"
CURVES = {"pq": "smpte2084", "hlg": "arib-std-b67"}
WORDS = re.compile("excellent|good|fair|poor|bad")
V1 = "vmaf_v1.0.16_3d0h"


def hdr_model(path, target=TARGET, **more):
    """Netflix's v1 model for SDR, with the features and the field of its model for HDR."""
    model = json.loads(built_in_models()[V1])
    cambi, _, adm, _ = model["model_dict"]["feature_opts_dicts"]
    cambi["cambi_eotf"] = "pq"
    adm |= {"adm_csf_mode": 3, "adm_skip_scale0": True}
    model["model_dict"] |= ({"conversion_target": target} if target else {}) | more
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(model))
    return path


def hdr_pair(studio, curve, size="640x272", encode_size=None, frames=4):
    sdr = "tin=bt709:pin=bt709:min=bt709:rin=limited"
    steps = f"loop=3:48,zscale=s={size}:{sdr}:t={CURVES[curve]}:p=bt2020:m=bt2020nc:npl=300"
    name = f"{curve}_{size}_{frames}"
    reference = studio.lossless(f"{name}.mp4", f"{steps},format=yuv420p10le", f"-frames:v {frames}")
    smaller = f"-s {encode_size or size} -crf 30"
    return reference, studio.make(f"{name}_{encode_size}.mp4", X264, smaller, source=reference)


def by_zscale(pair, folder, scalings=("", "")):
    plain, log = hdr_model(folder / "plain.json", None), folder / "log.json"
    # On several threads, zscale's slices differ from zimg's whole frame by up to 39 in 65535.
    sides = "".join(
        f"[{n}]zscale=threads=1:{each}{TO_TARGET}[s{n}];" for n, each in enumerate(scalings)
    )
    graph = f"{sides}[s1][s0]libvmaf=model=path={plain.name}:log_fmt=json:log_path={log.name}"
    ffmpeg("-i", pair[0], "-i", pair[1], "-lavfi", graph, "-f null -", cwd=folder)
    return json.loads(log.read_text())["pooled_metrics"]["vmaf"]["mean"]


@pytest.mark.parametrize("curve", CURVES)
def test_a_models_target_is_honoured(server, studio, tmp_path, curve):
    pair = hdr_pair(studio, curve)
    reply = server.score(*pair, model=hdr_model(studio.folder / "hdr.json"))
    assert reply["summary"]["mean"] == pytest.approx(by_zscale(pair, tmp_path), abs=0.1)
    assert f"from {curve.upper()} to 640x272 420 16-bit, ictcp" in str(reply["conversions"])
    assert "hdr_uncalibrated" not in codes(reply) and WORDS.search(reply["summary"]["text"])


@pytest.mark.parametrize(
    ("sizes", "filters"),
    [
        (("1920x1080", "960x540"), ("bilinear", "bicubic")),
        pytest.param(("640x360", "640x360"), ("bicubic", "bicubic"), marks=pytest.mark.slow),
        pytest.param(("2560x1440", "1280x720"), ("lanczos", "bicubic"), marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_each_side_is_scaled_straight_to_the_display(server, studio, tmp_path, sizes, filters):
    pair = hdr_pair(studio, "pq", *sizes, frames=2)
    model = hdr_model(studio.folder / "1080.json", TARGET | {"resolution": {"display": 1080}})
    expected = by_zscale(pair, tmp_path, [f"s=1920x1080:f={each}:" for each in filters])
    assert server.score(*pair, model=model)["summary"]["mean"] == pytest.approx(expected, abs=0.1)


def test_encodes_of_several_sizes_score_as_they_do_alone(server, studio):
    reference, whole = hdr_pair(studio, "pq")
    encodes = [whole, *(hdr_pair(studio, "pq", encode_size=e)[1] for e in ("480x204", "320x136"))]
    options = {"model": hdr_model(studio.folder / "hdr.json"), "cache": False}
    rows = server.call("compare_encodes", reference=reference, encodes=encodes, **options)[
        "encodes"
    ]
    for row in rows:
        alone = server.score(reference, row["path"], **options)
        assert row["as_played"] == alone["summary"]["as_played"]
        assert row["calibrated"] == alone["calibrated"]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"temporal_pooling": "hysteresis"}, "temporal_pooling"),
        ({"score_transform": {"p3": 1}}, "score_transform.p3"),
        ({"conversion_target": TARGET | {"frame_rate": 30}}, "conversion_target.frame_rate"),
        ({"conversion_target": TARGET | {"bit_depth": 14}}, "conversion_target.bit_depth is 14"),
        ({"conversion_target": TARGET | {"resolution": {"width": 9}}}, "resolution.width"),
        ({"conversion_target": {"bit_depth": 16}}, "colorspace needs"),
    ],
)
def test_a_field_that_is_not_implemented_is_refused(server, studio, fields, named):
    model = hdr_model(studio.folder / "odd.json", None, description="harmless", **fields)
    error = server.refuse(*hdr_pair(studio, "pq"), model=model)
    assert error["code"] == "invalid_model" and named in error["error"]


def test_a_model_for_hdr_refuses_sdr(server, studio):
    model = hdr_model(studio.folder / "hdr.json")
    assert "not tagged PQ" in server.refuse(studio.reference, studio.encode, model=model)["error"]


def test_auto_takes_a_model_for_hdr_once_it_is_in_the_home(studio, tmp_path):
    pair = hdr_pair(studio, "hlg")
    with Server(tmp_path, "--allow", studio.folder) as server:
        before = server.score(*pair, model="auto")
        (warning,) = (each for each in before["warnings"] if each["code"] == "hdr_uncalibrated")
        assert "model/hdr_vmaf_v1.1.8" in warning["message"] and V1 in before["model"]
        for name in ("hfr_3d0h", "3d0h", "1d5h_2160"):
            hdr_model(tmp_path / f"models/hdr_vmaf_v1.1.8/hdr_vmaf_v1.1.8_{name}.json")
        after = server.score(*pair, model="auto")
        assert "hdr_vmaf_v1.1.8_3d0h" in after["model"] and "hdr_uncalibrated" not in codes(after)
        assert after["summary"] == server.score(*pair, model="hdr_vmaf_v1.1.8_3d0h")["summary"]
        assert V1 in server.score(studio.reference, studio.encode, model="auto")["model"]


def test_no_word_without_a_calibration(server, studio):
    reference, encode = hdr_pair(studio, "pq")
    assert not WORDS.search(server.score(reference, encode)["summary"]["text"])
    across = server.score(reference, hdr_pair(studio, "hlg")[1], allow_hdr_mismatch=True)
    assert not WORDS.search(across["summary"]["text"]) and "calibrated" not in across
    sdr = server.score(studio.reference, studio.encode)
    assert WORDS.search(sdr["summary"]["text"]) and "calibrated" not in sdr


@pytest.mark.parametrize("frames", [12, 150])
def test_an_hdr_pair_also_gets_a_calibrated_figure(server, studio, frames):
    reference, encode = hdr_pair(studio, "pq", "320x136", frames=frames)
    late = studio.lossless(f"late_{frames}.mp4", "trim=start_frame=2", source=encode)
    for each in (encode, late):
        reply, named = server.score(reference, each), server.score(reference, each, metric="cvvdp")
        found, exact = reply["calibrated"], named["summary"]["mean"]
        assert found["metric"] == "cvvdp" and found["exact"] == (frames == 12)
        assert found["low"] - 1e-5 <= exact <= found["high"] + 1e-5 < found["low"] + 0.5
        assert found["text"] in reply["summary"]["text"] and "calibrated" not in named
        assert server.score(reference, each)["calibrated"] == found  # from the stored report


def test_check_and_tune_say_what_they_reached(studio, tmp_path):
    reference, _ = hdr_pair(studio, "hlg", "320x136", frames=12)
    tuned = tmp_path / "tuned.mp4"
    said = run(tmp_path, "tune", reference, "--target", 85, "--preset", "ultrafast", "-o", tuned)
    scored = run(tmp_path, "score", reference, tuned, "--metric", "cvvdp", "--json").stdout
    figure = f"gives {json.loads(scored)['summary']['mean']:.3f} JOD"
    assert figure in said.stdout
    assert figure in run(tmp_path, "check", "--master", reference, tuned).stdout


def test_a_v1_model_gives_one_number(server, studio, tmp_path):
    rung = studio.make("v1_rung.mp4", X264, "-s 480x204 -crf 34")
    pair, brief = (studio.reference, rung), {"frame_cnt": 4}
    (copy := studio.folder / "v1_copy.json").write_bytes(built_in_models()[V1])
    means = [server.score(*pair, model=m, **brief)["summary"]["mean"] for m in (V1, "auto", copy)]
    told = "\\\\:cambi.enc_width=480\\\\:cambi.enc_height=204\\\\:cambi.enc_bitdepth=8"
    deep = "trim=end_frame=4,scale=640:272:flags=bicubic,format=yuv420p10le"
    graph = f"[0]{deep}[a];[1]{deep}[b];[b][a]libvmaf=model=version={V1}{told}"
    log = ffmpeg("-i", pair[0], "-i", pair[1], "-lavfi", shlex.quote(graph), "-f null -")
    assert means == [means[0]] * 3
    assert means[0] == pytest.approx(float(log.partition("VMAF score: ")[2].split()[0]), abs=0.01)
    own = server.score(*pair, model=f"version={V1}:cambi.enc_bitdepth=10", **brief)
    assert "480x204 10-bit encode" in str(own["conversions"])
    assert own["model"].count("enc_bitdepth") == 1
