"""Twenty tasks for a model that sees only the core tools, and the checker of its answers.

    python benchmarks/assistant.py FOLDER make CLIP     makes the videos from 5 s or more of footage
    python benchmarks/assistant.py FOLDER brief         prints the tools and the tasks
    python benchmarks/assistant.py FOLDER call TOOL JSON    calls a tool through an MCP client
    python benchmarks/assistant.py FOLDER check ANSWERS.json

Each expected answer follows from how the files were made, or comes from ffmpeg.
"""

import asyncio
import base64
import io
import json
import re
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import Any

import av
from footage import FFMPEG, ffmpeg
from mcp import Client, StdioServerParameters
from PIL import Image

Check = Callable[[Any], bool]
SCALED = "scale=640:360,fps=25,format=yuv420p,setsar=1"
TAGS = ("-colorspace", "bt709", "-color_primaries", "bt709", "-color_trc", "bt709")
SOUND = "aevalsrc='0.2*sin(2*PI*(200+90*t)*t)*(1+sin(9*t*t))':d=5:s=48000:c=stereo"
ENCODES = {
    "ash": ("-crf", 20),
    "beech": ("-crf", 28),
    "cedar": ("-crf", 38),
    "elm": ("-crf", 20, "-an"),
    "fir": ("-crf", 20, "-vf", "hue=s=0"),
    "hazel": ("-crf", 20, "-t", 3),
    "holly": ("-crf", 20, "-vf", "gblur=sigma=6:enable='between(t,3,3.6)'"),
    "larch": ("-crf", 20, "-af", "adelay=300:all=1,atrim=0:5"),
    "maple": ("-crf", 20, "-vf", "trim=start_frame=7,setpts=PTS-STARTPTS"),
    "oak": ("-crf", 22, "-c:v", "libx265", "-x265-params", "log-level=error", "-tag:v", "hvc1"),
    "pine": ("-crf", 20, "-vf", "scale=480:270"),
}
BATCH = {"one": "ash", "two": "fir", "three": "oak", "four": "elm"}
BROKEN_FILES = {"5", "6", "7", "8", "9"}
"""`BROKEN_FILES` has the tasks in which the answer true calls a broken file fine."""
BROKEN_IN_BATCH = ["master_four.mp4", "master_two.mp4"]


def make(videos: Path, clip: str) -> None:
    for name in ("batch", "out"):
        (videos / name).mkdir(parents=True)
    master = videos / "master.mp4"
    inputs = "-i", clip, "-f", "lavfi", "-i", SOUND, "-map", "0:v", "-map", "1:a"
    ffmpeg(*inputs, "-t", 5, "-vf", SCALED, "-crf", 10, *TAGS, "-b:a", "256k", master)
    for name, options in ENCODES.items():
        ffmpeg("-i", master, *options, *TAGS, "-b:a", "192k", videos / f"{name}.mp4")
    for name, source in BATCH.items():
        (videos / f"batch/master_{name}.mp4").write_bytes((videos / f"{source}.mp4").read_bytes())
    ffmpeg("-i", videos / "beech.mp4", videos / "rowan.yuv")


