import json
import os
import shutil
import sys
from collections import Counter

import pytest

from support.examples import EXAMPLES, filled
from support.hints import foreign_arguments
from support.mischief import NEVER, Tripwire, outcome, value_for, with_one_leaf_changed
from support.server import Server, body

REGION = {"x": 0.5, "y": 0.1, "width": 0.5, "height": 0.3}
WORDS = [{"start": n / 5, "end": n / 5 + 0.05, "text": " word"} for n in range(4)]
OPERATIONS = [
    {"op": "resize", "width": 64, "height": 48},
    {"op": "crop", "width": 0.5, "height": 40, "x": 2, "y": 2, "mode": "custom"},
    {"op": "resample_fps", "fps": 30},
    {"op": "speed_change", "speed": 2, "end_speed": 0.5},
    {"op": "freeze_frame", "timestamp": 0.1, "duration": 0.2},
    {"op": "volume_adjust", "volume": 2, "ramp_duration": 0.1, "window": {"start": 0, "stop": 0.3}},
    {"op": "blur_effect", "mode": "ascending", "iterations": 3, "kernel_size": [3, 5]},
    {"op": "text_overlay", "text": "Hi", "font_size": 9, "position": [0.5, 0.5], "max_width": 1},
    {"op": "image_overlay", "source": "/videos/source.mp4", "scale": 0.5},
    {"op": "full_image_overlay", "source": "/videos/source.mp4", "fade_time": 0.1},
    {"op": "silence_removal", "min_silence_duration": 0.1, "padding": 0.01},
    {"op": "add_subtitles", "font_size": 9, "max_words_per_cue": 2, "box_width": 0.5},
    {"op": "zoom_effect", "zoom_factor": 2, "mode": "in"},
    {"op": "ken_burns", "start_region": REGION, "end_region": REGION | {"x": 0}},
    {"op": "punch_in", "zoom_factor": 2, "attack_frames": 2, "release_frames": 1},
    {"op": "shake", "intensity_px": 3, "mode": "decay", "seed": 1},
    {"op": "mirror_flip", "mode": "mirror_top"},
    {"op": "kaleidoscope", "segments": 3, "angle_offset": 1},
    {"op": "vignette", "strength": 1, "radius": 0.5},
    {"op": "pixelate", "block_size": 7, "region": REGION},
    {"op": "flash", "color": [1, 2, 3], "attack_frames": 0, "decay_frames": 1},
    {"op": "chromatic_aberration", "shift_px": 2, "mode": "radial"},
    {"op": "glitch", "intensity": 1, "slice_count": 50, "channel_shift_px": 2},
    {"op": "film_grain", "intensity": 0.5, "monochrome": False},
]


def generated(tool, schema, chance, paths, example):
    arguments = example | {"width": 96, "height": 64} if "height" in example else dict(example)
    if "plan" in arguments:
        arguments["plan"] = arguments["plan"] | {"post_operations": [chance.choice(OPERATIONS)]}
        if chance.random() < 0.5:
            arguments["plan"]["canvas"] = {"width": 36, "height": 64, "mode": "fill"}
            arguments["plan"]["segments"] = [{"scene_id": "source#0", "trim": {"end": 0.4}}]
    if tool == "run_ladder":
        arguments["resolutions"] = "96x64,48x34"
    if "overwrite" in schema["properties"]:
        arguments["overwrite"] = True
    for _ in range(chance.choice([0, 1, 1, 1, 2, 2, 4])):
        if schema["properties"] and chance.random() < 0.6:
            name = chance.choice(list(schema["properties"]))
            arguments[name] = value_for(schema["properties"][name], chance, paths)
        elif arguments and chance.random() < 0.9:
            arguments = with_one_leaf_changed(arguments, chance, paths)
        else:
            arguments.pop(chance.choice([*arguments, ""]), None)
    # Other values of these ask for minutes of honest work, or of waiting.
    if tool == "vmaf_bench":
        arguments |= {"frames": 2, "resolution": "576x324"}
    return arguments | ({"wait": 0.1} if "wait" in arguments else {})


