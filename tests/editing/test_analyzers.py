import base64
import io
import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec

import pytest
from PIL import Image

from support.media import ffmpeg
from support.server import Server, run


def statuses(reply):
    return {each["analyzer"]: each["status"] for each in reply["analyzers"]}


@pytest.fixture
def ollama():
    """It answers twice, fails once, and answers from then on."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            answer = json.dumps({"caption": f"picture {len(asked)}", "shot_type": "wide"})
            self.send_response(500 if len(asked) == 3 or self.path != "/api/chat" else 200)
            self.end_headers()
            self.wfile.write(json.dumps({"message": {"content": answer}}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_frames_leave_only_when_asked_and_the_reply_says_where(editor, room, tmp_path, ollama):
    host, asked = ollama
    film = room / "film.mkv"
    quiet = json.loads(
        run(tmp_path, "call", "analyze_video", f"path={film}", OLLAMA_HOST=host).stdout
    )
    assert not asked and quiet["frames_sent_to"] is None
    assert list(statuses(quiet).values()) == ["completed"] + ["skipped"] * 4
    with Server(
        tmp_path, "--allow", room, OLLAMA_HOST=host, VMAF_HOST_CAPTION_MODEL="eye"
    ) as server:
        replies = [server.call("analyze_video", path=film) for _ in range(3)]
        scenes = server.call("build_catalog")["scenes"]
    assert [statuses(each)["scene_vlm"] for each in replies] == ["failed", "completed", "completed"]
    assert [each["frames_sent_to"] for each in replies] == [f"http://{host}"] * 2 + [None]
    assert [each["caption"] for each in scenes] == ["picture 1", "picture 2", "picture 4"]
    sent = Image.open(io.BytesIO(base64.b64decode(asked[0]["messages"][0]["images"][0])))
    assert asked[0]["model"] == "eye" and sent.size == (320, 180)


@pytest.mark.skipif(
    not (find_spec("transformers") and shutil.which("espeak-ng")),
    reason="needs the whisper extra and espeak-ng",
)
def test_whisper_places_speech_in_its_scenes(editor, room, tmp_path):
    lines = ("This is the first.", "Thank you for watching.")
    for number, line in enumerate(lines):
        subprocess.run(
            ["espeak-ng", "-s", "140", "-w", tmp_path / f"{number}.wav", line], check=True
        )
    voices = "[1]adelay=400[a];[2]adelay=4000[b];[a][b]amix=normalize=0,apad=whole_dur=6[s]"
    inputs = [part for n in (0, 1) for part in ("-i", tmp_path / f"{n}.wav")]
    mix = f'-filter_complex "{voices}" -map 0:v -map [s] -c:v copy'
    ffmpeg("-i", room / "film.mkv", *inputs, mix, talk := tmp_path / "talk.mp4")
    model = {"VMAF_HOST_WHISPER_MODEL": "openai/whisper-tiny"}
    with Server(tmp_path / "home", "--allow-write", tmp_path, "--allow", room, **model) as server:
        reply = server.call("analyze_video", path=talk)
        assert statuses(reply)["audio_to_text"] == "completed", reply
        said = server.call("scene_transcripts", scene_ids=["talk#0", "talk#2"])
        assert "first" in said["talk#0"].lower() and "watching" in said["talk#2"]
        bounds = {"min_duration": 0.5, "max_duration": 3}
        first, second = server.call("build_catalog", mode="speech", speech=bounds)["scenes"]
        assert (first["start"], second["start"]) == pytest.approx((0.4, 4), abs=0.3)
        plan = {"segments": [{"scene_id": second["id"]}]}
        rendered = server.call("run_edit", plan=plan, output_path=tmp_path / "cut.mp4")
        assert rendered["duration"] == pytest.approx(second["duration"])
        server.call("analyze_video", path=room / "film.mkv")
        assert server.call("scene_transcripts", scene_ids=["film#0"]) == {"film#0": ""}


def test_a_file_rewritten_with_the_same_size_and_time_is_analysed_again(server, studio):
    path = studio.make("rewritten.y4m", "-s 96x64")
    first, status = server.call("analyze_video", path=path), path.stat()
    path.chmod(0o640)
    assert server.call("analyze_video", path=path)["cached"]
    data, frame = bytearray(path.read_bytes()), 96 * 64 * 3 // 2 + len(b"FRAME\n")
    for start in range(len(data) - 16 * frame, len(data) - 4 * frame, frame):
        data[start + 6 : start + frame] = bytes(
            255 - each for each in data[start + 6 : start + frame]
        )
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    again = server.call("analyze_video", path=path)
    assert not again["cached"] and again["scenes"] > first["scenes"]
