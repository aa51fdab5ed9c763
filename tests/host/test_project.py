"""A project's vmaf-host.toml."""

import json
import subprocess

import pytest

from support.server import COMMAND, environment


@pytest.fixture
def command(tmp_path, studio):
    (inner := tmp_path / "deep/inside").mkdir(parents=True)
    files = {"score": [studio.reference, studio.encode], "tune": [studio.reference]}
    files["check"] = [studio.encode]

    def with_settings(text, name, *flags, encoding="utf-8"):
        (tmp_path / "vmaf-host.toml").write_text(text, encoding=encoding)
        words = [COMMAND, name, *files.get(name, ()), *flags]
        variables = environment(tmp_path / "home")
        return subprocess.run(words, cwd=inner, env=variables, capture_output=True, text=True)

    return with_settings


def test_the_file_gives_defaults_and_flags_win(command, tmp_path):
    text = 'metric = "psnr_y"\r\n[score]\r\nrules = "mean>=99"\r\n'
    done = command(text, "score", "--json", encoding="utf-8-sig")
    reply = json.loads(done.stdout)
    assert done.returncode == 1 and reply["summary"]["metric"] == "psnr_y"
    assert reply["project_settings"]["file"] == str(tmp_path / "vmaf-host.toml")
    done = command(text, "score", "--rule", "mean>=1")
    assert done.returncode == 0
    assert done.stdout.startswith(f'From {tmp_path / "vmaf-host.toml"}: metric = "psnr_y"\n')
    assert command(text, "score", "--set", "metric=psnr_cb", "--rule", "mean>=1").returncode == 0
    # A rule that was written for PSNR must not be applied to VMAF.
    assert command(text, "score", "--model", "vmaf_v0.6.1").stdout.split("\n")[1].startswith("psnr")
    assert command(text, "score", "--no-settings").stdout.startswith("VMAF")


def test_a_rules_file_is_found_beside_it(command, tmp_path):
    (tmp_path / "house.toml").write_text('rules = ["codec==hevc"]')
    done = command('[check]\nrules_file = "house.toml"', "check", "--facts-only")
    assert done.returncode == 1 and "codec==hevc" in done.stdout


def test_tuning_takes_its_defaults(command):
    text = '[tune]\ntarget = 80\npreset = "ultrafast"\nencoder = "libx264"'
    (row,) = json.loads(command(text, "tune", "--dry-run", "--json").stdout)["rows"]
    assert (row["target"], row["settings"]["preset"]) == (80, "ultrafast")
    # A target of VMAF must not be taken for one of another metric.
    assert command(text, "tune", "--dry-run", "--metric", "psnr_y").returncode == 2


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\nmodel = auto", "line 2"),
        ('\n\nmodle = "auto"', "line 3: modle cannot be set here (did you mean 'model'?)"),
        ('[ladder]\npreset = "fast"\n[tune]\n\npreset = true', "line 5: preset cannot be True"),
        ('[tune]\ntarget = "high"', "line 2: target cannot be"),
        ("\n[chek]\nrules = []", "line 2: [chek]"),
        ('allow = "/"', "line 1: allow cannot be set"),
        ('[score]\nengine = "cli"', "line 2: engine cannot be set"),
        ('[controller]\nlisten = "x"', "line 1: [controller]"),
        ('[check]\nrules = ["mean>=90"]\nrule = "mean>=1"', "line 3: rule and rules are one"),
        ("version = 2", "line 1: this release reads only version 1"),
        ('\nmodel = "nothing"', "sets model on line 2"),
    ],
)
def test_a_bad_file_is_an_error_with_its_line(command, text, said):
    done = command(text, "score")
    assert done.returncode in (2, 3) and said in done.stderr and "vmaf-host.toml" in done.stderr


def test_tools_do_not_read_it(command):
    assert command("not TOML", "call", "vmaf_version").returncode == 0
