"""Make the same calls and commands with two installs, and list how their answers differ.

Both work in the same folder, one after the other, so that their paths agree. Times and ids are
left out, and a picture or a written video is compared by its bytes.
"""

import argparse
import hashlib
import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.examples import ENCODE, EXAMPLES, PLAN, QUICK, SOURCE, TABLE, filled
from support.library import make_library
from support.media import X264, ffmpeg
from support.server import COMMAND, Server, body, environment, images

TIMED = re.compile(
    r".*(_ms|_at|_id|_ids|seconds_taken|encode_seconds)|fps|id|created|assigned_node|stdout|stderr"
    r"|(init|avg|total|cpu|gpu)_.*|elapsed.*|wall.*|\w*_fps|analysis_seconds"
    r"|\w+ ms|FPS|binary_path"
)
IN_TEXT = re.compile(
    r"\b[0-9a-f]{16,}\b|features-\w+"
    r"|\d{4}-\d\d-\d\d[ T][\d:+.]+|[\d.]+ (s|min) to encode| +[\d.]+ s$"
)
COPIES = {
    "late": "-vf trim=start_frame=3,setpts=PTS-STARTPTS -an",
    "small": "-s 160x90",
    "full": "-vf scale=out_range=pc -color_range pc",
    "washed": "-vf scale=out_range=pc,setparams=range=tv",
    "grey": "-vf hue=s=0",
    "fast": "-r 24",
    "deep": "-pix_fmt yuv420p10le",
    "dropped": "-vf \"select='not(eq(n,9))',setpts=N/12/TB\"",
    "barred": "-vf pad=320:240:0:30",
    "quiet": "-af volume=-8dB",
    "pq": "-vf setparams=color_trc=smpte2084:color_primaries=bt2020:colorspace=bt2020nc",
}
SCORE_OPTIONS = [
    {"model": "auto"}, {"neg": True}, {"metric": "psnr_y"}, {"metric": "ssimulacra2"},
    {"feature": ["cambi", "xpsnr", "float_ssim"]}, {"engine": "builtin"}, {"subsample": 3},
    {"tolerance": 2}, {"start": 0.5, "end": 1.5}, {"align": "index", "offset": 1},
    {"output_fmt": "csv"}, {"rules": ["worst_second>=99"]}, {"scale_to": "160x90"},
    {"tiny_model": "/videos/first.onnx"}, {"tiny_crf": 20}, {"metric": "nothing"},
    {"backend": "cuda"}, {"engine": "gpu"}, {"distorted_transfer": "srgb"}, {"crop": "9:9:900:0"},
    {"no_reference": True, "metric": "cambi"},
]  # fmt: skip
TUNING_OPTIONS = [
    {"encoders": "x264,x265", "targets": [70, 80, 90], "report": "/videos/study.csv", "plot": True},
    {"encoders": "x264", "target": 85, "output": "/videos/opus.mkv", "audio": "opus"},
    {"encoders": "x264", "target": 85, "output": "/videos/sampled.mp4", "sample_seconds": 1},
    {"encoders": "x264", "targets": [60, 109]},
    {"encoders": "x264", "target": 90, "max_size_percent": 1},
    {"encoders": "x264,h264_nvenc", "target": 38, "metric": "psnr_y", "size": "90p"},
]
COMMANDS = """
score source.mp4 late.mp4 --fail-under 99 --rule min>=50
score source.mp4 crf30.mp4 --metric psnr_y --feature cambi --no-cache --start 0.5 --json
score source.yuv crf30.yuv --width 320 --height 180 --fps 12 --pixfmt 420 --bitdepth 8
score source.yuv crf30.yuv
score source.mp4 small.mp4 --scale-to distorted --neg --set subsample=2
score crf30.mp4 --metric cambi
check --masters source.mp4 late.mp4 grey.mp4 quiet.mp4 --accept audio_loudness --rule mean>=50
check crf22.mp4 --forbid interlaced --csv rows.csv --no-cache
check --pairs pairs.csv --json
tune source.mp4 --target 80 --preset ultrafast --whole-crf --param aq-mode=2 -o tuned.mp4
tune folder --target 80 --preset ultrafast --audio aac --audio-tracks 1 -o tuned
ladder source.mp4 --preset ultrafast --targets 85,60 --rungs 2 --resolutions 320x180,160x90
compare source.mp4 crf22.mp4 crf30.mp4 folder
compare source.mp4 --encoders x264 --presets ultrafast,veryfast --targets 70,85
reports late.mp4 --limit 2 --since 1d
encoders
view source.mp4 crf30.mp4 --export look.html --export-mb 0.0001
"""


