"""A mutation test of check: broken copies of real clips must fail, and honest ones must pass.

The limits were set on the `tuning` half of the clips and of the kinds of fault. The figures that
count are those of the `held-out` half, which is the default.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import av
import numpy as np
from footage import FFMPEG, ffmpeg
from mutations import HELD_OUT_FAULTS, SECONDS, TUNING_FAULTS, Draw, Recipe, broken, honest
from wire import COMMAND, Connection

BUNNY, PHONE = "bigbuckbunny.mp4", "phone/hlg_dolby_vision_rotated.mp4"
# The tuning clips are calm, so one is given fast pans, cuts and grain.
RESTLESS = (
    "crop=640:360:'mod(n*(3+9*gt(n,20)),640)':'mod(floor(n/13)*170+n*2,360)',"
    "hflip=enable='between(n,31,44)',noise=alls=6:allf=t"
)
# Each half has its kinds of fault, its clips with their starts and sizes, and its sound.
HALVES = {
    "tuning": (
        TUNING_FAULTS,
        [
            (BUNNY, 0, "1280:720"),
            (BUNNY, 2.6, "640:360"),
            ("carphone_pristine.mp4", 0.8, "176:144"),
            ("slow_bottles.mp4", 12, "640:360"),
            ("phone/pq_1080p.mp4", 0, "768:432"),
            (BUNNY, 1, f"1280:720,{RESTLESS}"),
        ],
        BUNNY,
    ),
    "held-out": (
        HELD_OUT_FAULTS,
        [
            ("bikes.mp4", 0.4, "640:272"),
            ("bikes.mp4", 6, "640:272"),
            ("netflix/Seeking_30_480_1050.mp4", 1, "720:480"),
            (PHONE, 0, "540:960"),
            ("phone/hdr10_av1.mp4", 0, "960:540"),
        ],
        PHONE,
    ),
}
AS_SDR = "setparams=range=tv:colorspace=bt709:color_primaries=bt709:color_trc=bt709,sidedata=delete"
THERE_AND_BACK = "split[a][b];[b]reverse[c];[a][c]concat,loop=1:999,setpts=N/FRAME_RATE/TB"
UNSEEN_DB, UNHEARD_DB, RUINED = 36, 15, 40
MUST_FAIL, MUST_PASS = 0.98, 0.99


def make_masters(media: Path, folder: Path, half: str) -> list[Path]:
    """A clip that is too short runs there and back. HDR clips stand in as flat SDR footage."""
    _, clips, sound = HALVES[half]
    masters = []
    for number, (clip, start, size) in enumerate(clips):
        masters.append(path := folder / f"masters/title{number}.mov")
        if path.exists():
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(media / clip) as container:
            is_short = container.duration < SECONDS * av.time_base
            rate = min(30, round(float(container.streams.video[0].average_rate)))
        look = f"scale={size},setsar=1,format=yuv420p,{AS_SDR},fps={rate}"
        if is_short:
            look += f",{THERE_AND_BACK}"
        inputs = "-ss", start, "-i", media / clip, "-ss", number / 2 * (sound == BUNNY)
        tracks = "-i", media / sound, "-map", "0:v:0", "-map", "1:a:0", "-map_metadata", -1
        mix = "aformat=fltp:48000:stereo,volume=12dB,apad"
        codecs = "-c:v", "libx264", "-preset", "veryfast", "-crf", 8, "-c:a", "pcm_s16le"
        ffmpeg(*inputs, *tracks, "-vf", look, "-af", mix, "-t", SECONDS, *codecs, path)
    return masters


def is_noticeable(master: Path, fault: Recipe) -> bool:
    """A draw can change nothing, such as ghosts in a still scene. Our own code has no say here."""
    if fault.sound:
        clean, changed = (_samples(master, each) for each in ("anull", fault.sound[0]))
        size = min(len(clean), len(changed)) // 9600 * 9600
        had, error = (
            np.square(each).reshape(-1, 9600).mean(axis=1)
            for each in (clean[:size], clean[:size] - changed[:size])
        )
        return bool((error > np.maximum(had, 1e-5) * 10 ** (-UNHEARD_DB / 10)).any())
    if not fault.picture or fault.picture[0].startswith("setsar"):
        return True
    graph = f"[0:v]{fault.picture[0]},format=yuv420p[x];[x][1:v]psnr=stats_file=-"
    said = _run("-i", master, "-i", master, "-lavfi", graph, "-an", "-f", "null", "-").decode()
    return min(map(float, re.findall(r"psnr_[yuv]:(\S+)", said))) < UNSEEN_DB


def is_ruined(master: Path, copy: Path, filters: str) -> bool:
    """A cap on the rate can starve a copy to under 40, where check is right to fail it."""
    by_index = "format=yuv420p,settb=1/25,setpts=N"
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.json")
        graph = f"[0:v]{by_index}[x];[1:v]{filters},{by_index}[m];[x][m]libvmaf=log_fmt=json"
        _run(
            "-i", copy, "-i", master, "-lavfi", f"{graph}:log_path={log}", "-an", "-f", "null", "-"
        )
        return json.loads(log.read_text())["pooled_metrics"]["vmaf"]["mean"] < RUINED


def _samples(master: Path, filters: str) -> np.ndarray:
    return np.frombuffer(_run("-i", master, "-vn", "-af", filters, "-f", "f32le", "-"), "f4")


def _run(*arguments: object) -> bytes:
    command = [FFMPEG, "-nostdin", "-v", "error", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def make_copy(masters: list[Path], half: str, seed: int, number: int, kind: str) -> Path:
    """`kind` is that of a fault, or "honest". The recipe is kept beside the copy."""
    folder, name = masters[0].parents[1] / "encodes", f"{kind}-{seed}-{number}"
    if made := [each for each in folder.glob(f"*_{name}.*") if each.suffix == ".json"]:
        return made[0].with_suffix(json.loads(made[0].read_text())["suffix"])
    for attempt in count():
        master = Draw(f"{name} {attempt}", 0, 0).choice(masters)
        with av.open(master) as container:
            stream = container.streams.video[0]
            draw = Draw(f"{half} {name} {attempt}", stream.width, stream.height)
        fault = None if kind == "honest" else HALVES[half][0][kind](draw)
        if fault and not is_noticeable(master, fault):
            continue
        recipe = broken(draw, fault) if fault else honest(draw)
        path = folder / f"{master.stem}_{name}{recipe.suffix}"
        filters = [",".join(recipe.picture) or "null", ",".join(recipe.sound) or "anull"]
        ffmpeg(
            "-i", master, "-vf", filters[0], "-af", filters[1], *recipe.options, "-threads", 1, path
        )
        if fault or "-maxrate" not in recipe.options or not is_ruined(master, path, filters[0]):
            break
        path.unlink()
    path.with_suffix(".json").write_text(json.dumps(vars(recipe)))
    return path


def verdicts(masters: list[Path], copies: list[Path], home: Path) -> dict[Path, dict]:
    rows: dict[Path, dict] = {}
    allowed = {"VMAF_MCP_ALLOW": masters[0].parents[1], "VMAF_MCP_SUBPROCESS_TIMEOUT_S": 3600}
    with Connection([COMMAND], VMAF_HOST_HOME=home, **allowed) as server:
        for master in masters:
            own = [each for each in copies if each.name.startswith(master.stem)]
            while left := [each for each in own if each not in rows]:
                reply = server.call("check_delivery", masters=[master], encodes=left)
                rows |= {Path(row["path"]): row for row in reply["rows"]}
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("media", type=Path, help="the folder of the clips")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--count", type=int, default=300, help="of broken and of honest copies")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--folder", type=Path, help="keep the made files here for the next run")
    options = parser.parse_args()
    kinds = list(HALVES[options.half][0])
    wanted = [(n, kinds[n % len(kinds)]) for n in range(options.count)]
    wanted += [(n, "honest") for n in range(options.count)]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        folder = (options.folder or Path(scratch)).resolve() / options.half
        masters = make_masters(options.media, folder, options.half)
        (folder / "encodes").mkdir(exist_ok=True)
        copies = list(
            pool.map(lambda e: make_copy(masters, options.half, options.seed, *e), wanted)
        )
        rows = verdicts(masters, copies, Path(scratch, "home"))
        right, several = Counter[bool](), Counter[str]()
        for (_, kind), copy in zip(wanted, copies, strict=True):
            is_honest, failures = kind == "honest", rows[copy]["failures"]
            if len(codes := sorted({each["code"] for each in failures})) > 1:
                several[f"{kind}: {' and '.join(codes)}"] += 1
            right[is_honest] += is_honest != bool(failures)
            if is_honest == bool(failures):
                said = " ".join(each["message"] for each in failures) or "It passes."
                print(f"{copy.name}: {said}\n  {copy.with_suffix('.json').read_text()}")
    print(f"| {options.half} | Copies | Right |\n|---|---|---|")
    for name, is_honest in (("Broken, must fail", False), ("Honest, must pass", True)):
        share = right[is_honest] / options.count
        print(f"| {name} | {options.count} | {right[is_honest]} ({share:.1%}) |")
    print(f"{several.total()} failed with more than one code.", *sorted(several), sep="\n  ")
    return right[False] < MUST_FAIL * options.count or right[True] < MUST_PASS * options.count


if __name__ == "__main__":
    sys.exit(main())
