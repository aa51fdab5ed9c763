"""Probing, comparing, checking and tuning from a script."""

import inspect
import subprocess
import sys

import attrs
import pytest

from support.library import make_library
from support.media import close, judge, mean
from support.packs import examples
from support.server import environment
from vmaf_host_qc import check
from vmaf_host_qc.arguments import CheckDelivery

CHECKS = """
import json
from vmaf_host import ToolError
assert found.video.width == 320 and found.presentation.codec == "h264" and found.traps == []
assert [e.path for e in ranking.encodes] == ["crf22.mp4", "crf38.mp4", "missing.mp4"]
assert ranking.encodes[2].code == "not_found" and list(ranking.to_dataframe()["rank"][:2]) == [1, 2]
assert not verdict and [bool(row) for row in verdict.rows] == [False, True]
assert verdict.rows[0].failures[0].rule == "as_played>=90" and len(verdict.to_dataframe()) == 2
assert heard and len(frames) == 12 and report._repr_png_().startswith(b"\\x89PNG")
folder = tune("folder", "out", target=80, preset="ultrafast")
assert folder.files[0].output.stat().st_size == folder.files[0].size_bytes
assert folder.files[0].source.exists() and list(folder.to_dataframe()["status"]) == ["done"]
(dry,) = tune("source.mp4", target=80, preset="ultrafast", dry_run=True).files
assert dry.status == "predicted" and dry.output is None
try:
    tune("source.mp4", "small.mp4")
except ToolError as error:
    print(error.code, ranking.encodes[0].mean, frames["vmaf"].mean(), tuned.files[0].score)
"""


@pytest.mark.slow
def test_the_examples_give_what_ffmpeg_measures(tmp_path):
    folder = make_library(tmp_path / "videos")
    (folder / "folder").mkdir()
    (folder / "folder/a.mp4").write_bytes((folder / "source.mp4").read_bytes())
    script = "\n".join([*examples("docs/guides/python.md"), CHECKS])
    variables = environment(tmp_path / "home")
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    code, *scores = done.stdout.splitlines()[-1].split()
    truths = [
        mean(judge(folder / "source.mp4", folder / f"{n}.mp4")) for n in ("crf22", "crf30", "small")
    ]
    assert code == "output_exists" and list(map(float, scores)) == close(truths)


def test_check_has_every_argument_of_its_tool():
    own = inspect.signature(check).parameters.keys() - {"progress"}
    assert own == attrs.fields_dict(CheckDelivery).keys() - {"first_row"}