def calls() -> Iterator[tuple[str, dict[str, Any]]]:
    yield from EXAMPLES.items()
    copies = [f"/videos/{name}.mp4" for name in COPIES]
    for copy in copies:
        yield "vmaf_score_encoded", {"reference_encoded": SOURCE, "distorted_encoded": copy}
        yield "probe_media", {"path": copy}
    for options in SCORE_OPTIONS:
        pair = {"reference_encoded": SOURCE, "distorted_encoded": ENCODE}
        yield "vmaf_score_encoded", pair | options
    yield "compare_encodes", {"reference": SOURCE, "encodes": copies, "plot": True}
    yield "check_delivery", {"masters": [SOURCE], "encodes": copies}
    for view in ("summary", "frames", "plot"):
        yield "get_report", {"report_id": "<report_id>", "view": view}
    for options in TUNING_OPTIONS:
        yield "run_compare", QUICK | options
    for kind in ("hls", "dash"):
        package = {"format": kind, "output_dir": f"/videos/{kind}", "target_vmafs": "90,60"}
        yield "run_ladder", QUICK | package | {"audio": "aac"}
        yield "check_delivery", {"masters": [SOURCE], "encodes": [f"/videos/{kind}"]}
    render = {"render": True, "output": "/videos/shots.mp4", "format": "csv"}
    yield "run_tune_per_shot", QUICK | render
    yield "vmaf_bench", {"resolution": "576x324", "frames": 2, "validate": True}
    yield "compare_models", TABLE | {"models": ["/videos/first.onnx"], "columns": ["adm2"]}
    yield "run_edit", {"plan": PLAN, "output_path": "/videos/cut.mkv", "preset": "ultrafast"}
    yield "probe_media", {"path": "/videos", "recursive": True}


def steady(value: Any) -> Any:
    """Return a reply without what changes from run to run."""
    if isinstance(value, dict):
        return {key: "" if TIMED.fullmatch(key) else steady(each) for key, each in value.items()}
    if isinstance(value, list):
        return [steady(each) for each in value]
    return IN_TEXT.sub("", value) if isinstance(value, str) else value


def answers(command: str, library: Path, folder: Path) -> dict[str, Any]:
    shutil.rmtree(folder, ignore_errors=True)
    videos, home = shutil.copytree(library, folder / "videos"), folder / "home"
    found, earlier = dict[str, Any](), dict[str, Any]()
    with Server(home, "--allow-write", videos, command=command) as server:
        found["tools/list"] = sorted(each.model_dump_json() for each in server.tools())
        for number, (tool, arguments) in enumerate(calls()):
            result = server.raw(tool, **filled(arguments, videos, earlier))
            earlier |= (reply := body(result))
            pictures = [hashlib.sha256(str(each).encode()).hexdigest() for each in images(result)]
            found[f"{number} {tool} {json.dumps(arguments)[:120]}"] = [steady(reply), pictures]
    for line in COMMANDS.strip().splitlines():
        argv, variables = [command, *shlex.split(line)], environment(home)
        done = subprocess.run(argv, cwd=videos, env=variables, capture_output=True, text=True)
        text = json.loads(done.stdout) if "--json" in line else done.stdout.splitlines()
        found[line] = [done.returncode, steady(text), steady(done.stderr)]
    for path in sorted(videos.rglob("*.m[p34]*")):
        if not (library / path.relative_to(videos)).exists():
            found[str(path)] = hashlib.sha256(path.read_bytes()).hexdigest()
    return found


def differences(old: Any, new: Any, place: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key, "absent"), new.get(key, "absent"), f"{place}/{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{place}/{number}")
    elif old != new:
        yield f"{place}\n  was {str(old)[:400]}\n  now {str(new)[:400]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", help="the vmaf-host command of the other install")
    other = parser.parse_args().other
    with tempfile.TemporaryDirectory() as name:
        library = make_library(Path(name, "library"), seconds=2, sound=True)
        for copy, options in COPIES.items():
            ffmpeg("-i", library / "source.mp4", X264, options, library / f"{copy}.mp4")
        (library / "folder/inner").mkdir(parents=True)
        for path in ("folder/a.mp4", "folder/inner/b.mp4", "folder/notes.txt"):
            shutil.copy(library / "crf22.mp4", library / path)
        (library / "pairs.csv").write_text("Pairs\nmaster;encode\nsource.mp4;small.mp4\n")
        old, new = (answers(each, library, Path(name, "run")) for each in (other, COMMAND))
    found = list(differences(old, new))
    print(*found, sep="\n")
    count = len(list(calls())) + len(COMMANDS.strip().splitlines())
    print(f"{count} calls and commands gave {len(found)} differences.")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
