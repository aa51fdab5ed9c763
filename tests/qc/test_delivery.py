"""Matching, rules, outputs, and doing only new work."""

import csv
import json
import random
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from support.daemons import controller, dask
from support.jobs import ended
from support.media import close, judge, mean
from support.server import WINDOWS, Server, run
from support.surface import ROOT
from vmaf_host import Settings, ToolError
from vmaf_host_media.pictures.encoded import EncodedVideo
from vmaf_host_qc.delivery.inventory import Item
from vmaf_host_qc.delivery.matching import Matcher
from vmaf_host_qc.delivery.pairs import read_pairs
from vmaf_host_scoring.api import Rule

GLITCH = "-vf \"gblur=sigma=1.6:enable='between(t,2,2.99)'\""


@pytest.fixture(scope="module")
def delivery(shop):
    shop.make("out/alpha-136p.mp4")
    shop.make("out/ALPHA/68p.mp4", "-s 160x68")
    shop.make("out/beta_136p.mp4", GLITCH, source=shop.other)
    return shop.folder / "out"


@pytest.mark.posix
def test_every_file_and_every_master_gets_a_row(shop, delivery, check):
    folder = shop.folder / "mixed"
    for name in ("m/alpha.mov", "m/unused.mov", "m/a/twin.mov", "m/b/twin.mov"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(shop.master, folder / name)
    for name in ("alpha_1.mp4", "orphan.mp4", "twin_1.mp4"):
        shutil.copy(delivery / "alpha-136p.mp4", folder / name)
    shutil.copy(delivery / "beta_136p.mp4", folder / "alpha_wrong.mp4")
    (folder / "alpha_junk.mp4").write_text("junk")
    (folder / "alpha_link.mp4").symlink_to(__file__)
    (folder / "notes.txt").write_text("")
    reply = check([folder / "m"], folder, folder / "alpha_gone.mp4")
    assert {name: row["codes"] - {"audio_mismatch"} for name, row in reply["named"].items()} == {
        "alpha_1.mp4": set(),
        "alpha_junk.mp4": {"unreadable_media"},
        "alpha_link.mp4": {"path_not_allowed"},
        "alpha_gone.mp4": {"not_found"},
        "alpha_wrong.mp4": {"content_mismatch"},
        "orphan.mp4": {"no_master"},
        "twin_1.mp4": {"ambiguous_master"},
        "twin.mov": {"no_encode"},
        "unused.mov": {"no_encode"},
    }
    assert [row["passed"] for row in reply["rows"]] == [False] * 9 + [True]
    assert (
        reply["text"].startswith("9 of 10 rows fail")
        and "notes.txt" in reply["warnings"][0]["message"]
    )
    assert reply["rows"][-1]["as_played"] == close(
        mean(judge(shop.master, folder / "alpha_1.mp4")), 1e-4
    )
    assert reply["named"]["alpha_wrong.mp4"]["as_played"] is None


@pytest.mark.parametrize(
    ("masters", "encode", "expected"),
    [
        ("ep1.mov ep10.mov", "ep10_720p.mp4", "ep10.mov"),
        ("rocky.mov rocky_2.mov", "Rocky 2 (720p).mp4", "rocky_2.mov"),
        ("rocky.mov rocky_2.mov", "rocky_720.mp4", "rocky.mov"),
        ("a_ProRes_HQ_1080p.mov b_ProRes_HQ_1080p.mov", "b_1080p.mp4", "b_ProRes_HQ_1080p.mov"),
        ("one/master.mov two/master.mov", "two/hls/master.m3u8", "two/master.mov"),
        ("s1/e1.mov s2/e1.mov", "s2/e1/720p.mp4", "s2/e1.mov"),
        ("Cafe\u0301.mov tea.mov", "CAF\u00c9_low.mp4", "Cafe\u0301.mov"),
        ("shot/f%04d.png b.mov", "shot_h264.mp4", "shot/f%04d.png"),
        ("film.mov trailer.mov", "film/trailer_720p.mp4", "trailer.mov"),
        ("film_sdr.mov film_hdr.mov", "film_hdr_720p.mp4", "film_hdr.mov"),
        ("film_v1.mov film_v2.mov", "film_720p.mp4", "film_v1.mov film_v2.mov"),
        ("red.mov blue.mov", "red_blue.mp4", "red.mov"),
        ("1.mov 2.mov", "2_crf_1.mp4", "2.mov"),
        ("cat.mov", "catalogue.mp4", ""),
    ],
)
def test_names(masters, encode, expected):
    matcher = Matcher(Item(Path("/m", name), Path("/m")) for name in masters.split())
    found = matcher.candidates(Item(Path("/e", encode), Path("/e")))
    assert [each.path for each in found] == [Path("/m", name) for name in expected.split()]


def test_an_empty_name_costs_one_row(shop, check):
    assert not check([shop.master], "")["passed"]


def test_rules_hold_ffmpegs_numbers_and_say_where(shop, delivery, check, server):
    encode = delivery / "beta_136p.mp4"
    theirs = judge(shop.other, encode, "feature=name=psnr")
    vmaf, psnr = (np.array([f["metrics"][n] for f in theirs["frames"]]) for n in ("vmaf", "psnr_y"))
    figures = {
        "as_played": vmaf.mean(),
        "worst_second": np.convolve(vmaf, np.ones(24) / 24, "valid").min(),
        "p1": np.percentile(vmaf, 1),
        "psnr_y.min": psnr.min(),
        "psnr_y": psnr.mean(),
    }
    kept, broken = (
        [f"{n}>={v + step:.4f}" for n, v in figures.items()] for step in (-0.002, 0.002)
    )
    assert check([shop.other], encode, rules=[*kept, "bitrate_kbps<=6000"], allow=["blur"])[
        "passed"
    ]
    (row,) = check([shop.other], encode, rules=[*broken, "height>=720"], allow=["blur"])["rows"]
    assert len(row["failures"]) == 6
    assert all(1.9 <= each["start"] < each["end"] <= 3.1 for each in row["failures"][:5])
    assert server.score(shop.other, encode, rules=kept)["passed"]
    flags = "score", shop.other, encode, "--fail-under", vmaf.mean() - 1, "--rule"
    failed = run(server.home, *flags, broken[1])
    assert failed.returncode == 1 and "from 0:02.00 to 0:03.00" in failed.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"rules": ["as_played"]}, "put it in quotes"),
        ({"rules": ["as_plaid>=3"]}, "did you mean 'as_played'"),
        ({"rules": ["cambi.mx<=5"]}, "did you mean 'max'"),
        ({"rules": ["psnr>=40"]}, "psnr_y"),
        ({"rules": ["bitrate_kbps<=6,000"]}, "thousands"),
        ({"rules": ["as_played>=nan"]}, "not a rule"),
        ({"rules": ["as_played>=9"], "masters": []}, "needs a master"),
        ({"forbid": ["droped_frames"]}, "did you mean 'dropped_frames'"),
        ({"options": {"tolerance": 1}}, "unknown argument"),
        ({"options": {"subsample": 2}}, "skip frames"),
    ],
)
def test_a_bad_call_is_refused_before_any_work(shop, server, arguments, said):
    error = server.fail(
        "check_delivery", **{"masters": [shop.master], "encodes": [shop.other]} | arguments
    )
    assert said in error["error"] + error["hint"]


