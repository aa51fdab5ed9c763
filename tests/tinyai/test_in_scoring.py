import json

import numpy as np
import onnxruntime
import pytest

from support.media import judge
from support.models import FEATURES, MODELS, WEIGHTS, build, linear, node, port, save
from support.server import Server, codes, per_frame, run

needs_shared = pytest.mark.skipif(not MODELS.exists(), reason="needs the shared models")
KEY = "vmaf_tiny_model"


@pytest.fixture(scope="module")
def raw(studio):
    return studio.raw_pair() | {"width": 640, "height": 272, "pixfmt": "420", "bitdepth": 8}


@pytest.fixture(scope="module")
def features(raw):
    report = judge(raw["ref"], raw["dis"], inputs="-s 640x272")
    return np.array([per_frame(report, f"integer_{name}") for name in FEATURES]).T


def lumas(path):
    return np.fromfile(path, np.uint8).reshape(-1, 408, 640)[:, :272]


def by_hand(model, *inputs):
    session = onnxruntime.InferenceSession(model if isinstance(model, bytes) else str(model))
    feeds = zip(session.get_inputs(), inputs, strict=True)
    return session.run(None, {each.name: np.float32(values) for each, values in feeds})[0]


def resized(pictures, size, method):
    """By ONNX's own Resize operator."""
    settings = {
        "bilinear": {"mode": "linear"},
        "bicubic": {"mode": "cubic", "cubic_coeff_a": -0.5},
        "nearest": {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"},
    }
    step = node("Resize", ["x", "", "", "size"], ["y"], **settings[method])
    model = build([step], [port("x", None)], [port("y", None)], size=[len(pictures), 1, *size])
    return by_hand(model.SerializeToString(), pictures[:, None] / 255)


def test_a_feature_model_gets_the_usual_features_whatever_the_main_model(
    server, folder, raw, features
):
    model = save(linear(), folder / "m.onnx", name="mine")
    for options in ({}, {"model": "vmaf_v0.6.1neg"}, {"no_prediction": True}):
        reply = server.call("vmaf_score", **raw, tiny_model=model, **options)
        assert per_frame(reply, "mine") == pytest.approx(features @ WEIGHTS[:, 0], abs=1e-3)
    assert reply["tiny_model"]["provider"] == "CPUExecutionProvider"
    save(linear(2 * WEIGHTS), model)
    doubled = server.call("vmaf_score", **raw, tiny_model=model, no_prediction=True)
    assert per_frame(doubled, "mine") == pytest.approx(2 * features @ WEIGHTS[:, 0], abs=1e-3)


def test_other_features_and_several_outputs(server, studio, folder):
    nodes = [node("Identity", ["features"], ["a"]), node("Neg", ["features"], ["b"])]
    two = build(nodes, [port("features", [1, 1])], [port("a", [1, 1]), port("b", [1, 1])])
    model = save(two, folder / "m.onnx", features=["psnr_y"], output_names=["up", 'd"own'])
    late = studio.lossless("late_by_3.mp4", "trim=start_frame=3", source=studio.encode)
    reply = server.score(studio.reference, late, tiny_model=model, frame_cnt=10)
    assert per_frame(reply, f"{KEY}_up") == pytest.approx(per_frame(reply, "psnr_y"), abs=1e-4)
    assert len(reply["frames"]) == 7 and reply["pooled_metrics"][f"{KEY}_d_own"]["max"] < 0


@pytest.mark.parametrize("method", ["bilinear", "bicubic", "nearest"])
def test_an_image_model_reads_the_distorted_frame(server, folder, raw, method):
    pattern = np.float32(np.random.default_rng(0).normal(size=(1, 1, 32, 40)))
    nodes = [node("Mul", ["x", "p"], ["m"]), node("ReduceSum", ["m"], ["y"], keepdims=0)]
    made = build(nodes, [port("x", [1, 1, 32, 40])], [port("y", [])], p=pattern)
    call = raw | {"tiny_model": save(made, folder / "m.onnx"), "tiny_resize": method}
    expected = (resized(lumas(raw["dis"]), (32, 40), method) * pattern).sum((1, 2, 3))
    beside = server.call("vmaf_score", **call)
    assert per_frame(beside, KEY) == pytest.approx(expected, abs=1e-3) and per_frame(beside)
    alone = server.call("vmaf_score", **call | {"ref": None}, no_reference=True, subsample=2)
    assert per_frame(alone, KEY) == per_frame(beside, KEY)[::2]
    assert list(alone["pooled_metrics"]) == [KEY]
    stored = server.call("get_report", report_id=alone["report_id"], view="frames")
    assert [frame["frameNum"] for frame in stored["frames"]] == [0, 2, 4]
    assert server.fail("vmaf_score", **call | {"tiny_resize": None})["code"] == "size_mismatch"


def test_what_cannot_be_honoured_is_refused(server, folder, raw):
    call = raw | {"tiny_model": save(linear(), folder / "m.onnx", quant_mode="dynamic")}
    for options, code in (
        ({"tiny_device": "cuda"}, "device_unavailable"),
        ({"dnn_ep": "openvino-npu"}, "device_unavailable"),
        ({"tiny_codec": "h264", "tiny_crf": 20}, "invalid_model"),
        ({"no_reference": True}, "invalid_model"),
    ):
        assert server.fail("vmaf_score", **call, **options)["code"] == code
    reply = server.call("vmaf_score", **call, tiny_fp16=True)
    assert {"not_quantised", "fp16_unused"} <= codes(reply)
    twin = save(linear(), folder / "m.int8.onnx")
    assert server.call("vmaf_score", **call)["tiny_model"]["path"] == str(twin)
    save(linear(), folder / "m.onnx", name="vmaf")
    assert "another metric" in server.fail("vmaf_score", **call)["error"]


def test_without_the_pack(studio, raw, tmp_path):
    with Server(tmp_path, "--allow", studio.folder, VMAF_HOST_PLUGINS="scoring,sidecars") as own:
        errors = [
            own.fail("vmaf_score", **raw, tiny_model=studio.encode),
            own.fail("vmaf_roi", reference=studio.encode, frame=0, saliency_model=studio.encode),
        ]
    assert all(each["code"] == "pack_missing" and "tinyai" in each["error"] for each in errors)


def test_onnx_files_are_listed_with_their_verdict(server):
    (folder := server.home / "models/onnx").mkdir(parents=True)
    save(linear(), folder / "fine.onnx", kind="fr")
    save(linear(before=[node("Cos", ["features"], ["x"])]), folder / "odd.onnx")
    listed = {each["name"]: each for each in server.call("list_models")["models"]}
    assert listed["fine"]["inputs"] == ["features: float32[?, 6]"]
    assert listed["fine"]["operators"] == ["MatMul"] and not listed["odd"]["gate"]["passed"]
    assert server.call("describe_model", name="fine")["feature_names"] == FEATURES


def offsets(server, raw, model, **options):
    size = {"width": 640, "height": 272, "frame": 1, "ctu_size": 16, "strength": 12}
    reply = server.call("vmaf_roi", reference=raw["ref"], **size, saliency_model=model, **options)
    return np.loadtxt(reply["qpfile"].splitlines())


def exact_offsets(saliency):
    return 12 * (1 - 2 * saliency.reshape(17, 16, 40, 16).mean((1, 3)))


def test_saliency_of_one_channel(server, folder, raw):
    same = build([node("Identity", ["x"], ["y"])], *[[port(n, [1, 1, 272, 640])] for n in "xy"])
    found = offsets(server, raw, save(same, folder / "s.onnx"))
    assert abs(found - exact_offsets(lumas(raw["ref"])[1] / 255)).max() <= 0.5001


@needs_shared
def test_the_shared_saliency_model(server, studio, raw):
    model = MODELS / "saliency_student_v1.onnx"
    frame = np.fromfile(raw["ref"], np.uint8).reshape(6, -1)[1].astype(float)
    y = (frame[: 640 * 272].reshape(272, 640) - 16) / 219
    u, v = (frame[640 * 272 :].reshape(2, 136, 320).repeat(2, 1).repeat(2, 2) - 128) / 224
    red, blue = y + 2 * (1 - 0.2126) * v, y + 2 * (1 - 0.0722) * u
    rgb = np.dstack([red, (y - 0.2126 * red - 0.0722 * blue) / 0.7152, blue]).clip(0, 1)
    picture = (rgb - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected = exact_offsets(by_hand(model, picture.transpose(2, 0, 1)[None]))
    assert np.ptp(expected) > 6 and abs(offsets(server, raw, model) - expected).max() < 0.55
    odd = studio.lossless("unpoolable.mp4", "scale=202:90,trim=end_frame=1")
    assert server.call("vmaf_roi", reference=odd, frame=0, saliency_model=model)["grid_cols"] == 4


@needs_shared
def test_the_shared_quality_models(server, studio, raw, features):
    def scaled(name):
        sidecar = json.loads((MODELS / f"{name}.json").read_text())
        return (features - sidecar["feature_mean"]) / sidecar["feature_std"]

    block = np.tile([*np.eye(16)[2], 0.5, (28 - 19) / (37 - 19)], (6, 1))
    alone = {"no_reference": True, "tiny_resize": "bilinear"}
    cases = {
        "vmaf_tiny_v2": ([features], {}),
        "vmaf_tiny_v4": ([features], {}),
        "fr_regressor_v1": ([scaled("fr_regressor_v1")], {}),
        "fr_regressor_v3": (
            [scaled("fr_regressor_v3"), block],
            {"tiny_codec": "HEVC", "tiny_crf": 28},
        ),
        "nr_metric_v1": ([resized(lumas(raw["dis"]), (224, 224), "bilinear")], alone),
    }
    for name, (inputs, options) in cases.items():
        model = MODELS / f"{name}.onnx"
        reply = server.call("vmaf_score", **raw, tiny_model=model, **options)
        assert per_frame(reply, KEY) == pytest.approx(by_hand(model, *inputs), abs=2e-3), name
    encoded = server.score(None, studio.encode, tiny_model=model, frame_cnt=6, **alone)
    assert per_frame(encoded, KEY) == per_frame(reply, KEY)


def test_a_model_decides_like_any_metric(server, studio, folder, raw, features, tmp_path):
    model = save(linear(), folder / "m.onnx", name="mine")
    reply = server.call("vmaf_score", **raw, tiny_model=model, metric="mine")
    assert reply["summary"]["mean"] == pytest.approx((features @ WEIGHTS).mean(), abs=1e-3)
    assert "vmaf" not in reply["pooled_metrics"]
    nodes = [node("ReduceMean", ["x"], ["y"], keepdims=0)]
    image = save(build(nodes, [port("x", [1, 1, 272, 640])], [port("y", [])]), folder / "i.onnx")
    command = "score", raw["dis"], "--width", 640, "--height", 272, "--tiny-model", image
    alone, again = (json.loads(run(tmp_path, *command, "--json").stdout) for _ in range(2))
    assert alone["summary"]["mean"] == pytest.approx(lumas(raw["dis"]).mean() / 255, abs=1e-4)
    assert (alone["engine"], alone["version"]) == ("onnxruntime", onnxruntime.__version__)
    assert alone["summary"]["trusted"] and again["cached"]
    shown = run(tmp_path, *command, "--html", tmp_path / "page.html", "--fail-under", 1)
    assert shown.stdout.startswith("No reference") and shown.returncode == 1
