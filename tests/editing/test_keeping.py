"""An edit keeps its sources' depth, tracks and text, or lists what it cannot."""

import json
import re

import numpy as np
import pytest

from support import masters
from support.editing import decoded, make_film, pictures, with_ops
from support.masters import account
from support.media import ffmpeg
from support.server import codes, run

TONES = "|".join(f"0.3*sin(2*PI*{hertz}*t)" for hertz in (300, 500, 700, 60, 1100, 1300))
CUES = (
    "1\n00:00:00,500 --> 00:00:01,000\nCut\n\n2\n00:00:02,400 --> 00:00:03,000\nKept <i>here</i>\n"
)
EFFECTS = [
    {"op": "fade", "mode": "in"},
    {"op": "color_adjust", "brightness": 0.1, "saturation": 1.3},
    {"op": "blur_effect", "mode": "constant", "iterations": 2},
    {"op": "sharpen"},
    {"op": "zoom_effect", "zoom_factor": 1.3, "mode": "in"},
    {"op": "shake", "intensity_px": 4},
    {"op": "mirror_flip", "mode": "mirror_left"},
    {"op": "kaleidoscope"},
    {"op": "vignette"},
    {"op": "pixelate", "block_size": 7},
    {"op": "flash"},
    {"op": "chromatic_aberration", "shift_px": 3, "mode": "radial"},
    {"op": "glitch"},
    {"op": "film_grain", "monochrome": False},
    {"op": "text_overlay", "text": "Deep"},
    {"op": "speed_change", "speed": 0.7},
]


@pytest.fixture(scope="module")
def rich(editor, room):
    """The film at 10 bits, with 5.1, a commentary, subtitles, chapters and an attachment."""
    (room / "cues.srt").write_text(CUES)
    (room / "meta.txt").write_text(masters.CHAPTERS.replace("END=1900", "END=6000"), "utf-8")
    ffmpeg(
        f"-i film.mkv -f lavfi -i 'aevalsrc={TONES}:c=5.1:d=6' -i cues.srt -i meta.txt",
        "-map 0:v -map 1 -map 0:a -map 2 -map_metadata 3 -c:v ffv1 -pix_fmt yuv420p10le -c:a flac",
        "-metadata:s:a:0 language=eng -metadata:s:a:1 language=fre -metadata:s:s language=ger",
        "-c:s srt -attach cues.srt -metadata:s:t mimetype=text/plain rich.mkv",
        cwd=room,
    )
    editor.call("analyze_video", path=room / "rich.mkv")


@pytest.mark.parametrize("name", ["kept.mp4", "kept.mkv"])
def test_depth_tracks_and_subtitles_are_kept_and_the_rest_is_listed(render, room, rich, name):
    faster = with_ops("rich#1", {"op": "speed_change", "speed": 2})
    reply = render("rich#2", faster, output_path=room / name)
    said = account(path := room / name)
    assert "yuv420p10le" in said and len(re.findall("Chapter #", said)) == 1
    assert re.findall(r"\((\w+)\): Audio: aac.*Hz, (\S+),", said) == [
        ("eng", "5.1"),
        ("fre", "mono"),
    ]
    channels = np.frombuffer(decoded(path, "-map", "0:a:0", "-t", "1", "-f", "f32le"), np.float32)
    spectra = abs(np.fft.rfft(channels.reshape(-1, 6), 48_000, 0))
    assert spectra.argmax(0).tolist() == [300, 500, 700, 60, 1100, 1300]
    # The cue was 0.4 s into its scene, which now starts at 2 s and runs twice as fast.
    cue = decoded(path, "-map", "0:s", "-f", "srt").decode()
    start, end = (float(each.replace(",", ".")) for each in re.findall(r"00:00:(\S+)", cue))
    assert (start, end) == pytest.approx((2.2, 2.5), abs=0.025) and "<i>here</i>" in cue
    # MP4 makes its first subtitles the default.
    labels = {"track_labels"} if path.suffix == ".mp4" else set()
    assert {each["kind"] for each in reply["dropped"]} == {"attachment", "tags", *labels}


def test_a_source_with_fewer_tracks_joins_in(render, room, rich):
    reply = render("film#0", "rich#0", output_path=room / "mixed.mkv")
    assert len(re.findall("Audio: aac", account(room / "mixed.mkv"))) == 2
    assert "film.mkv has no sound for audio track 2" in str(reply["warnings"])


