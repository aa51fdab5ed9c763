"""What goes wrong only on Windows. `.ci/platforms` runs these under Wine."""

import shutil

import pytest

from support.media import close, judge, mean
from support.server import WINDOWS, Server, wait_for

pytestmark = pytest.mark.skipif(not WINDOWS, reason="needs Windows")


def test_an_accent_in_temp_breaks_no_score_and_scratch_is_removed(studio, tmp_path):
    (scratch := tmp_path / "Ren\u00e9e \u65e5\u672c").mkdir()
    (out := tmp_path / "caf\u00e9").mkdir()
    flags = "--allow", studio.folder, "--allow-write", out
    with Server(tmp_path / "home", *flags, TEMP=scratch, TMP=scratch) as server:
        reply = server.score(studio.reference, studio.encode, engine="builtin")
        assert mean(reply) == close(mean(judge(studio.reference, studio.encode)))
        feature = [f"cambi=heatmaps_path={out}"]
        server.score(studio.reference, studio.encode, feature=feature, frame_cnt=4)
    # Text mode would add a byte to each 10 among the samples.
    assert max(each.stat().st_size for each in out.iterdir()) == 4 * 640 * 272 * 2
    wait_for(lambda: not list(scratch.iterdir()))


def test_a_share_is_refused_by_its_name_and_case_hides_nothing(server, studio):
    for path in (r"\\share.invalid\videos\a.mp4", "//share.invalid/videos/a.mp4"):
        assert server.fail("probe_media", path=path)["code"] == "path_not_allowed"
    assert server.call("probe_media", path=str(studio.encode).upper())["video"]["width"] == 640


def test_an_open_file_is_named_as_the_cause(server, studio):
    report_id = server.score(studio.reference, studio.encode, frame_cnt=2)["report_id"]
    target = shutil.copy(__file__, studio.folder / "open.csv")
    with open(target):
        export = {"export": "csv", "output": target, "overwrite": True}
        error = server.fail("get_report", report_id=report_id, **export)
    assert "open" in error["error"].replace("open.csv", "")
