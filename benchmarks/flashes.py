"""How far the fault `flashing` agrees with the labels of the public pse-test-media sets.

python benchmarks/flashes.py CLONE

CLONE is a clone of traceRERC/pse-test-media, whose labels are by the Trace R&D Center. Each video
of its sets for BT.1702 and for WCAG is drawn from its recipe, written losslessly, and checked by
the installed command under the standard of its set. The videos flash: do not play them.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import av
import numpy as np
from PIL import Image

SETS = {
    "bt1702": ("30fps_alternating_*", "broadcast_*"),
    "wcag": ("30fps_alternating_*", "wcagc_*"),
}
PADDING = 10


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def should_fail(row: dict[str, str]) -> bool:
    # In the set that combines red and luminance, only this column means what its name says.
    return row["dimension"].lower().startswith("fail")


def draw(recipe_path: Path, output: Path) -> None:
    recipe = json.loads(recipe_path.read_text())
    layers = []
    for each in recipe["pattern"]:
        with Image.open(recipe_path.parent / each["spatial"]) as image:
            mask = np.asarray(image.convert("RGBA"))[..., 3] > 0
        layers.append((np.flatnonzero(mask), rows_of(recipe_path.parent / each["temporal_color"])))
    background = np.full((*mask.shape, 3), json.loads(f"[{recipe['bgcolor'][1:-1]}]")[:3], np.uint8)
    with av.open(str(output), "w") as container:
        options = {"qp": "0", "preset": "ultrafast"}
        stream = container.add_stream("libx264rgb", recipe["framerate"], options)
        stream.height, stream.width, stream.pix_fmt = *mask.shape, "rgb24"
        for number in [0] * PADDING + [*range(max(len(colours) for _, colours in layers))]:
            pixels = background.copy()
            for places, colours in layers:
                if number < len(colours) and int(colours[number]["a"]):
                    pixels.reshape(-1, 3)[places] = [int(colours[number][name]) for name in "rgb"]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


def flashing_among(videos: list[Path], standard: str) -> set[Path]:
    command = Path(sys.executable).with_name("vmaf-host"), "check", "--json", "--flashing", standard
    rows = json.loads(subprocess.run([*command, *videos], capture_output=True).stdout)["rows"]
    assert len(rows) == len(videos)
    return {Path(r["path"]) for r in rows if any(e["code"] == "flashing" for e in r["failures"])}


def labelled_videos(clone: Path, standard: str, folder: Path) -> dict[Path, bool]:
    """Draw the videos of a standard's sets, and say of each whether it is labelled as failing."""
    labels = {}
    for own in (e for name in SETS[standard] for e in sorted(clone.glob(f"video_creation/{name}"))):
        for row in rows_of(next(own.glob("*.csv"))):
            video = folder.resolve() / f"{own.name}-{row['filename']}.mkv"
            if not video.exists():
                draw(own / f"{row['filename']}.json", video)
            labels[video] = should_fail(row)
    return labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--videos", type=Path, help="keep the videos in this folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for standard in SETS:
            labels = labelled_videos(options.clone, standard, Path(options.videos or scratch))
            found = flashing_among(list(labels), standard)
            odd = [video for video, fails in labels.items() if fails != (video in found)]
            for video in odd:
                print(f"{video.stem} is labelled {'fail' if labels[video] else 'pass'}")
            print(f"{standard}: {len(labels) - len(odd)} of {len(labels)} labels agree", flush=True)


if __name__ == "__main__":
    main()