def test_every_effect_does_at_ten_bits_what_it_does_at_eight(render, rich):
    def rendered(name):
        segments = (with_ops(f"{name}#0", op) | {"trim": {"end": 0.2}} for op in EFFECTS)
        return pictures(render(*segments)["output_path"], layout="yuv444p", size=(320, 540))

    assert abs(rendered("rich") - rendered("film")).mean((1, 2, 3)).max() < 1


def test_a_ten_bit_ramp_keeps_its_steps(editor, render, room):
    ramp = "nullsrc=s=320x180:d=0.4,format=yuv420p10le,geq=lum=300+X:cb=512:cr=512"
    ffmpeg(f"-f lavfi -i {ramp} -c:v ffv1", room / "ramp.mkv")
    editor.call("analyze_video", path=room / "ramp.mkv")
    path = render(with_ops("ramp#0", {"op": "mirror_flip", "mode": "horizontal"}))["output_path"]
    row = np.frombuffer(decoded(path, "-f", "rawvideo"), "<u2")[:320]
    assert abs(row - np.arange(619, 299, -1)).max() <= 1 and len(set(row)) > 250


def test_hdr_keeps_its_mastering_display(editor, render, room, studio):
    source = room / "bright.mkv"
    source.write_bytes(masters.hdr10(studio).read_bytes())
    editor.call("analyze_video", path=source)
    reply = render("bright#0")
    assert masters.light(room / "out.mp4") == pytest.approx(masters.light(source), abs=2e-4)
    assert reply["dropped"] == []


def test_an_interlaced_source_is_deinterlaced(editor, render, room):
    moving = "testsrc2=s=320x180:r=50:d=1,interlace=tff:lowpass=0"
    ffmpeg(f"-f lavfi -i {moving} -flags +ilme+ildct -crf 1", source := room / "combed.mp4")
    editor.call("analyze_video", path=source)
    reply = render("combed#0")
    expected = pictures(source, "bwdif=send_frame", layout="gray")
    assert abs(pictures(reply["output_path"], layout="gray") - expected).mean() < 0.5
    assert abs(pictures(source, layout="gray") - expected).mean() > 0.5
    assert codes(reply) == {"interlaced"}


@pytest.fixture(scope="module")
def corrected(editor, room):
    """`said` has an imported transcript; the file that is returned has another."""
    video, file = make_film(room / "said.mkv"), room / "said.json"
    editor.call("analyze_video", path=video)
    editor.call("export_analysis", source=video, output_path=file)

    def write(text):
        words = [{"start": 0, "end": 1.9, "text": text}]
        file.write_text(json.dumps(json.loads(file.read_text()) | {"words": words}))

    write("corrected")
    editor.call("import_analysis", path=file)
    editor.call("import_analysis", path=file)
    write("garbled")
    return file


def test_an_import_keeps_a_corrected_transcript(editor, corrected):
    error = editor.fail("import_analysis", path=corrected)
    assert error["code"] == "output_exists" and "overwrite" in error["hint"]
    assert "corrected" in str(editor.call("scene_transcripts", scene_ids=["said#0"]))


def test_a_model_does_not_replace_an_imported_transcript(editor, corrected, room):
    call = "call", "analyze_video", f"path={room / 'said.mkv'}"
    reply = json.loads(run(editor.home, *call, VMAF_HOST_WHISPER_MODEL="other").stdout)
    assert "transcript stayed" in str(reply["analyzers"])


def test_a_default_title_keeps_clear_of_default_subtitles(render, corrected):
    def drawn(*segment, post=()):
        reply = render(with_ops("said#0", *segment), post=post)
        return abs(pictures(reply["output_path"])[10] - plain).max(2) > 30

    plain = pictures(render("said#0")["output_path"])[10]
    title, subtitles = {"op": "text_overlay", "text": "A long day out"}, {"op": "add_subtitles"}
    alone, both = drawn(subtitles), drawn(title, post=[subtitles])
    assert (drawn(title) & alone).any()
    first_row = np.flatnonzero(alone.any(1))[0]
    assert both[: first_row - 8].any() and (both != alone)[first_row - 8 :].mean() < 0.002


def test_a_call_that_makes_nothing_fails(editor, room):
    plan = json.dumps({"segments": [{"scene_id": "nothing#0"}]})
    done = run(editor.home, "call", "run_edit", f"plan={plan}", f"output_path={room / 'no.mp4'}")
    assert done.returncode == 3 and json.loads(done.stdout)["errors"]
