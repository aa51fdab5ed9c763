import json
import subprocess

import pytest
from mcp.shared.exceptions import MCPError

from support.packs import install
from support.server import COMMAND, Server, environment, run


def test_the_ways_back(tmp_path, studio):
    defaults = json.dumps({"vmaf_score_encoded": {"model": "vmaf_4k_v0.6.1", "frame_cnt": 2}})
    variables = {"VMAF_HOST_DEFAULTS": defaults, "VMAF_HOST_UNKNOWN_ARGUMENTS": "ignore"}
    with Server(tmp_path, VMAF_MCP_ALLOW=studio.folder, **variables) as server:
        reply = server.score(studio.reference, studio.encode, frame_cnt=3, colour="red")
        (tool,) = (each for each in server.tools() if each.name == "vmaf_score_encoded")
    assert (reply["model"], len(reply["frames"])) == ("version=vmaf_4k_v0.6.1", 3)
    assert reply["ignored_arguments"] == ["colour"]
    assert tool.input_schema["properties"]["model"]["default"] == "vmaf_4k_v0.6.1"
    misspelt = run(tmp_path, VMAF_HOST_DEFAULTS='{"run_compare": {"modle": 1}}')
    assert misspelt.returncode == 4 and "did you mean 'model'" in misspelt.stderr


def test_doctor_warns_of_variables_that_have_no_effect(tmp_path):
    variables = {
        "VMAF_TUNE_BIN": "/x",
        "VMAF_MCP_ASYNC": "trio",
        "VMAF_HOST_PLUGINS": "controlplane",
    }
    checks = json.loads(run(tmp_path, "doctor", "--json", **variables).stdout)
    warned = [each["detail"].split()[0] for each in checks if each["name"] == "ignored"]
    assert {"VMAF_TUNE_BIN", "VMAF_MCP_ASYNC"} <= set(warned) and "VMAFX_LOG_FORMAT" not in warned


def test_prompts_and_instructions_name_real_tools_and_roots(server, studio):
    tools = {tool.name for tool in server.tools()}
    instructions = server.client.instructions
    assert json.dumps(str(studio.folder)) in instructions and len(instructions) < 2000
    prompts = server.ask("list_prompts").prompts
    assert len(prompts) == 6
    for prompt in prompts:
        given = {each.name: '$x "y"' for each in prompt.arguments if each.required}
        text = server.ask("get_prompt", prompt.name, given).messages[0].content.text
        assert r'"$x \"y\""' in text
        assert prompt.name == "write_a_pack" or tools & set(text.replace(",", " ").split())
    with pytest.raises(MCPError, match="needs folder"):
        server.ask("get_prompt", "best_encode", {})


def test_a_model_can_find_its_files_and_its_mistakes(server, studio):
    (folder := studio.folder / "found").mkdir()
    for name in ("a.onnx", "b.csv", "c.exe", "d.yuv"):
        (folder / name).write_text("x")
    listing = server.call("probe_media", path=folder)
    assert listing["other_files"] == [str(folder / "a.onnx"), str(folder / "b.csv")]
    assert [each["path"] for each in listing["media"]] == [str(folder / "d.yuv")]
    slip = server.fail("vmaf_score_encoded", reference=studio.reference)["error"]
    assert "did you mean 'reference_encoded'" in slip
    ranking = server.call("compare_encodes", reference=studio.reference, encodes=[studio.encode])
    assert "this video is sd" in ranking["mismatched_model_warning"]


def test_the_pack_in_the_prompt_works(server, tmp_path):
    text = server.ask("get_prompt", "write_a_pack", {"idea": "x"}).messages[0].content.text
    install(tmp_path, "mine", text[text.index("import attrs") : text.index("To write a file")])
    (tmp_path / "file").write_text("four")
    done = run(tmp_path, "call", "file_size", f"file={tmp_path}/file", PYTHONPATH=tmp_path)
    assert json.loads(done.stdout) == {"bytes": 4}


def test_an_oversize_or_broken_line_gets_an_error_and_the_server_lives(tmp_path):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    big = {"method": "tools/call", "params": {"name": "x", "arguments": {"id": "y" * 9_000_000}}}
    requests = [{"id": 1, "method": "initialize", "params": hello}, {"id": 2, **big}]
    requests += [{**big, "id": "three"}, {"id": 4, "method": 7}, {"id": 5, "method": "ping"}]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([COMMAND], env=environment(tmp_path), **pipes) as process:
        replies = []
        for request in requests:
            print(json.dumps({"jsonrpc": "2.0", **request}), file=process.stdin, flush=True)
            replies.append(json.loads(process.stdout.readline()))
    assert [each["id"] for each in replies] == [1, 2, "three", 4, 5]
    assert ["error" in each for each in replies] == [False, True, True, True, False]
