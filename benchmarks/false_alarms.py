"""How often the picture and sound checks raise an alarm: on clean clips, on their ordinary encodes,
and on copies with a fault put in.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import av
from footage import ffmpeg

from vmaf_host import Host, Settings

X264 = "-c:v", "libx264", "-preset", "veryfast"
CLEAN = {
    "x264, CRF 20": (*X264, "-crf", 20),
    "x264, CRF 28": (*X264, "-crf", 28),
    "x264, CRF 28, half size": ("-vf", "scale=trunc(iw/4)*2:trunc(ih/4)*2", *X264, "-crf", 28),
    "x265, CRF 28": ("-c:v", "libx265", "-preset", "veryfast", "-x265-params", "log-level=none"),
}
DURING = "enable='between(t,0.5,2)'"
FAULTY = {
    "black": ("-vf", f"drawbox=t=fill:c=black:{DURING}", *X264),
    "frozen": ("-vf", "select='not(between(t,0.5,2))',fps=source_fps", *X264),
    "blur": ("-vf", f"gblur=sigma=8:steps=3:{DURING}", *X264),
    "blocking": ("-c:v", "mpeg4", "-q:v", 31),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="+", type=Path)
    parser.add_argument("--seconds", type=float, default=10, help="of each clip, at most")
    options = parser.parse_args()
    tried, alarms = Counter[str](), dict[tuple[str, bool], list[str]]()
    with (
        tempfile.TemporaryDirectory() as name,
        Host(Settings(home=Path(name), trusted=True)) as host,
    ):

        def check(label: str, clip: Path, encode: Path, master: Path | None) -> None:
            arguments = {"encodes": [encode], "masters": [master] if master else []}
            (row,) = host.call("check_delivery", arguments).data["rows"]
            codes = {each["code"] for each in row["failures"]}
            odd = sorted(codes) if label not in FAULTY else [] if label in codes else ["missed"]
            if odd:
                alarms.setdefault((label, bool(master)), []).append(
                    f"{clip.stem} ({', '.join(odd)})"
                )

        for clip in options.clips:
            tried["The clip itself"] += 1
            check("The clip itself", clip, clip, None)
            master, encode = Path(name, "master.mkv"), Path(name, "encode.mkv")
            ffmpeg("-i", clip, "-t", options.seconds, *X264, "-qp", 0, "-c:a", "flac", master)
            with av.open(master) as container:
                is_long = (container.duration or 0) > 2.5 * av.time_base
            for label, settings in (CLEAN | FAULTY if is_long else CLEAN).items():
                ffmpeg("-i", master, *settings, "-c:a", "aac", encode)
                tried[label] += 1
                for reference in (None, master):
                    check(label, clip, encode, reference)
    print("| Files | Count | Wrong, alone | Wrong, with the master |\n|---|---|---|---|")
    for label, count in tried.items():
        cells = ("; ".join(alarms.get((label, each), ["none"])) for each in (False, True))
        print(f"| {label} | {count} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