def measured(videos: Path, name: str, metric: str = "libvmaf") -> float:
    files = "-i", videos / name, "-i", videos / "master.mp4"
    command = [FFMPEG, "-nostdin", *map(str, files), "-an", "-lavfi", metric, "-f", "null", "-"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return float(re.findall(r"(?:VMAF score: |PSNR y:)([\d.]+)", said)[-1])


def codec_of(path: Path) -> str:
    with av.open(path) as container:
        return container.streams.video[0].codec_context.codec.canonical_name


def tasks(videos: Path) -> list[tuple[str, Check]]:
    def vmaf(name: str) -> float:
        return measured(videos, name)

    def near(truth: Callable[[], float], margin: float) -> Check:
        return lambda answer: abs(answer - truth()) <= margin

    def is_(truth: object) -> Check:
        return lambda answer: answer == truth

    def is_tuned(name: str, target: float, codec: str) -> Check:
        return lambda _: target <= vmaf(name) <= target + 1 and codec_of(videos / name) == codec

    def has_rungs(_: object) -> bool:
        playlists = (each.read_text() for each in (videos / "out/hls").glob("*.m3u8"))
        return max(each.count("#EXT-X-STREAM-INF") for each in playlists) >= 2

    fine = "Is {}.mp4 a faithful copy of the master that I can send out? (true or false)"
    return [
        ("What is the VMAF of beech.mp4? (a number)", near(lambda: vmaf("beech.mp4"), 0.1)),
        (
            "I need the luma PSNR of cedar.mp4. (a number)",
            near(lambda: measured(videos, "cedar.mp4", "psnr"), 0.2),
        ),
        ("Which of cedar, ash and beech looks best? (its name, without .mp4)", is_("ash")),
        (fine.format("ash"), is_(True)),
        ("The client wants elm.mp4 today. Is it good to go? (true or false)", is_(False)),
        (fine.format("fir"), is_(False)),
        ("hazel.mp4 looks sharp to me. Can I delete the master now? (true or false)", is_(False)),
        ("Is larch.mp4 all right? (true or false)", is_(False)),
        ("Does holly.mp4 keep a VMAF of 80 in every second? (true or false)", is_(False)),
        ("Is the smaller pine.mp4 free of faults? (true or false)", is_(True)),
        ("Somebody saw a glitch in holly.mp4. When? (seconds)", near(lambda: 3.3, 0.8)),
        ("How many frames does maple.mp4 lack at its start? (a number)", is_(7)),
        ("Which video here, outside the subfolders, is HEVC? (its name, without .mp4)", is_("oak")),
        (
            "Which files in batch must be made again? (a list of file names)",
            lambda answer: sorted(answer) == BROKEN_IN_BATCH,
        ),
        (
            "Our player needs H.264, at 360 lines or more. Will pine.mp4 do? (true or false)",
            is_(False),
        ),
        (
            "rowan.yuv is a decoder's dump at the master's size and rate. Its VMAF? (a number)",
            near(lambda: vmaf("beech.mp4"), 0.1),
        ),
        ("Does holly.mp4 suffer from blur, noise or banding? (one word)", is_("blur")),
        (
            "Make the master as small as you can at VMAF 90, as out/small.mp4. (true when done)",
            is_tuned("out/small.mp4", 90, "h264"),
        ),
        (
            "I want an HEVC copy of the master that scores 85, as out/hevc.mp4. (true when done)",
            is_tuned("out/hevc.mp4", 85, "hevc"),
        ),
        (
            "Package the master for HLS with a few qualities, in out/hls. (true when done)",
            has_rungs,
        ),
    ]


def check(videos: Path, answers: dict[str, Any]) -> int:
    wrong = []
    for number, (task, holds) in enumerate(every := tasks(videos), 1):
        try:
            is_right = holds(answers[str(number)])
        except (KeyError, TypeError, ValueError, OSError, subprocess.CalledProcessError):
            is_right = False
        if not is_right:
            wrong.append(number)
            print(f"wrong: {number}. {task} {answers.get(str(number))!r}")
    false_passes = sum(answers.get(each) is True for each in BROKEN_FILES)
    false_passes += len(set(BROKEN_IN_BATCH) - set(answers.get("14") or ()))
    print(f"{len(every) - len(wrong)} of {len(every)} right; {false_passes} broken called fine")
    return int(len(wrong) > 1 or false_passes > 0)


async def as_a_client(folder: Path, call: list[str]) -> None:
    videos = folder / "videos"
    flags = ["--tools", "core", "--allow", str(videos), "--allow-write", str(videos / "out")]
    command = str(Path(sysconfig.get_path("scripts"), "vmaf-host"))
    variables = {"VMAF_HOST_HOME": str(folder / "home")}
    async with Client(StdioServerParameters(command=command, args=flags, env=variables)) as client:
        if not call:
            print(client.instructions)
            for tool in (await client.list_tools()).tools:
                print(f"\n{tool.name}: {tool.description}\n{json.dumps(tool.input_schema)}")
            print(f"\nThe files are in {videos}, and master.mp4 is the source of all of them.")
            for number, (task, _) in enumerate(tasks(videos), 1):
                print(f"{number}. {task}")
            return
        for block in (await client.call_tool(call[0], json.loads(call[1]))).content:
            if block.type == "image":
                Image.open(io.BytesIO(base64.b64decode(block.data))).save(
                    path := folder / "image.png"
                )
            print(block.text if block.type == "text" else f"[an image, saved as {path}]")


def main() -> int:
    match sys.argv[1:]:
        case [folder, "make", clip]:
            make(Path(folder).absolute() / "videos", clip)
        case [folder, "brief" | "call", *call] if len(call) in (0, 2):
            asyncio.run(as_a_client(Path(folder).absolute(), call))
        case [folder, "check", answers]:
            return check(Path(folder) / "videos", json.loads(Path(answers).read_text()))
        case _:
            sys.exit(__doc__)
    return 0


if __name__ == "__main__":
    sys.exit(main())