def test_a_rule_reads_back_as_it_was_typed():
    chance = random.Random(1)
    for _ in range(300):
        subject = chance.choice(["p5", "psnr_y.min", "cambi", "vmaf_v0.6.1neg.mean", "coverage"])
        test, limit = chance.choice([">=", "<=", "<", ">", "=="]), round(chance.uniform(-99, 99), 2)
        clean = Rule.parse(f"{subject}{test}{limit}")
        sign = {">=": "\u2265", "<=": "=<"}.get(test, test)
        assert (
            Rule.parse(
                f" {subject.upper()}\u00a0{sign} {limit} ".replace(
                    str(limit), str(limit).replace(".", ",")
                )
            )
            == clean
        )
        assert Rule.parse(str(clean)) == clean and (clean.test, clean.limit) == (test, limit)


def test_a_rules_file_goes_by_rendition(shop, delivery, check):
    text = """
        rules = ["as_played>=85"]
        require = [136, "68p"]
        allow = ["blur"]
        [[rendition]]
        height = 68
        rules = ["as_played>=20"]
        forbid = ["only_master"]
        [[rendition]]
        name = "beta*"
        rules = ["as_played>=20", "bitrate_kbps<=1"]
        [[rendition]]
        height = 2160
    """
    (rules := shop.folder / "rules.toml").write_text(text, encoding="utf-16", newline="\r\n")
    reply = check([shop.folder / "masters"], delivery, rules_file=rules)
    assert {
        n: [f.get("rule", f["code"]) for f in r["failures"]] for n, r in reply["named"].items()
    } == {
        "alpha-136p.mp4": [],
        "68p.mp4": [],
        "beta_136p.mp4": ["bitrate_kbps<=1"],
        "beta_master.mov": ["rendition_missing"],
    }
    assert "2160 high" in reply["warnings"][0]["message"]
    named = check([shop.other], delivery / "ALPHA/68p.mp4", rules=[rules])["named"]
    assert named["68p.mp4"]["codes"] >= {"content_mismatch", "only_master"}


