"""What an assistant's client is given: the core set, schemas, replies, the skill and the bundle."""

import hashlib
import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest

from support.library import make_library
from support.packs import ROOT
from support.server import COMMAND, Server, body, environment, images, run

MCPB = ROOT / "tests/clients/node_modules/.bin/mcpb"


@pytest.fixture(scope="module")
def core(studio, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with Server(home, "--tools", "core", "--allow-write", studio.folder) as running:
        yield running


def names_in(text, names):
    return {name for name in names if re.search(rf"\b{name}\b", text)}


def test_the_core_set_is_small_and_names_no_other_tool(core, server, studio):
    listing = core.ask("list_tools")
    names = {each.name for each in listing.tools}
    text = listing.model_dump_json(by_alias=True, exclude_none=True)
    assert len(names) <= 12 and len(text) <= 20_000
    assert max(len(each.input_schema["properties"]) for each in listing.tools) <= 15
    assert {"probe_media", "vmaf_score_encoded", "compare_encodes", "view_frame"} <= names
    assert {"check_delivery", "tune_video", "run_ladder", "get_job", "cancel_job"} <= names
    prompts = core.ask("list_prompts").prompts
    assert {"check_delivery", "build_ladder"} <= {each.name for each in prompts}
    for each in prompts:
        given = {argument.name: "x" for argument in each.arguments}
        text += core.ask("get_prompt", each.name, given).messages[0].content.text
    refused = core.refuse(studio.reference, studio.encode, model="nothing")
    assert "list_models" in server.refuse(studio.reference, studio.encode, model="nothing")["hint"]
    text += core.client.instructions + refused["hint"] + core.fail("get_job", job_id="1")["hint"]
    assert names_in(text, {each.name for each in server.tools()} - names) == set()
    assert "--tools" in core.fail("list_models")["hint"]


def test_the_core_set_scores_and_takes_unlisted_arguments(core, studio, true_score):
    reply = core.score(studio.reference, studio.encode, threads=0, cache=False)
    assert reply["summary"]["mean"] == true_score and "frames" not in reply
    assert core.call("list_jobs")["jobs"] == [] and not list(core.home.glob("jobs/journals/*"))


def test_sets_packs_and_single_tools_can_be_mixed(tmp_path):
    def listed(choice):
        tools = json.loads(run(tmp_path, "tools", "--json", "--tools", choice).stdout)
        return {each["name"]: len(each["inputSchema"]["properties"]) for each in tools}

    assert len(listed("vmafx")) == 26
    assert listed("qc,list_models").keys() == {"check_delivery", "list_models"}
    assert listed("core")["run_ladder"] <= 15 < listed("core,run_ladder")["run_ladder"]
    typo = run(tmp_path, "--tools", "cor")
    assert typo.returncode == 2 and "did you mean 'core'" in typo.stderr
    assert run(tmp_path, "--tools", "core", "specs").returncode == 2


@pytest.mark.parametrize(("flags", "written"), [((), "core"), (("--tools", "all"), "all")])
def test_config_writes_the_set(tmp_path, flags, written):
    entry = json.loads(run(tmp_path, "config", "cursor", "--allow", tmp_path, *flags).stdout)
    assert entry["mcpServers"]["vmaf-host"]["args"][-2:] == ["--tools", written]


def test_only_strings_have_an_enum_and_numbers_are_still_checked(server, studio):
    enums = re.findall(r'"enum": (\[.*?\])', json.dumps([t.input_schema for t in server.tools()]))
    assert {type(choice) for each in enums for choice in json.loads(each)} == {str}
    assert "0, 90, 180, 270" in server.refuse(studio.reference, studio.encode, rotate=45)["error"]


def test_replies_with_images_fit_even_for_noise(server, studio):
    noise = studio.lossless("all_noise.mp4", "noise=alls=100:allf=t", "-frames:v 6")
    encode = studio.make("all_noise_35.mp4", "-crf 35", source=noise)
    report = server.score(noise, encode, feature=["psnr", "float_ssim"])["report_id"]
    for tool, arguments, count in (
        ("view_frame", {}, 1),
        ("describe_worst_frames", {"n": 5, "images": True}, 5),
        ("get_report", {"view": "plot", "metrics": ["vmaf", "psnr_y", "psnr_cb", "psnr_cr"]}, 4),
    ):
        result = server.raw(tool, report_id=report, **arguments)
        assert len(result.model_dump_json()) < 140_000
        # VP8L marks the lossless kind of WebP.
        assert all(each[1:4] == b"PNG" or each[12:16] == b"VP8L" for each in images(result))
        assert len(images(result)) + len(body(result).get("image_files", ())) == count


@pytest.mark.slow
def test_the_skills_commands_run(tmp_path):
    skill = (ROOT / "skills/vmaf-host/SKILL.md").read_text()
    assert skill.startswith("---\nname: vmaf-host\ndescription: ")
    folder = make_library(tmp_path / "videos")
    shutil.copy(folder / "crf22.mp4", folder / "encode.mp4")
    shutil.copy(folder / "crf30.mp4", folder / "other.mp4")
    commands = re.findall(r"`vmaf-host ([^`]*\.mp4[^`]*)`", skill)
    assert len(commands) == 9
    for each in commands:
        variables = environment(tmp_path / "home")
        done = subprocess.run(
            [COMMAND, *shlex.split(each)], cwd=folder, env=variables, capture_output=True
        )
        assert done.returncode in (0, 1) and "code" not in json.loads(done.stdout), each


@pytest.mark.skipif(not (MCPB.exists() and (ROOT / ".git").exists()), reason="needs npm and git")
def test_the_bundle_is_valid_and_serves(tmp_path):
    release = "--name", "com.example/vmaf-host", "--url", "https://example.com/vmaf-host.mcpb"
    build = [sys.executable, ROOT / "bundle/build.py", "--folder", tmp_path, *release]
    subprocess.run(build, check=True)
    zipfile.ZipFile(bundle := tmp_path / "vmaf-host.mcpb").extractall(unpacked := tmp_path / "in")
    subprocess.run([MCPB, "validate", unpacked / "manifest.json"], check=True)
    entry = json.loads((tmp_path / "server.json").read_text())
    project = tomllib.loads((unpacked / "source/pyproject.toml").read_text())
    assert entry["version"] == project["project"]["version"]
    assert entry["packages"][0]["fileSha256"] == hashlib.sha256(bundle.read_bytes()).hexdigest()
    for member in project["tool"]["uv"]["workspace"]["members"]:
        assert (unpacked / "source" / member / "pyproject.toml").exists()
    flags = unpacked / "server.py", tmp_path, unpacked
    with Server(tmp_path / "home", *flags, command=sys.executable) as server:
        assert len(server.tools()) <= 12 and str(unpacked) in server.call("probe_media")["roots"]


def test_the_pack_on_the_page_installs_and_runs(tmp_path):
    page = (ROOT / "docs/extending/packs.md").read_text()
    files = re.findall(r"(?ms)^`sizes/(\S+)`[^\n]*\n\n```\w+\n(.*?)^```", page)
    assert len(files) == 2
    (folder := tmp_path / "sizes").mkdir()
    for name, text in files:
        (folder / name).write_text(text)
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site"]
    subprocess.run([*install, folder], check=True, capture_output=True)
    (file := folder / "five").write_text("12345")
    flags = "--tools", "files", "--allow", folder
    with Server(tmp_path / "home", *flags, PYTHONPATH=tmp_path / "site") as server:
        assert [each.name for each in server.tools()] == ["file_size"]
        assert server.call("file_size", file=file) == {"size": 5, "unit": "bytes"}
        assert server.fail("file_size", file=ROOT / "LICENSE")["code"] == "path_not_allowed"
