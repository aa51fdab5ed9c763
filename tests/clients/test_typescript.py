import json
import subprocess
from pathlib import Path

import pytest

from support.media import Studio, judge, mean
from support.server import COMMAND, environment, first_only

HERE = Path(__file__).parent


@pytest.mark.skipif(
    not (HERE / "node_modules").exists(), reason="run `npm install` in tests/clients"
)
@pytest.mark.parametrize("major", first_only(["2", "1"]))
def test_the_typescript_client_lists_and_calls(tmp_path, major):
    studio = Studio(tmp_path)
    files = {"reference_encoded": str(studio.reference), "distorted_encoded": str(studio.encode)}
    argv = ["node", HERE / "call.mjs", major, COMMAND, "vmaf_score_encoded", json.dumps(files)]
    seen = json.loads(
        subprocess.check_output(argv, env=environment(tmp_path / "home", VMAF_MCP_ALLOW=tmp_path))
    )
    assert "vmaf_score" in seen["tools"] and seen["refusal"]["isError"]
    reply = json.loads(seen["result"]["content"][0]["text"])
    assert mean(reply) == pytest.approx(mean(judge(studio.reference, studio.encode)), abs=1e-6)
