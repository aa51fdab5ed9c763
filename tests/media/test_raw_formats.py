"""Raw files in every format that VMAFx's clients name, against the planes that ffmpeg writes."""

import numpy as np
import pytest

from support.media import close, judge, mean
from vmaf_host import ToolError
from vmaf_host_scoring import RawSide, read_frames

FORMATS = {
    "yuv420p": ["nv12"],
    "yuv422p": ["nv16", "yuyv422", "uyvy422"],
    "yuv444p": ["nv24", "vuyx", "ayuv"],
    "yuv420p10le": ["p010"],
    "yuv422p10le": ["p210", "y210", "v210"],
    "yuv444p10le": ["p410", "xv30"],
    "yuv422p12le": ["y212"],
    "yuv444p12le": ["xv36"],
    "yuv420p16le": ["p016"],
    "yuv422p16le": ["p216"],
    "yuv444p16le": ["p416"],
}


def samples(path, **raw):
    frames = read_frames(path, RawSide(width=100, height=50, **raw))
    return np.concatenate([frame.plane(n).ravel() for frame in frames for n in range(3)])


def small(studio, pix_fmt):
    options = f"-frames:v 2 -s 100x50 -pix_fmt {pix_fmt} -f rawvideo"
    path = studio.make(f"small_{pix_fmt}.yuv", options)
    return path, np.fromfile(path, "<u2" if pix_fmt.endswith("le") else "u1")


@pytest.mark.parametrize(("planar", "name"), [(p, n) for p in FORMATS for n in FORMATS[p]])
def test_a_packed_file_gives_the_same_samples(studio, planar, name):
    path, truth = small(studio, planar)
    coding = "-c:v v210" if name == "v210" else f"-pix_fmt {name}{planar[-2:] * ('le' in planar)}"
    before = f"-f rawvideo -s 100x50 -pix_fmt {planar}"
    packed = studio.make(f"small_{name}.raw", coding, "-f rawvideo", source=path, before=before)
    assert np.array_equal(samples(packed, pixfmt=name), truth)


@pytest.mark.parametrize(("depth", "shift"), [(9, 1), (14, 2)])
def test_an_unusual_depth_is_raised_without_loss(studio, depth, shift):
    path, truth = small(studio, f"yuv420p{depth}le")
    assert np.array_equal(samples(path, bitdepth=depth), truth << shift)


def test_luma_alone_and_samples_in_the_high_bits(studio, tmp_path):
    path, truth = small(studio, "gray")
    found = samples(path, pixfmt="400").reshape(2, -1)
    assert np.array_equal(found[:, :5000].ravel(), truth) and (found[:, 5000:] == 128).all()
    path, truth = small(studio, "yuv444p10le")
    (truth << 6).tofile(high := tmp_path / "high.yuv")
    assert np.array_equal(samples(high, pixfmt="yuv444p16msb", bitdepth=10), truth)
    with pytest.raises(ToolError, match="in the low bits"):
        samples(path, pixfmt="p410")


def test_a_client_scores_such_files(server, studio):
    pair, size = studio.raw_pair("p010le"), {"width": 640, "height": 272, "pixfmt": "p010"}
    truth = judge(*pair.values(), inputs="-f rawvideo -s 640x272 -pix_fmt p010le")
    reply = server.call("vmaf_score", **pair, **size, threads=0)
    assert reply["summary"]["mean"] == close(mean(truth)) and reply["summary"]["trusted"]
    assert "p010 has 10 bits" in server.fail("vmaf_score", **pair, **size, bitdepth=8)["error"]


@pytest.mark.parametrize(
    ("written", "right", "wrong"),
    [
        ("yuv420p9le", ("420", 9), ("420", 10)),
        ("uyvy422", ("uyvy422", 8), ("yuyv422", 8)),
        ("yuyv422", ("yuyv422", 8), ("uyvy422", 8)),
        ("yuv420p", ("420", 8), ("nv12", 8)),
        ("p010le", ("p010", 10), ("420", 16)),
    ],
)
def test_a_wrong_format_that_fits_the_file_is_not_trusted(server, studio, written, right, wrong):
    files = studio.raw_pair(written) | {"width": 640, "height": 272}
    replies = [server.call("vmaf_score", **files, pixfmt=f, bitdepth=n) for f, n in (right, wrong)]
    assert [each["summary"]["trusted"] for each in replies] == [True, False]
