"""Packs of outsiders: the template's metric, and the examples of docs/extending/scoring.md."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image

from support.media import X264, close, ffmpeg, judge
from support.packs import ROOT, examples, install
from support.server import Server, body, codes, images, per_frame

# Counts the frames that are decoded and signed of any file named counted.mp4.
COUNTER = """
import os
from vmaf_host_media.pictures import encoded
from vmaf_host_scoring.run import reader

def logged(what, function):
    def wrapper(*arguments):
        with open(os.environ["COUNTS"], "a") as file:
            file.write(what + "\\n")
        return function(*arguments)
    return wrapper

class Counted(encoded.EncodedVideo):
    def frames(self, first=0):
        yield from map(logged("decoded", lambda frame: frame), super().frames(first))

class Reader:
    def accepts(self, source):
        return source.paths[0].name == "counted.mp4"

    def open(self, source, **decoding):
        return Counted(source.paths, **decoding)

reader.signature = logged("signed", reader.signature)

@hookimpl
def scoring__sources():
    return [Reader()]
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    install(site, "page", "\n".join(examples("docs/extending/scoring.md")))
    install(site, "counter", COUNTER)
    install(site, "example", "from vmaf_host_example import *")
    shutil.copytree(ROOT / "plugins/example/src", site, dirs_exist_ok=True)
    return site


@pytest.fixture(scope="module")
def server(site, studio):
    with Server(
        site / "home", "--allow-write", studio.folder, PYTHONPATH=site, COUNTS=site / "counts"
    ) as own:
        yield own


def planes(path, size=(272, 640)):
    ffmpeg("-i", path, "-pix_fmt yuv444p -f rawvideo", raw := path.with_suffix(".444"))
    return np.fromfile(raw, np.uint8).reshape(-1, 3, *size)


def errors(reference, distorted, size=(272, 640)):
    return np.abs(planes(reference, size)[:, 0].astype(int) - planes(distorted, size)[:, 0])


def test_the_templates_metric_in_a_score_a_plot_and_a_ranking(server, studio):
    # Its error rises and falls, so that the plot has a shape whatever the footage.
    encode = studio.make("pulsing.mp4", "-vf 'eq=brightness=0.03*sin(n/6):eval=frame'", X264)
    expected = errors(studio.reference, encode).mean((1, 2))
    reply = server.score(studio.reference, encode, metric="mae")
    assert per_frame(reply, "mae") == close(expected) and list(reply["pooled_metrics"]) == ["mae"]
    assert server.score(studio.reference, encode, metric="mae")["cached"]
    (plot,) = images(server.raw("get_report", report_id=reply["report_id"], view="plot"))
    # The line is the only blue thing, and its height follows the scores.
    pixels = np.array(Image.open(io.BytesIO(plot)).convert("RGB"), int)
    blue = np.abs(pixels[60:] - (31, 111, 196)).sum(2) < 90
    across = np.flatnonzero(blue.any(0))
    heights = [np.flatnonzero(blue[:, x]).mean() for x in across]
    drawn = np.interp(np.linspace(across[0], across[-1], len(expected)), across, heights)
    assert np.corrcoef(drawn, expected)[0, 1] < -0.95
    groups = {
        preset: [
            studio.make(f"{preset}{n}.mp4", f"-c:v libx264 -preset {preset} -crf {n}")
            for n in (26, 31, 36)
        ]
        for preset in ("ultrafast", "medium")
    }
    ranking = body(
        server.raw(
            "compare_encodes", reference=studio.reference, groups=groups, metric="mae", plot=True
        )
    )
    truth = {str(p): errors(studio.reference, p).mean() for each in groups.values() for p in each}
    assert [row["path"] for row in ranking["encodes"]] == sorted(truth, key=truth.get)
    assert ranking["bd_rate"][0]["percent"] < 0 and not ranking["higher_is_better"]
    assert ranking["encodes"][0]["beaten_by"] is None


@pytest.mark.slow
def test_the_templates_metric_in_a_crf_search(server, studio):
    source, output = studio.lossless("to_tune.mp4", "scale=320:136"), studio.folder / "by_mae.mp4"
    call = {"src": source, "metric": "mae", "preset": "veryfast", "encoders": "libx264"}
    (row,) = server.call("run_compare", **call, target=2.5, output=output)["rows"]
    measured = errors(source, output, (136, 320)).mean()
    assert 2.4 < measured <= 2.5 and row["score"] == close(measured) and row["encodes"] <= 7
    assert not [key for key in row if "vmaf" in key]
    assert "p95" in server.fail("run_compare", **call, target=2.5, statistic="p5")["hint"]


@pytest.mark.slow
def test_a_metric_with_neighbours_crosses_chunks_and_is_not_sampled(server, studio):
    small = studio.lossless("96x64.mp4", "scale=96:64")
    long = studio.make("flickering.mp4", X264, source=small, before="-stream_loop 33")
    levels = planes(long, (64, 96))[:, 0].mean((1, 2))
    reply = server.score(long, long, metric="flicker", tolerance=1, detail="frames")
    assert per_frame(reply, "flicker") == close(abs(np.diff(levels, prepend=levels[0])))
    assert len(levels) > 1500 and "not_sampled" in codes(reply)


