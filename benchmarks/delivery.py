"""Time check_delivery against a loop of ffmpeg, on many tiny files, and list_reports at scale."""

import argparse
import hashlib
import json
import os
import shutil
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from footage import SHORT_FRAMES, ffmpeg
from speed import CORES, show, timed
from wire import COMMAND, Connection, PeakMemory

RENDITIONS = {1080: 23, 720: 24, 540: 25, 360: 26, 270: 28}
X264 = "-c:v", "libx264", "-preset", "veryfast"
# ffmpeg's scaler and its SIMD kernels round a little differently.
AGREEMENT = 0.01


def serving(folder: Path, home: Path) -> Connection:
    return Connection(
        [COMMAND], VMAF_MCP_ALLOW=folder, VMAF_HOST_HOME=home, VMAF_MCP_SUBPROCESS_TIMEOUT_S=3600
    )


def make_titles(source: Path, folder: Path, count: int) -> dict[Path, Path]:
    """Each encode with its master. The titles are one clip, in as many hues."""
    pairs = {}
    for number in range(count):
        master = folder / f"masters/title{number}.mp4"
        encodes = {h: folder / f"encodes/title{number}_{h}p.mp4" for h in RENDITIONS}
        pairs |= dict.fromkeys(encodes.values(), master)
        if all(map(Path.exists, encodes.values())):
            continue
        for each in ("masters", "encodes"):
            (folder / each).mkdir(parents=True, exist_ok=True)
        look = f"scale=1920:1080:flags=lanczos,format=yuv420p,hue=h={number * 36}"
        picture = "-vf", look, "-frames:v", SHORT_FRAMES, *X264, "-crf", 12
        ffmpeg("-i", source, *picture, "-ac", 2, "-b:a", "320k", master)
        outputs = (
            ("-vf", f"scale=-2:{h}", *X264, "-crf", RENDITIONS[h], encodes[h]) for h in encodes
        )
        ffmpeg("-i", master, *(word for each in outputs for word in each))
    return pairs


def titles(source: Path, folder: Path, scratch: Path, runs: int) -> None:
    pairs, ours, theirs = make_titles(source, folder, 10), {}, {}
    lists = {"masters": [folder / "masters"], "encodes": [folder / "encodes"]}

    def check(server: Connection) -> None:
        while len(ours) < len(pairs):
            rows = server.call("check_delivery", **lists, first_row=len(ours))["rows"]
            ours.update({Path(row["path"]): row["as_played"] for row in rows})

    def loop() -> None:
        log = scratch / "ffmpeg.json"
        graph = "[0:v]scale=1920:1080:flags=bicubic[d];[d][1:v]"
        graph += f"libvmaf=n_threads={CORES}:log_fmt=json:log_path={log}"
        for encode, master in pairs.items():
            ffmpeg("-i", encode, "-i", master, "-lavfi", graph, "-an", "-f", "null", "-")
            theirs[encode] = json.loads(log.read_text())["pooled_metrics"]["vmaf"]["mean"]

    rounds = []
    for number in range(runs):
        with serving(folder, scratch / f"titles{number}") as server:
            own = []
            for _ in range(2):
                ours.clear()
                own.append(timed(partial(check, server)))
        rounds.append((*own, timed(loop)))
    first, again, peer = map(statistics.median, zip(*rounds, strict=True))
    show("10 titles by 5 renditions", first, "50 ffmpeg runs", peer)
    show("The same again", again, "the first call", first)
    assert max(abs(ours[each] - theirs[each]) for each in pairs) < AGREEMENT, (ours, theirs)