@pytest.mark.parametrize(
    "data",
    [
        b"master,encode\nm/\xc3\xa9.mov,a b.mp4\n",
        b"\xef\xbb\xbfDelivery 7;;\r\n\r\n"
        b"Note;Distorted;Reference \r\nx;a b.mp4;m\\\xc3\xa9.mov\r\n;;\r\n",
        'Source file\tEncode\r"m/\u00e9.mov"\t a b.mp4\r'.encode("utf-16"),
        "sep=;\nmaster;encode\nm/\u00e9.mov;a b.mp4\nmaster;encode\nm/\u00e9.mov;a b.mp4".encode(
            "cp1252"
        ),
    ],
)
def test_a_pairs_file_as_people_save_it(tmp_path, data):
    (path := tmp_path / "pairs.csv").write_bytes(data)
    assert read_pairs(path) == [(tmp_path / "m/\u00e9.mov", tmp_path / "a b.mp4")]


@pytest.mark.parametrize(
    "text",
    [
        "a.mov,b.mp4",
        "master,encode\n",
        "master,encode\na,b,c",
        'master,encode\n"a,b\nc,d\n',
        "master,source,encode\na,b,c",
    ],
)
def test_a_doubtful_pairs_file_is_refused(tmp_path, text):
    (path := tmp_path / "pairs.csv").write_text(text)
    with pytest.raises(ToolError, match=r"pairs\.csv"):
        read_pairs(path)


def test_the_command_and_its_files(shop, delivery, server, tmp_path):
    odd = tmp_path / "=1+1 <b>&'.mp4".replace("<b>", "" if WINDOWS else "<b>")
    shutil.copy(delivery / "beta_136p.mp4", odd)
    pairs = [
        ("master", "encode"),
        (shop.master, delivery / "alpha-136p.mp4"),
        (shop.other, odd.name),
        ("", "=x.mp4"),
    ]
    with (tmp_path / "pairs.csv").open("w", newline="") as file:
        csv.writer(file).writerows(pairs)
    out = {kind: tmp_path / f"out.{kind}" for kind in ("csv", "junit", "html")}
    flags = [
        "check",
        "--pairs",
        tmp_path / "pairs.csv",
        "--rule",
        "worst_second>=80",
        "--accept",
        "blur",
    ]
    done = run(server.home, *flags, *(part for kind in out for part in (f"--{kind}", out[kind])))
    assert done.returncode == 1 and "2 of 3 rows fail" in done.stdout
    assert [line[:4] for line in done.stdout.splitlines() if line[:4] in ("FAIL", "pass")] == [
        "FAIL",
        "FAIL",
        "pass",
    ]
    rows = list(csv.DictReader(out["csv"].read_text().splitlines()))
    assert [(row["passed"], row["failures"][:4]) for row in rows] == [
        ("false", "no_m"),
        ("false", "rule"),
        ("true", ""),
    ]
    cases = ElementTree.parse(out["junit"]).findall("testsuite/testcase")
    assert [case.find("failure") is None for case in cases] == [False, False, True]
    assert cases[1].get("name") == str(odd)
    page = out["html"].read_text()
    assert page.count('src="data:image/') == 3 and "&amp;&#39;.mp4" in page
    assert "<script" not in page and str(shop.folder / "masters") not in page
    assert run(server.home, "check", "--master", shop.master, pairs[1][1]).returncode == 0