@pytest.mark.slow
def test_a_changed_metric_is_never_stale(site, studio, tmp_path):
    own = shutil.copytree(site, tmp_path / "site", ignore=shutil.ignore_patterns("home"))
    means = []
    for _ in range(2):
        with Server(
            tmp_path, "--allow", studio.folder, PYTHONPATH=own, COUNTS=own / "counts"
        ) as server:
            means.append(
                server.score(studio.reference, studio.encode, metric="peak")["summary"]["mean"]
            )
        module = own / "pack_page.py"
        module.write_text(module.read_text().replace("error.max() /", "2 * error.max() /"))
    expected = errors(studio.reference, studio.encode).max((1, 2)).mean()
    assert means == close([expected, 2 * expected])


def test_an_engine_runs_only_where_it_is_named_and_can(server, studio):
    pair = studio.reference, studio.encode
    reply = server.score(*pair, metric="psnr_cb", engine="numpy")
    assert per_frame(reply, "psnr_cb") == close(
        per_frame(judge(*pair, "feature=name=psnr"), "psnr_cb")
    )
    usual = server.score(*pair, metric="psnr_cb")
    assert (reply["engine"], usual["engine"], usual["cached"]) == ("numpy", "native", False)
    assert server.refuse(*pair, engine="numpy")["error"] == "This engine has only psnr"
    assert (
        server.refuse(*pair, metric="psnr_y", engine="numpy", backend="cuda")["code"]
        == "backend_unavailable"
    )
    assert "numpy" in server.refuse(*pair, engine="nompy")["hint"]


def test_a_source_serves_every_tool(server, studio):
    np.save(path := studio.folder / "frames.npy", planes(studio.reference))
    reply = server.score(path, studio.encode)
    assert per_frame(reply) == close(per_frame(judge(studio.reference, studio.encode)))
    assert server.call("probe_media", path=path)["video"]["frames"] == 48
    assert server.call("view_frame", report_id=reply["report_id"])["damage"]
    assert server.call("vmaf_per_shot", reference=path)["plan"]["shots"]


@pytest.mark.slow
def test_the_reference_is_decoded_and_signed_once_for_all_encodes(server, site, studio):
    # Jerky, since an offset in smooth motion would get a closer look, and so a third pass.
    reference = studio.lossless("counted.mp4", "crop=560:224:mod(n*n*7\\,80):mod(n*n*5\\,48)")
    plain = [studio.make(f"plain{n}.mp4", X264, f"-crf {n}", source=reference) for n in (24, 28)]
    deep = studio.make("deep.mp4", X264, "-pix_fmt yuv420p10le", source=reference)
    late = [
        studio.lossless(f"plain_from_{n}.mp4", f"trim=start_frame={n}", source=plain[1])
        for n in (3, 5)
    ]

    only_scores = {"cache": False, "explain": False}

    def counts(encodes):
        (site / "counts").write_text("")
        server.call("compare_encodes", reference=reference, encodes=encodes, **only_scores)
        return [(site / "counts").read_text().count(each) for each in ("decoded", "signed")]

    assert counts(plain) == [48, 3 * 48]
    assert counts([*plain, deep])[0] == 48
    # Misaligned encodes share a second pass, and a short one for their missing starts.
    assert counts([*plain, *late])[0] <= 2 * 48 + 6


MISTAKES = """
from vmaf_host_scoring import api

class Faulty(api.Metric):
    def __init__(self, name, measure):
        columns = {name: api.Scale(name, None, True)}
        self.spec = api.MetricSpec(name=name, columns=columns, options=("t",))
        self.measure = lambda reference, distorted, format: measure(distorted.plane(0))

@hookimpl
def scoring__metrics():
    return [
        Faulty("two", lambda luma: (1, 2)),
        Faulty("writes", lambda luma: luma.fill(0)),
        Faulty("negative", lambda luma: -luma.mean()),
    ]
"""


@pytest.mark.slow
def test_the_mistakes_of_a_pack_are_named(tmp_path, studio):
    install(tmp_path, "mistakes", MISTAKES)
    pair = studio.reference, studio.encode
    with Server(tmp_path / "home", "--allow", studio.folder, PYTHONPATH=tmp_path) as server:
        for options, said in (
            ({"metric": "two"}, "Faulty.measure must return one number"),
            ({"metric": "writes"}, "read-only"),
            ({"feature": ["two=tt=1"]}, "no option 'tt'"),
        ):
            assert said in server.refuse(*pair, **options)["error"]
        reply = server.score(*pair, metric="negative", frame_cnt=3)
        assert reply["summary"]["mean"] < -1 and "harmonic_mean" not in reply["summary"]
