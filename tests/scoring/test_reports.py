import csv
import io
import json
import shutil
import statistics
from pathlib import Path

import pytest
from PIL import Image

from support.media import X264, judge
from support.server import Server, body, images, per_frame, run


@pytest.fixture(scope="module")
def long_pair(studio):
    return [
        studio.make(f"x4_{path.name}", "-c copy", source=path, before="-stream_loop 3")
        for path in (studio.reference, studio.encode)
    ]


@pytest.fixture(scope="module")
def truth(long_pair):
    return per_frame(judge(*long_pair))


@pytest.fixture(scope="module")
def report_id(server, long_pair):
    return server.score(*long_pair)["report_id"]


def test_the_summary(server, long_pair, truth):
    summary = server.score(*long_pair)["summary"]
    percentiles = statistics.quantiles(truth, n=100, method="inclusive")
    wanted = {
        "mean": statistics.mean(truth),
        "harmonic_mean": statistics.harmonic_mean([score + 1 for score in truth]) - 1,
        "min": min(truth),
        "p1": percentiles[0],
        "p5": percentiles[4],
    }
    assert {name: summary[name] for name in wanted} == pytest.approx(wanted, abs=1e-5)
    seconds = [statistics.mean(truth[n : n + 24]) for n in range(len(truth) - 23)]
    assert summary["worst_second"]["mean"] == pytest.approx(min(seconds), abs=1e-5)
    assert summary["bitrate_kbps"] == pytest.approx(long_pair[1].stat().st_size * 8 / 8008, rel=0.1)


def test_frames_are_left_out_whole_unless_asked_for(server, long_pair, studio):
    files = dict(zip(("reference_encoded", "distorted_encoded"), long_pair, strict=True))
    result = server.raw("vmaf_score_encoded", **files)
    assert len(result.content[0].text) <= 25_000
    assert "frames" not in body(result) and "get_report" in body(result)["omitted"]["frames"]
    assert "output" in server.score(*long_pair, output_fmt="xml")["omitted"]
    assert len(server.score(*long_pair, detail="frames")["frames"]) == 192
    assert "frames" not in server.score(studio.reference, studio.encode, detail="summary")


def test_pages_ranges_and_worst_stretches(server, report_id, truth):
    pages = [
        server.call("get_report", report_id=report_id, view="frames", page=n, page_size=50)
        for n in (1, 2, 3, 4)
    ]
    assert [score for page in pages for score in per_frame(page)] == pytest.approx(truth, abs=1e-6)
    assert "omitted" not in server.call(
        "get_report", report_id=report_id, view="frames", metrics=["all"]
    )
    ranged = server.call("get_report", report_id=report_id, start=1.001, end=2.002)["range"]
    assert ranged["mean"] == pytest.approx(statistics.mean(truth[24:48]), abs=1e-5)
    worst = server.call("get_report", report_id=report_id, view="worst", n=3)["worst"]
    assert [each["mean"] for each in worst] == sorted(each["mean"] for each in worst)
    assert all(truth[each["worst_frame"]] == pytest.approx(each["min"], abs=1e-6) for each in worst)
    starts = sorted(each["start"] for each in worst)
    assert starts[1] - starts[0] >= 1 and starts[2] - starts[1] >= 1


def test_the_plot_is_an_image_after_the_json(server, report_id):
    (png,) = images(server.raw("get_report", report_id=report_id, view="plot"))
    assert Image.open(io.BytesIO(png)).size == (1100, 460)


def test_exports(server, studio, report_id, truth, long_pair):
    path = Path(server.call("get_report", report_id=report_id, export="csv")["output"])
    assert [float(row["vmaf"]) for row in csv.DictReader(path.open())] == pytest.approx(
        truth, abs=1e-6
    )
    server.call("get_report", report_id=report_id, output=studio.folder / "r.json")
    assert per_frame(json.loads((studio.folder / "r.json").read_text())) == pytest.approx(
        truth, abs=1e-6
    )
    for taken in (
        {"output": studio.folder / "r.json"},
        {"output": long_pair[0], "overwrite": True},
    ):
        assert (
            server.fail("get_report", report_id=report_id, export="json", **taken)["code"]
            == "output_exists"
        )


@pytest.mark.posix
def test_the_page_is_self_contained_and_keeps_text_as_text(studio, tmp_path):
    hostile = shutil.copy(studio.encode, tmp_path / "<script>alert(1)<b>.mp4")
    assert (
        run(tmp_path, "score", studio.reference, hostile, "--html", tmp_path / "r.html").returncode
        == 0
    )
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert page.count(" src=") == page.count(' src="data:image/') == 4 * 3


def test_a_report_is_served_only_while_its_sources_are_allowed(server, report_id, tmp_path):
    with Server(server.home, "--allow", tmp_path) as other:
        for tool in ("get_report", "view_frame", "describe_worst_frames"):
            assert other.fail(tool, report_id=report_id)["code"] == "path_not_allowed"
    assert server.fail("get_report", report_id="../cache/x")["code"] == "unknown_report"