def test_a_master_is_decoded_once_and_a_second_run_does_only_new_work(shop, tmp_path, monkeypatch):
    from vmaf_host import Context

    decoded, decode = [], EncodedVideo._decode

    def counting(self, *arguments):
        for picture in decode(self, *arguments):
            decoded.append(Path(self.name).name)
            yield picture

    monkeypatch.setattr(EncodedVideo, "_decode", counting)
    kinds = {"a": "", "b": "-s 160x68", "c": "-pix_fmt yuv420p10le"}
    files = [
        shutil.copy(shop.make(f"once/alpha_{n}.mp4", made), tmp_path) for n, made in kinds.items()
    ]
    context = Context(Settings(home=tmp_path / "home", trusted=True), Context.current()._packs)
    arguments = {"masters": [str(shop.master)], "encodes": files}
    first = context.call("check_delivery", arguments).data
    # Opening a video looks at a few frames.
    assert first["passed"] and 96 <= decoded.count(shop.master.name) < 96 * 1.5
    decoded.clear()
    shutil.rmtree(tmp_path / "home/reports")
    again = context.call("check_delivery", arguments).data
    assert decoded == [] and again["cached_rows"] == 3 and again["rows"][0]["report_id"] is None
    assert [row["as_played"] for row in again["rows"]] == [
        row["as_played"] for row in first["rows"]
    ]
    shutil.copy(shop.make("once/mute.mp4", "-an"), files[0])
    changed = context.call("check_delivery", arguments).data
    assert changed["cached_rows"] == 2 and changed["failed_rows"] == 1
    assert set(decoded) == {shop.master.name, "alpha_a.mp4"}


def test_rows_beyond_the_cap_are_paged(shop, server):
    names = [shop.folder / f"{number:03}{'x' * 100}.mp4" for number in range(200)]
    seen = []
    while len(seen) < len(names):
        reply = server.call("check_delivery", encodes=names, first_row=len(seen))
        seen += [row["path"] for row in reply["rows"]]
        assert len(json.dumps(reply, separators=",:")) <= 25_000
        assert ("omitted" in reply) == (len(seen) < 200)
    assert seen == list(map(str, names)) and len(reply["rows"]) < 200


@pytest.mark.slow
def test_titles_spread_over_a_cluster(shop, delivery, check, tmp_path):
    arguments = {"masters": [shop.folder / "masters"], "encodes": [delivery], "cache": False}
    with (
        dask(tmp_path, "scheduler") as scheduler,
        dask(tmp_path, "worker", scheduler.address) as one,
        dask(tmp_path, "worker", scheduler.address) as other,
        controller(tmp_path, "--allow", shop.folder, "--scheduler", scheduler.address) as up,
        Server(tmp_path / "client", VMAFX_CONTROLLER_ADDR=up.address) as client,
    ):
        assert one.address and other.address
        job = ended(
            client, client.call("submit_job", tool="check_delivery", arguments=arguments)["job_id"]
        )
    here = check(arguments["masters"], delivery)
    assert job["result"]["cached_rows"] == 3 and job["assigned_node"].count(", ") == 1
    assert [r["as_played"] for r in job["result"]["rows"]] == [r["as_played"] for r in here["rows"]]


def test_the_manuals_rules_file_and_ci_command(shop, delivery, server, tmp_path):
    page = (ROOT / "docs/guides/checking.md").read_text(encoding="utf-8")
    (tmp_path / "rules.toml").write_text(re.search(r"(?s)```toml\n(.*?)```", page)[1])
    words = re.search(r"(?s)- vmaf-host (check.*?)artifacts", page)[1].split()
    real = {"/mnt/masters": shop.master, "/mnt/encodes": delivery / "alpha-136p.mp4"}
    real |= {word: tmp_path / word for word in words if "." in word}
    done = run(server.home, *(real.get(word, word) for word in words))
    assert done.returncode == 1 and "rendition_missing (4)" in done.stdout
    assert len(ElementTree.parse(tmp_path / "check.xml").findall("testsuite/testcase")) == 5
