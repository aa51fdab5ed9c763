"""Time vmaf-host and its peers in turn, and print medians and ratios.

Set VMAF_BIN to add that program, and vmaf-mcp (which is installed into the work folder).
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil
from footage import Footage, ffmpeg
from wire import COMMAND, Connection, PeakMemory

CORES = len(psutil.Process().cpu_affinity()) if sys.platform == "linux" else os.cpu_count()
PROGRAM = os.environ.get("VMAF_BIN")
RAW = {"width": 1920, "height": 1080, "pixfmt": "420"}
MODEL = "vmaf_v0.6.1"
# ffmpeg runs libvmaf's SIMD, which is a little off its own scalar code.
AGREEMENT = 1e-4


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def show(name: str, ours: float, peer: str, theirs: float) -> None:
    print(f"| {name} | {ours:.3f} s | {peer}: {theirs:.3f} s | {theirs / ours:.2f}x |", flush=True)


class Bench:
    def __init__(self, footage: Footage, scratch: Path, runs: int, minutes: float) -> None:
        self.footage, self.scratch, self.runs, self.minutes = footage, scratch, runs, minutes

    def host(self, home: str = "home") -> Connection:
        """Warm: it has scored once, but not what is about to be asked."""
        server = Connection(
            [COMMAND], VMAF_MCP_ALLOW=self.footage.folder, VMAF_HOST_HOME=self.scratch / home
        )
        self.score(server, self.footage.pair, frame_cnt=2, align="index", cache=False)
        return server

    def score(self, server: Connection, pair: object, **options: object) -> dict:
        files = dict(zip(("reference_encoded", "distorted_encoded"), pair, strict=True))
        return server.call("vmaf_score_encoded", **files, **options)

    def filter_mean(
        self, reference: Path, distorted: Path, before: tuple = (), model: str = MODEL
    ) -> float:
        log = self.scratch / "ffmpeg.json"
        graph = f"libvmaf=model=version={model}:n_threads={CORES}:log_fmt=json:log_path={log}"
        ffmpeg(
            *before, "-i", distorted, *before, "-i", reference, "-lavfi", graph, "-f", "null", "-"
        )
        return json.loads(log.read_text())["pooled_metrics"]["vmaf"]["mean"]

    def race(
        self, name: str, ours: Callable[[], object], peers: dict[str, Callable[[], object]]
    ) -> None:
        rounds = [[timed(work) for work in (ours, *peers.values())] for _ in range(self.runs)]
        own, *others = map(statistics.median, zip(*rounds, strict=True))
        for peer, theirs in zip(peers, others, strict=True):
            show(name, own, peer, theirs)

    def forget(self) -> None:
        for entry in (self.scratch / "home/cache/scores").glob("*"):
            entry.unlink()

    def fresh(self, work: Callable[[], dict]) -> Callable[[], dict]:
        """With default options and an empty cache, so that the cost of filling it counts."""

        def run() -> dict:
            self.forget()
            reply = work()
            assert not reply.get("cached")
            return reply

        return run

    def encoded(self) -> None:
        pair = self.footage.pair
        peers = {"ffmpeg": partial(self.filter_mean, *pair)}
        with ExitStack() as stack:
            ours = self.fresh(partial(self.score, stack.enter_context(self.host()), pair))
            assert abs(ours()["summary"]["mean"] - peers["ffmpeg"]()) < AGREEMENT
            if PROGRAM:
                upstream = Connection([self.upstream()], VMAF_MCP_ALLOW=self.footage.folder)
                peers["vmaf-mcp"] = partial(self.score, stack.enter_context(upstream), pair)
                try:
                    peers["vmaf-mcp"]()
                except RuntimeError:
                    print("vmaf-mcp is left out: it needs ffmpeg and VMAFx's vmaf", file=sys.stderr)
                    del peers["vmaf-mcp"]
            self.race("Encoded pair", ours, peers)

    def upstream(self) -> str:
        binaries = self.footage.folder / "vmaf-mcp/bin"
        if not (binaries / "vmaf-mcp").exists():
            subprocess.run([sys.executable, "-m", "venv", binaries.parent], check=True)
            subprocess.run([binaries / "pip", "install", "-q", "vmaf-mcp==1.0.0rc3"], check=True)
        return str(binaries / "vmaf-mcp")

    def raw(self, depth: int = 8, model: str = MODEL) -> None:
        ref, dis = self.footage.raw_pair(depth)
        layout = "-s", "1920x1080", "-pix_fmt", "yuv420p" + ("10le" if depth == 10 else "")
        peers = {"ffmpeg": partial(self.filter_mean, ref, dis, layout, model)}
        if PROGRAM:
            argv = [PROGRAM, "-r", ref, "-d", dis, "-o", self.scratch / "vmaf.json"]
            argv += f"-w 1920 -h 1080 -p 420 -b {depth} -m version={model} -q --json".split()
            argv += ["--threads", str(CORES)]
            peers["vmaf --threads"] = partial(subprocess.run, argv, check=True)
        with self.host() as server:
            arguments = RAW | {"bitdepth": depth, "model": f"version={model}"}
            ours = self.fresh(partial(server.call, "vmaf_score", ref=ref, dis=dis, **arguments))
            assert abs(ours()["summary"]["mean"] - peers["ffmpeg"]()) < AGREEMENT
            self.race(f"Raw {depth}-bit pair, {model}", ours, peers)

    def deep(self) -> None:
        self.raw(10)

    def v1(self) -> None:
        self.raw(10, "vmaf_v1.0.16_3d0h")

    def cache(self) -> None:
        rounds = []
        for _ in range(self.runs):
            with self.host() as server:
                ask = partial(self.score, server, self.footage.pair)
                first, again = timed(self.fresh(ask)), timed(ask)
            with self.host() as server:
                rounds.append((first, again, timed(partial(self.score, server, self.footage.pair))))
        first, again, restarted = map(statistics.median, zip(*rounds, strict=True))
        show("The same question", again, "first call", first)
        show("The same, after a restart", restarted, "first call", first)

    def estimate(self) -> None:
        pair = self.footage.looped(round(self.minutes * 60 / self.footage.seconds))
        replies, exact = [], []
        with self.host() as server:
            ask = self.fresh(partial(self.score, server, pair, tolerance=0.5))
            ours = timed(lambda: replies.append(ask()))
        theirs = timed(lambda: exact.append(self.filter_mean(*pair)))
        show(f"tolerance 0.5, {self.minutes:g} minutes", ours, "ffmpeg", theirs)
        print(f"| | {replies[0]['estimate']} | exact: {exact[0]} | |")

    def four(self) -> None:
        reference, encodes = self.footage.reference, self.footage.encodes
        with self.host() as server:
            ours = self.fresh(
                partial(server.call, "compare_encodes", reference=reference, encodes=encodes)
            )
            self.race(
                "Four encodes",
                ours,
                {"4 x ffmpeg": lambda: [self.filter_mean(reference, e) for e in encodes]},
            )

    def start(self) -> None:
        def listed(argv: list[str]) -> float:
            started = time.perf_counter()
            with Connection(argv, VMAF_HOST_HOME=self.scratch / "home") as server:
                server.request("tools/list").result()
                return time.perf_counter() - started

        bare = [sys.executable, str(Path(__file__).with_name("bare_server.py"))]
        rounds = [(listed([COMMAND]), listed(bare)) for _ in range(3 * self.runs)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        show("Start to tools/list", ours, "bare SDK server", theirs)

    def memory(self) -> None:
        large = self.footage.deep_pair(2160, 60)
        pairs = {"4K 10-bit": large, "4K 10-bit, 10x as long": self.footage.looped(10, large)}
        pairs |= {"1080p": self.footage.pair, "1080p, 10x as long": self.footage.looped(10)}
        for name, pair in pairs.items():
            self.forget()
            with self.host() as server:
                files = dict(zip(("reference_encoded", "distorted_encoded"), pair, strict=True))
                scoring = server.request("tools/call", name="vmaf_score_encoded", arguments=files)
                delays = []
                with PeakMemory(server.process.pid) as peak:
                    while not scoring.done():
                        delays.append(timed(partial(server.call, "list_models")))
                        time.sleep(0.05)
                assert not scoring.result().get("isError")
            print(f"| Peak memory, {name} | {peak.megabytes:.0f} MB | | |")
        usual, worst = statistics.median(delays) * 1e3, max(delays) * 1e3
        print(f"| list_models while scoring | {usual:.0f} ms, at worst {worst:.0f} | | |")


def main() -> None:
    cases = ["encoded", "raw", "deep", "v1", "cache", "four", "start", "memory", "estimate"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="real footage; it is brought to 1080p")
    parser.add_argument("--folder", type=Path, help="keep the made files here for the next run")
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--minutes", type=float, default=10, help="of the estimate's video")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        footage = Footage(options.source, (options.folder or Path(scratch, "footage")).resolve())
        bench = Bench(footage, Path(scratch), options.runs, options.minutes)
        print(f"| Work, on {CORES} cores | vmaf-host | Peer | Our speed |\n|---|---|---|---|")
        for case in options.only:
            getattr(bench, case)()


if __name__ == "__main__":
    main()
