"""The library, as a script uses it."""

import subprocess
import sys

import numpy as np
import pytest

from support.library import make_library
from support.media import close, ffmpeg, judge, mean
from support.packs import examples
from support.server import environment, per_frame
from vmaf_host import ToolError
from vmaf_host_scoring import read_frames, score, score_all, score_arrays
from vmaf_host_scoring.api import Source


@pytest.fixture(scope="module")
def planes(studio):
    """Six frames of each side, split by hand."""

    def split(path):
        frames = np.fromfile(path, np.uint8).reshape(6, -1)
        parts = np.split(frames, [640 * 272, 640 * 340], axis=1)
        shapes = (6, 272, 640), (6, 136, 320), (6, 136, 320)
        return list(zip(*map(np.reshape, parts, shapes), strict=True))

    return [split(path) for path in studio.raw_pair().values()]


def test_the_examples_run_and_store_nothing(tmp_path):
    script = "\n".join(examples("README.md") + examples("docs/guides/python.md", "## Compare"))
    folder = make_library(tmp_path / "videos")
    before = set(tmp_path.rglob("*"))
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", script],
        cwd=folder,
        env=environment(tmp_path / "home"),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "") and set(tmp_path.rglob("*")) == before
    expected = mean(judge(folder / "source.mp4", folder / "crf30.mp4"))
    assert float(done.stdout.split()[0]) == close(expected) and "not_found dis: " in done.stdout


def test_files_give_a_typed_report(studio):
    late = studio.lossless("encode_from_3.mp4", "trim=start_frame=3", source=studio.encode)
    clean, moved = score_all(str(studio.reference), [studio.encode, str(late)], feature="psnr")
    truth = judge(studio.reference, studio.encode, "feature=name=psnr")
    assert clean.summary.mean == close(mean(truth)) and clean.warnings == ()
    assert clean.columns["vmaf"] == close(per_frame(truth))
    assert moved.columns["psnr_y"] == close(per_frame(truth, "psnr_y")[3:])
    assert [each.code for each in moved.warnings] == [
        "frame_offset"
    ] and moved.alignment.offset == 3
    with pytest.raises(ToolError, match="did you mean 'metric'"):
        score(studio.reference, late, metrik="psnr_y")


def test_arrays_planes_and_iterators_score_as_their_files_do(studio, planes):
    truth = judge(*studio.raw_pair().values(), "feature=name=psnr", inputs="-s 640x272")
    lumas = [np.array([frame[0] for frame in side]) for side in planes]

    def through_one_buffer(frames):
        buffer = np.empty_like(frames[0])
        for frame in frames:
            buffer[:] = frame
            yield buffer

    for sides in (lumas, planes, list(map(through_one_buffer, lumas))):
        report = score_arrays(*sides, feature="psnr")
        assert report.columns["vmaf"] == close(per_frame(truth))
        assert ("psnr_cb" in report.columns) == (sides is planes)
    assert score_arrays(*planes, metric="psnr_cr").summary.mean == close(mean(truth, "psnr_cr"))


@pytest.mark.slow
def test_a_long_iterator_is_read_once():
    errors = np.random.default_rng(0).integers(1, 40, 3100)
    sides = ((np.full((16, 16), 100 + n, np.uint8) for n in each) for each in (0 * errors, errors))
    assert score_arrays(*sides, metric="psnr_y").columns["psnr_y"] == close(
        20 * np.log10(255 / errors)
    )


@pytest.mark.parametrize(
    ("change", "options", "said"),
    [
        (lambda luma: luma[:5], {}, "has 5 frames and ref 6"),
        (lambda luma: np.concatenate([luma, luma]), {}, "has 6 frames and dis 12"),
        (lambda luma: luma[:, :100], {}, "dis is 640x100"),
        (lambda luma: [*luma[:5], luma[5, :100]], {}, "frame 5"),
        (lambda luma: luma / 255, {}, "float64"),
        (lambda luma: luma.astype(np.uint16), {}, "bitdepth is None"),
        (lambda luma: luma[0], {}, "shape"),
        (lambda luma: np.stack([luma] * 3, axis=-1), {}, "shape"),
        (lambda luma: [], {}, "no frames"),
        (lambda luma: luma, {"model": "vmaf_v1.0.16_3d0h"}, "luma alone"),
        (lambda luma: luma, {"metric": "psnr_cb"}, "no metric 'psnr_cb'"),
        (lambda luma: luma, {"crop": "auto"}, "crop would do nothing"),
    ],
)
def test_doubtful_arrays_are_refused(planes, change, options, said):
    luma = np.array([frame[0] for frame in planes[0]])
    with pytest.raises(ToolError, match=said):
        score_arrays(luma, change(luma), **options)


@pytest.mark.parametrize(
    ("name", "options", "planar"),
    [
        ("uyvy.avi", "-c:v rawvideo -pix_fmt uyvy422", "yuv422p"),
        ("rgb.mov", "-c:v png", "yuv444p"),
        ("nv12.nut", "-c:v rawvideo -pix_fmt nv12", "yuv420p"),
        ("turned.mp4", "-c copy", "yuv420p"),
    ],
)
def test_plane_0_is_upright_luma(studio, tmp_path, name, options, planar):
    turn = "-display_rotation 90" if name.startswith("turned") else ""
    path = studio.make(name, options, "-frames:v 2", before=turn)
    ffmpeg("-i", path, f"-frames:v 1 -pix_fmt {planar} -f rawvideo", tmp_path / "first.yuv")
    luma = next(read_frames(str(path))).plane(0)
    expected = np.fromfile(tmp_path / "first.yuv", np.uint8, luma.size).astype(int)
    assert (
        luma.shape == ((640, 272) if turn else (272, 640))
        and abs(luma.ravel() - expected).max() <= 1
    )
    if not turn:
        assert abs(next(Source((path,)).open().frames()).plane(0).ravel() - expected).max() <= 1


def test_slips_that_would_give_a_plausible_number(studio, planes):
    picture = np.dstack([planes[0][0][0]] * 3)
    with pytest.raises(ToolError, match="RGB"):
        score_arrays(picture, picture + 1, metric="psnr_y")
    with pytest.raises(ToolError, match="8-bit frames"):
        score_arrays(read_frames(studio.reference), read_frames(studio.encode), bitdepth=10)
    wide = [[frame[0].astype("u2") for frame in side] for side in planes]
    assert not score_arrays(*wide, bitdepth=10, metric="psnr_y", fps="30000/1001").summary.trusted
    with pytest.raises(ValueError, match="read-only"):
        next(read_frames(studio.encode)).plane(0)[:] = 0
    for call, said in (
        (lambda: score(picture, picture), "one path"),
        (lambda: score_all(studio.reference, str(studio.encode)), "list"),
        (lambda: list(read_frames("nowhere.mp4")), "^nowhere.mp4 does not exist"),
    ):
        with pytest.raises(ToolError, match=said):
            call()
