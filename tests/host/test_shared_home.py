"""Servers with different roots share a home, and must learn nothing of each other's videos."""

import os
import shutil
import stat
from types import SimpleNamespace

import pytest

from support.jobs import ended
from support.media import X264
from support.server import Server, run


@pytest.fixture(scope="module")
def shared(studio, tmp_path_factory):
    """Ann's server has made one of everything. Bob's may read only a folder of its own."""
    base = tmp_path_factory.mktemp("shared_home")
    home, folders = base / "home", {name: base / name for name in ("ann", "bob")}
    small = studio.make("shared_home.mp4", "-vf scale=160:68 -frames:v 12", X264)
    for folder in folders.values():
        folder.mkdir()
        shutil.copy(small, folder / "secret.mp4")
    source, encode = folders["ann"] / "secret.mp4", home / "outputs/client_x/tuned.mp4"
    with (
        Server(home, "--allow", folders["ann"]) as ann,
        Server(home, "--allow", folders["bob"]) as bob,
    ):
        tuning = {"encoders": "libx264", "target": 70, "preset": "ultrafast"}
        ann.call("run_compare", src=source, output=encode, **tuning)
        report = ann.score(source, encode)["report_id"]
        made = [
            encode,
            ann.call("view_frame", report_id=report)["file"],
            ann.call("get_report", report_id=report, export="csv")["output"],
        ]
        yield SimpleNamespace(**locals())


def test_what_was_made_is_read_only_by_those_who_may_read_its_video(shared):
    for path in shared.made:
        assert shared.bob.fail("probe_media", path=path)["code"] == "path_not_allowed"
    assert shared.ann.call("probe_media", path=shared.encode)["path"] == str(shared.encode)
    with Server(
        shared.home, "--allow", shared.base / "ann", "--allow", shared.base / "bob"
    ) as both:
        assert both.score(shared.source, shared.encode)["report_id"]


@pytest.mark.parametrize("folder", ["outputs", "pictures"])
def test_no_listing_names_it(shared, folder):
    def listed(server):
        reply = server.call("probe_media", path=shared.home / folder, recursive=True)
        return [*reply["media"], *reply["other_files"], *reply["folders"]]

    assert listed(shared.bob) == [] and len(listed(shared.ann)) >= 2


def test_a_check_of_the_folder_does_not_name_it(shared):
    error = shared.bob.fail("check_delivery", encodes=[shared.home / "outputs"])
    assert error["code"] == "no_video" and shared.encode.stem not in str(error)


def test_it_cannot_be_replaced(shared):
    before = shared.encode.read_bytes()
    call = {"src": shared.base / "bob/secret.mp4", "output": shared.encode, **shared.tuning}
    assert shared.bob.fail("run_compare", **call, overwrite=True)["code"] == "path_not_allowed"
    assert shared.encode.read_bytes() == before


def test_a_stored_report_is_no_table(shared):
    report = shared.home / f"reports/{shared.report}.json"
    error = shared.bob.fail("compare_models", features=report, columns=["vmaf"])
    assert error["code"] == "path_not_allowed" and "secret" not in str(error)


def test_what_is_made_of_an_output_keeps_its_sources(shared):
    second = shared.home / "outputs/second.mp4"
    shared.ann.call("run_compare", src=shared.encode, output=second, **shared.tuning)
    job = shared.ann.call("submit_job", reference=str(second), distorted=str(second))["job_id"]
    report = ended(shared.ann, job)["report_id"]
    assert shared.bob.fail("probe_media", path=second)["code"] == "path_not_allowed"
    second.unlink()
    assert shared.bob.call("list_jobs")["jobs"] == shared.bob.call("list_reports")["reports"] == []
    assert shared.bob.fail("get_report", report_id=report)["code"] == "path_not_allowed"
    assert report in str(shared.ann.call("list_reports"))
    assert job in str(shared.ann.call("list_jobs"))


def test_a_long_reply_is_its_callers_alone(shared):
    with Server(shared.home, "--allow", shared.base / "ann", VMAF_HOST_REPLY_LIMIT=1000) as brief:
        file = brief.call("get_report", report_id=shared.report)["reply_file"]
        assert brief.fail("probe_media", path=file)["code"] != "path_not_allowed"
    assert shared.bob.fail("probe_media", path=file)["code"] == "path_not_allowed"


def test_a_file_of_unknown_origin_needs_a_root(shared):
    old = shutil.copy(shared.source, shared.home / "outputs/old.mp4")
    try:
        assert shared.ann.fail("probe_media", path=old)["code"] == "path_not_allowed"
        with Server(shared.home, "--allow", shared.home / "outputs") as server:
            assert server.call("probe_media", path=old)["path"] == str(old)
    finally:
        os.unlink(old)


@pytest.mark.posix
def test_other_users_cannot_enter_the_home(shared, tmp_path):
    assert stat.S_IMODE(shared.home.stat().st_mode) == 0o700
    (default := tmp_path / "vmaf-host").mkdir(0o755)
    run("", "plugins", XDG_DATA_HOME=tmp_path)
    assert stat.S_IMODE(default.stat().st_mode) == 0o700
