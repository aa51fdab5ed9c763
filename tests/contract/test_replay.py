"""The same calls to `vmaf-mcp` and to us: its keys must be among ours, and its numbers agree."""

import csv
import os
import re
import shutil
from contextlib import chdir

import pyarrow.csv
import pyarrow.parquet
import pytest

from support.library import make_library
from support.media import ffmpeg
from support.server import Server, body

PEER, PROGRAM = os.environ.get("VMAF_MCP_PEER"), os.environ.get("VMAF_BIN")
pytestmark = pytest.mark.skipif(
    not (PEER and PROGRAM and shutil.which("ffprobe")), reason="needs VMAF_MCP_PEER and VMAF_BIN"
)

# These describe the program, the machine or the moment, so only their presence is compared.
OWN_VALUES = {
    "version", "fps", "binary_path", "latency_ms", "backend_used", "png", "description", "stderr",
    "mismatched_model_warning", "error", "models", "extractors", "compiled_in",
}  # fmt: skip
TOLERANCE = 5e-4  # libvmaf 3.2.0 rounds motion otherwise than the 3.0.0 in VMAFx's program
SIZE = {"width": 576, "height": 324}
RAW = {"ref": "source.yuv", "dis": "crf30.yuv", **SIZE, "pixfmt": "420", "bitdepth": 8}
DEEP = {"ref": "source10.yuv", "dis": "crf3010.yuv", "pixfmt": "422", "bitdepth": 10}
TABLE = {"features": "ratings.parquet"}
CALLS = [
    ("vmaf_score", RAW),
    ("vmaf_score", RAW | {"precision": "max", "model": "version=vmaf_4k_v0.6.1"}),
    ("vmaf_score", RAW | {"model": "version=vmaf_v0.6.1neg", "subsample": 3, "threads": 2}),
    ("vmaf_score", RAW | {"feature": ["psnr", "float_ssim", "cambi"], "frame_cnt": 5}),
    ("vmaf_score", RAW | {"frame_skip_ref": 2, "frame_skip_dist": 2, "backend": "cpu"}),
    ("vmaf_score", RAW | {"enable_transform": True, "disable_clip": True}),
    ("vmaf_score", RAW | DEEP),
    ("vmaf_score", RAW | {"output_fmt": "csv"}),
    ("vmaf_score", RAW | {"output_fmt": "sub"}),
    ("vmaf_score_encoded", {"reference_encoded": "source.mp4", "distorted_encoded": "crf38.mp4"}),
    ("describe_worst_frames", RAW | {"n": 3}),
    ("vmaf_per_shot", {"reference": "source.yuv", **SIZE, "diff_threshold": 12}),
    ("vmaf_per_shot", {"reference": "source.yuv", **SIZE, "format": "csv"}),
    ("vmaf_roi", {"reference": "source.yuv", **SIZE, "frame": 2}),
    ("vmaf_roi", {"reference": "source.yuv", **SIZE, "frame": 2, "encoder": "svt-av1"}),
    ("eval_model_on_split", TABLE | {"model": "first.onnx", "split": "train"}),
    ("compare_models", TABLE | {"models": ["second.onnx", "first.onnx"]}),
    ("probe_backend", {"backend": "cpu"}),
    ("probe_backend", {"backend": "cuda"}),
    *((tool, {}) for tool in ("list_backends", "vmaf_version", "list_models", "list_extractors")),
]  # fmt: skip


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = make_library(tmp_path_factory.mktemp("videos"), "576x324")
    for name in ("source", "crf30"):
        ffmpeg("-i", folder / f"{name}.mp4", "-pix_fmt yuv422p10le", folder / f"{name}10.yuv")
    table = pyarrow.csv.read_csv(folder / "ratings.csv")
    pyarrow.parquet.write_table(table, folder / "ratings.parquet")
    # One configuration; only the command differs.
    variables = {"VMAF_MCP_ALLOW": folder, "VMAF_BIN": PROGRAM}
    home = tmp_path_factory.mktemp("home")
    with (
        chdir(home),  # the peer writes to its working folder
        Server(home, command=PEER, **variables) as theirs,
        Server(home, **variables) as ours,
    ):
        yield folder, theirs, ours


def differences(theirs, ours, place=""):
    if isinstance(theirs, dict):
        for key, value in theirs.items():
            if key not in ours:
                yield f"{place}.{key} is missing"
            elif key not in OWN_VALUES:
                yield from differences(value, ours[key], f"{place}.{key}")
    elif isinstance(theirs, list) and len(theirs) == len(ours):
        for index, pair in enumerate(zip(theirs, ours, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif ours != (pytest.approx(theirs, abs=TOLERANCE) if isinstance(theirs, float) else theirs):
        yield f"{place}: {str(theirs)[:200]} against our {str(ours)[:200]}"


def by_name(text, kind):
    """Each frame's values. The text is each libvmaf's own, in its order and with its names."""
    if kind == "csv":
        rows = list(csv.DictReader(text.splitlines()))
    else:
        rows = [dict(re.findall(r"(\w+): ([^|]+)", line)) for line in text.splitlines()]
    return [
        {k: float(v) for k, v in row.items() if k not in ("", "integer_motion")} for row in rows
    ]


@pytest.mark.parametrize(("tool", "arguments"), CALLS)
def test_the_replies_agree(both, tool, arguments):
    folder, peer, ours = both

    def located(value):
        if isinstance(value, list):
            return list(map(located, value))
        return folder / value if (folder / str(value)).exists() else value

    arguments = {key: located(value) for key, value in arguments.items()}
    expected = peer.raw(tool, **arguments)
    assert not expected.is_error, expected.content[0].text
    replies = body(expected), ours.call(tool, **arguments)
    for reply in replies if "output_fmt" in arguments else ():
        reply["output"] = by_name(reply["output"], arguments["output_fmt"])
    found = list(differences(*replies))
    assert not found, "\n".join(found)