@pytest.mark.slow
def test_the_oldest_reports_are_dropped(studio, tmp_path):
    with Server(tmp_path, "--allow", studio.folder, VMAF_HOST_REPORTS_MB=0.025) as server:
        ids = [
            server.score(studio.reference, studio.encode, frame_cnt=40 - n)["report_id"]
            for n in range(4)
        ]
        assert server.fail("get_report", report_id=ids[0])["code"] == "unknown_report"
        assert server.call("get_report", report_id=ids[-1])["summary"]["coverage"] == 1


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_report_opens_whole(tmp_path, version):
    fixture, wanted = (
        Path(__file__).with_name(f"report_v{version}.json"),
        {"report_id": f"{version:016}"},
    )
    (tmp_path / "reports").mkdir()
    stored = json.loads(shutil.copy(fixture, tmp_path / f"reports/{version:016}.json").read_text())
    with Server(tmp_path, "--allow", "/videos") as server:
        for view in ("worst", "plot"):
            server.call("get_report", **wanted, view=view)
        whole = json.loads(
            Path(server.call("get_report", **wanted, export="json")["output"]).read_text()
        )
        stored["facts"]["summary"].setdefault("trusted", True)
        assert (
            whole.items()
            >= (stored["facts"] | {"pooled_metrics": stored["pooled_metrics"]}).items()
        )
        frames = server.call("get_report", **wanted, view="frames")
        assert per_frame(frames, stored["key"]) == pytest.approx(
            stored["metrics"][stored["key"]], abs=1e-6
        )
        assert server.fail("view_frame", **wanted)["code"] == "not_found"


def test_probe_media(server, studio, tmp_path):
    assert str(studio.folder) in server.call("probe_media")["roots"]
    folder = studio.folder / "listing"
    (folder / "sub").mkdir(parents=True)
    (folder / "notes.txt").write_text("x")
    (folder / "link.mp4").symlink_to(shutil.copy(studio.encode, tmp_path / "outside.mp4"))
    filters = "select='lt(n,20)+not(mod(n,3))',pad=640:360:0:44,setsar=4/3,setparams=range=pc"
    trapped = studio.lossless("listing/trapped.mp4", filters, "-fps_mode passthrough")
    listing = server.call("probe_media", path=folder)
    assert [(each["path"], each["size"]) for each in listing["media"]] == [
        (str(trapped), "640x360")
    ]
    assert listing["folders"] == [str(folder / "sub")]
    found = server.call("probe_media", path=trapped)
    assert {trap["code"] for trap in found["traps"]} == {
        "variable_frame_rate",
        "black_bars",
        "non_square_pixels",
        "full_range",
    }
    assert (
        found["video"]["frames"] == 29
        and server.call("probe_media", path=studio.encode)["traps"] == []
    )
    assert (
        server.call("probe_media", path=studio.raw_pair()["ref"])["likely_geometries"][0]["height"]
        == 272
    )
    assert server.fail("probe_media", path=tmp_path)["code"] == "path_not_allowed"


@pytest.mark.slow
def test_run_benchmark(tmp_path):
    with Server(tmp_path / "home", VMAF_BENCH_OUTDIR=tmp_path / "out") as server:
        reply = server.call("run_benchmark")
    ran = {row["resolution"] for row in reply["rows"] if row["status"] == "OK" and row["fps"] > 0}
    assert ran == {"576x324", "1920x1080", "3840x2160"} and reply["exit_code"] == 0
    skipped = [line.split()[1] for line in reply["stdout"].splitlines() if "SKIP" in line]
    assert [skipped.count(each) for each in ("cuda", "sycl", "hip", "metal")] == [3] * 4
    assert len(skipped) - skipped.count("gpu") == 12
    assert json.loads(next((tmp_path / "out").iterdir()).read_text())["rows"] == reply["rows"]


def test_a_range_has_its_own_bitrate(server, studio):
    uneven = studio.make("uneven.mp4", X264, "-g 24 -x264-params zones=0,23,q=45/24,47,q=15")
    first_half = studio.make("first_half.mp4", "-c copy -frames:v 24", source=uneven)
    rates = [
        server.score(studio.reference, uneven, end=1),
        server.score(studio.reference, first_half),
    ]
    assert rates[0]["summary"]["bitrate_kbps"] == pytest.approx(
        rates[1]["summary"]["bitrate_kbps"], rel=0.01
    )


def test_a_report_with_one_digit_changed_is_refused(server, studio):
    report_id = server.score(studio.reference, studio.encode, frame_cnt=3, cache=False)["report_id"]
    path = server.home / f"reports/{report_id}.json"
    text = path.read_text()
    for key in ('"version":', '"as_played":', '"vmaf":[', '"sha256":"'):
        at = text.index(key) + len(key)
        path.write_text(f"{text[:at]}{'1' if text[at] == '2' else '2'}{text[at + 1 :]}")
        assert server.fail("get_report", report_id=report_id)["code"] == "report_damaged"