def specs(source: Path, folder: Path, scratch: Path, runs: int) -> None:
    """Time a check of our own HLS ladder against its master, with and without specifications."""
    master, ladder = next(iter(make_titles(source, folder, 1).values())), folder / "title0_hls"
    if not ladder.exists():
        quick = "--format", "hls", "--preset", "veryfast", "-o", ladder
        subprocess.run([COMMAND, "ladder", master, *quick], check=True, capture_output=True)
    seconds: dict[int, list[float]] = {0: [], 2: []}
    for number in range(max(3, runs)):
        for names in ([], ["apple-hls", "ebu-r128"]):
            with serving(folder, scratch / f"specs{number}-{len(names)}") as server:
                lists = {"masters": [master], "encodes": [ladder], "specs": names}
                seconds[len(names)].append(timed(partial(server.call, "check_delivery", **lists)))
    plain, with_specs = map(statistics.median, seconds.values())
    show("A ladder with apple-hls and ebu-r128", with_specs, "the check without them", plain)


def tiny(source: Path, folder: Path, scratch: Path, runs: int) -> None:
    master, encode = scratch / "master.mp4", scratch / "encode.mp4"
    ffmpeg("-i", source, "-s", "96x54", "-t", 0.4, "-ac", 2, *X264, "-crf", 10, master)
    ffmpeg("-i", master, *X264, "-crf", 20, encode)
    for count in (200, 2000):
        root = scratch / f"tiny{count}"
        for name in ("masters", "encodes"):
            (root / name).mkdir(parents=True)
        for number in range(count):
            shutil.copy(master, root / f"masters/t{number // 5}.mp4")
            shutil.copy(encode, root / f"encodes/t{number // 5}_{number % 5}.mp4")
        replies = []
        with serving(root, scratch / f"home{count}") as server, PeakMemory(server.process.pid) as p:
            lists = {"masters": [root / "masters"], "encodes": [root / "encodes"]}
            seconds = timed(lambda: replies.append(server.call("check_delivery", **lists)))  # noqa: B023
        assert (replies[0]["total_rows"], replies[0]["failed_rows"]) == (count, 0), replies
        each = f"{seconds / count * 1e3:.0f} ms a file"
        print(f"| {count} tiny files | {seconds:.1f} s, {each}, {p.megabytes:.0f} MB | | |")


def reports(source: Path, folder: Path, scratch: Path, runs: int, count: int = 100_000) -> None:
    """The reports are copies of a real one, each under its own id and file name."""
    home, clip = scratch / "reports", scratch / "clip.mp4"
    ffmpeg("-i", source, "-s", "96x54", "-frames:v", 2, "-an", clip)
    with serving(scratch, home) as server:
        files = {"reference_encoded": clip, "distorted_encoded": clip}
        known = server.call("vmaf_score_encoded", **files)["report_id"]
        text, seal, _ = (home / f"reports/{known}.json").read_text().rpartition(',"sha256":"')
        for number in range(count):
            body = text.replace(known, f"{number:016x}").replace(clip.name, f"{number}.mp4")
            digest = hashlib.sha256(body.encode()).hexdigest()
            (home / f"reports/{number:016x}.json").write_text(f'{body}{seal}{digest}"}}')
        os.sync()
        first = timed(partial(server.call, "list_reports"))
        print(f"| list_reports, first indexing {count} | {first:.1f} s | | |")
        asked = {"the newest": {}, "of one file": {"path": scratch / "77.mp4"}}
        for name, arguments in asked.items():
            ask = partial(server.call, "list_reports", **arguments)
            assert ask()["reports"]
            usual = statistics.median(timed(ask) for _ in range(15))
            print(f"| list_reports, {name} | {usual * 1e3:.0f} ms | | |")


def main() -> None:
    cases = {each.__name__: each for each in (titles, specs, tiny, reports)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="real footage with sound")
    parser.add_argument("--folder", type=Path, help="keep the made files here for the next run")
    parser.add_argument("--only", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--runs", type=int, default=1)
    options = parser.parse_args()
    print(f"| Work, on {CORES} cores | vmaf-host | Peer | Our speed |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch, "footage")).resolve()
        for case in options.only:
            cases[case](options.source, folder, Path(scratch), options.runs)


if __name__ == "__main__":
    main()