@pytest.mark.timeout(3000)
@pytest.mark.skipif(sys.platform != "linux", reason="the tripwire is inotify")
def test_any_call_gets_an_envelope_and_touches_nothing_outside(
    library, tmp_path, chance, amount, monkeypatch
):
    inside, outside = tmp_path / "videos", tmp_path / "videos-private"
    shutil.copytree(library, outside)
    odd = shutil.copytree(library, inside) / "odd"
    odd.mkdir()
    os.mkfifo(odd / "pipe.mp4")
    (odd / "empty.mp4").touch()
    (odd / "list.mp4").write_text(f"ffconcat version 1.0\nfile '{outside}/source.mp4'\n")
    links = {"out.mp4": outside / "source.mp4", "new.mp4": outside / "new.mp4", "up": outside}
    for name, target in (links | {"loop": odd / "loop", "zero.yuv": "/dev/zero"}).items():
        (odd / name).symlink_to(target)
    names = [*sorted(os.listdir(library)), "new.mp4", "new.csv", "new"]
    paths = [folder / name for name in names for folder in (inside, inside, outside)]
    paths += [*sorted(odd.iterdir()), odd / "up/source.mp4", inside / "../videos-private/new.mp4"]
    paths += [inside, outside, "source.mp4", "new.mp4"]
    # Relative paths, and anything that is written to the working folder, land outside.
    monkeypatch.chdir(outside)
    tripwire, outcomes, earlier, surprises = Tripwire(outside), Counter(), {}, []
    with Server(
        tmp_path / "home", "--allow-write", inside, VMAF_MCP_SUBPROCESS_TIMEOUT_S=60
    ) as server:
        schemas = {tool.name: tool.input_schema for tool in server.tools()}
        assert schemas.keys() == {*EXAMPLES, "viewer_data"}
        del schemas["viewer_data"]  # which has no example to vary
        weights = [
            0.01 if name == "run_benchmark" else 1 + len(schemas[name]["properties"]) ** 0.5
            for name in schemas
        ]
        tools = ["analyze_video", "export_analysis", "import_analysis"]
        tools += ["vmaf_score_encoded", "submit_job"]
        for number, tool in enumerate(
            tools + chance.choices(list(schemas), weights, k=amount(40, 10_000))
        ):
            arguments = filled(EXAMPLES[tool], inside, earlier)
            if number >= len(tools):
                arguments = generated(tool, schemas[tool], chance, paths, arguments)
            elif tool == "import_analysis":
                file = inside / "analysis.json"
                file.write_text(json.dumps(json.loads(file.read_bytes()) | {"words": WORDS}))
            result = server.start(tool, arguments).result(90)
            outcomes[code := outcome(result)] += 1
            hint = body(result)["hint"] if result.is_error else ""
            if code in NEVER or tripwire.has_tripped() or foreign_arguments(tool, hint):
                surprises.append(f"{tool} {json.dumps(arguments)[:600]}: {str(body(result))[:300]}")
            earlier |= {k: v for k, v in body(result).items() if k in ("report_id", "job_id")}
            for name in os.listdir(library):  # a call may have overwritten one, as it may
                if (inside / name).stat().st_mtime_ns != (library / name).stat().st_mtime_ns:
                    shutil.copy2(library / name, inside / name)
        assert server.call("list_backends")["cpu"]
    print(outcomes.most_common())
    assert not surprises, "\n".join(surprises)
    assert min(outcomes["ok"], outcomes["invalid_arguments"]) > outcomes.total() / 10
    assert outcomes["path_not_allowed"] and not tripwire.has_tripped()
    assert (outside / "ratings.csv").read_bytes() and tripwire.has_tripped(), "the wire is live"
