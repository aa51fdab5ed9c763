"""One reading of what a player presents, which scores, probes and tuned files all follow."""

import re

import attrs
import numpy as np
import pytest

from support import masters
from support.media import X264, close, ffmpeg, judge, make_once, mean
from support.server import codes
from vmaf_host import ToolError
from vmaf_host_media import Presentation, describe_difference, differences, present
from vmaf_host_sidecars.encoding.shipping.dropped import refuse_if_wrong

QUICK = {"encoders": "libx264", "target": 80, "preset": "ultrafast", "overwrite": True}
OPEN_GOP = "-crf 14 -x264-params open-gop=1:keyint=12:scenecut=0:bframes=4:b-adapt=0"


def joined(path, *parts):
    path.write_bytes(b"".join(each.read_bytes() for each in parts))
    return path


def as_ffmpeg_plays(path):
    """The number of frames, and the length, of ffmpeg's own decoding."""
    said = ffmpeg("-i", path, "-map 0:v:0 -fps_mode passthrough -f null -")
    length = re.search(r"Duration: (\d+):(\d+):([\d.]+)", said).groups()
    return int(re.findall(r"frame= *(\d+)", said)[-1]), np.dot((3600, 60, 1), [*map(float, length)])


def tuned(server, source, output, **arguments):
    return server.call("run_compare", src=source, output=output, **QUICK | arguments)


@pytest.fixture(scope="module")
def halves(studio):
    """Two recordings of 0.96 s with sound, whose clocks are an hour apart."""
    source, folder = masters.small(studio), studio.folder / "clocks"
    return [
        make_once(
            folder / f"half_{n}.ts",
            f"-ss {0.96 * n} -i",
            source,
            masters.noise(n + 1, 0.96),
            X264,
            f"-frames:v 24 -crf 14 -c:a mp2 -output_ts_offset {3600 * n}",
        )
        for n in (0, 1)
    ]


@pytest.mark.parametrize("step", [1, -1], ids=["forward", "back"])
def test_a_clock_that_jumps_plays_straight_on(studio, server, halves, step):
    source = joined(studio.folder / f"clocks/jump_{step}.ts", *halves[::step])
    by_position = "-an -vf setpts=N/25/TB"
    encode = make_once(source.with_suffix(".mp4"), "-i", source, by_position, X264, "-crf 30")
    assert present(source).frame_times == pytest.approx(np.arange(48) / 25, abs=1e-3)
    summary = server.score(source, encode)["summary"]
    assert summary["as_played"] == close(mean(judge(source, encode)))
    tuned(server, source, output := source.with_suffix(".mkv"))
    assert as_ffmpeg_plays(output) == (48, pytest.approx(1.92, abs=0.06))


def test_a_jump_of_only_the_sounds_clock_leaves_no_hole(studio, server):
    jump = "-c:a mp2 -bsf:a \"setts=ts='TS+gte(N,40)*3600/TB'\" -max_interleave_delta 1"
    source = studio.make(
        "clocks/sound_jump.ts",
        masters.noise(1),
        X264,
        "-crf 14",
        jump,
        source=masters.small(studio),
    )
    (sound,) = present(source).of_kind("audio")
    assert sound.span == pytest.approx((0, 1.92), abs=0.05)
    tuned(server, source, output := source.with_suffix(".mkv"))
    assert as_ffmpeg_plays(output) == (48, pytest.approx(1.92, abs=0.06))


@pytest.mark.parametrize("later", ["", "-forced-idr 1 -force_key_frames 1.5"], ids=["open", "idr"])
def test_a_cut_at_an_open_gop_is_scored_whole(studio, server, later):
    name = f"open_gop_{len(later)}"
    whole = studio.make(f"{name}_whole.mkv", X264, OPEN_GOP, later, source=masters.small(studio))
    cut = studio.make(f"{name}.mkv", "-c copy", source=whole, before="-ss 0.7")
    encode = studio.make(f"{name}.mp4", X264, "-crf 30", source=cut)
    reply, theirs = server.score(cut, encode), judge(cut, encode)
    assert reply["alignment"]["frames_scored"] == len(theirs["frames"]) > 30
    assert reply["summary"]["mean"] == close(mean(theirs))


@pytest.mark.parametrize(
    ("name", "hold", "seconds"),
    [
        ("held_last.mp4", "-bsf:v \"setts=duration='if(eq(N,47),9/TB,DURATION)'\"", 10.88),
        ("held_inside.mkv", "-vf \"setpts='PTS+gte(N,44)*10/TB'\" -fps_mode passthrough", 11.92),
    ],
)
def test_a_tuned_file_holds_what_its_source_holds(studio, server, name, hold, seconds):
    source = studio.make(name, X264, "-bf 0 -crf 12", hold, source=masters.small(studio))
    assert present(source).seconds == pytest.approx(seconds, abs=0.01)
    tuned(server, source, output := source.with_name(f"tuned_{source.stem}.mp4"))
    assert as_ffmpeg_plays(output)[1] == pytest.approx(seconds, abs=0.05)


def test_each_part_of_a_broadcast_keeps_its_shape(studio, server):
    parts = [
        studio.make(
            f"shape_{n}.ts",
            f"-frames:v 30 -vf eq=brightness=0.2,scale=176:144,setdar={shape}",
            f"-c:v mpeg2video -q:v 2 -output_ts_offset {1.2 * n}",
            source=masters.small(studio),
        )
        for n, shape in enumerate(("4/3", "16/9"))
    ]
    source = joined(studio.folder / "shape_changes.ts", *parts)
    assert np.ravel(present(source).shape) == pytest.approx([0, 4 / 3, 1.2, 16 / 9], abs=0.05)
    tuned(server, source, output := studio.folder / "shape_changes.mp4")
    said = ffmpeg("-i", output, "-vf cropdetect=round=2:reset=1:skip=0 -f null -")
    width = int(re.search(r", (\d+)x\d+ \[SAR \S+ DAR 16:9", said)[1])
    lit = [int(each) / width for each in re.findall(r"crop=(\d+)", said)]
    assert (lit[10], lit[50]) == pytest.approx((3 / 4, 1), abs=0.02)


def test_transparency_is_never_lost_unasked(studio, server):
    alpha = "format=yuva420p,geq=lum='lum(X,Y)':cb=128:cr=128:a='255*lt(X,W/2)'"
    options = f'-frames:v 8 -vf "{alpha}" -c:v libvpx-vp9 -deadline realtime -crf 12 -b:v 0'
    source = studio.make("alpha.webm", options, source=masters.small(studio))
    output = studio.folder / "opaque.mp4"
    refusal = server.fail("run_compare", src=source, output=output, **QUICK)
    assert refusal["code"] == "unsupported_format" and not output.exists()
    dropped = tuned(server, source, output, pix_fmt="yuv420p")["dropped"]
    assert "alpha" in [each["kind"] for each in dropped]


def test_a_phones_place_stays_in_the_box_that_phones_read(studio, server):
    place = "-c copy -metadata location=+10.0000+020.0000/"
    source = studio.make("place.mov", place, source=masters.small(studio))
    tuned(server, source, output := studio.folder / "place.mp4")
    assert re.findall(b"(?s)\xa9xyz.{4}(.{18})", output.read_bytes()) == [b"+10.0000+020.0000/"]


def test_every_field_of_a_presentation_is_compared(studio):
    master = attrs.evolve(
        present(masters.with_everything(studio)),
        chroma_siting="left",
        mastering_display=present(masters.hdr10(studio)).mastering_display,
    )
    assert differences(master, attrs.evolve(master)) == []
    others = {
        "frame_times": master.frame_times * 1.1,
        "seconds": 9,
        "rate": 30,
        "size": (96, 54),
        "shape": ((0, 1.0),),
        "depth": 10,
        "alpha": True,
        "mastering_display": None,
        "light_levels": (1000, 400),
        "extras": frozenset({"closed_captions"}),
        "tracks": master.tracks[:1],
        "chapters": (),
        "tags": {},
    }
    for name in attrs.fields_dict(Presentation).keys() - {"bitstream"}:  # which is not played
        found = differences(master, attrs.evolve(master, **{name: others.get(name, "other")}))
        assert found and all(map(describe_difference, found)), name


def test_a_probe_shows_the_presentation(studio, server):
    shown = server.call("probe_media", path=masters.with_everything(studio))["presentation"]
    assert (shown["frames"], shown["size"], shown["chapters"]) == (48, [192, 108], 2)
    sound = [(e["language"], e["layout"]) for e in shown["tracks"] if e["kind"] == "audio"]
    assert sound == [("eng", "stereo"), ("fre", "5.1")]


def test_a_small_progressive_clip_is_not_called_interlaced(studio, server):
    small = studio.make("256x144.mp4", "-vf scale=256:144:flags=neighbor", X264, "-crf 18")
    traps = server.call("probe_media", path=small)["traps"]
    assert not {"interlaced", "unflagged_fields"} & {each["code"] for each in traps}


def test_start_leaves_no_warning_of_the_offset_that_it_dealt_with(studio, server):
    late = studio.make("from_frame_12.mp4", "-vf trim=start_frame=12,setpts=PTS-STARTPTS", X264)
    assert "frame_offset" in codes(server.score(studio.reference, late))
    assert codes(server.score(studio.reference, late, start=0.5)) == set()


@pytest.mark.parametrize("fault", ["-t 1", "-an", "-aspect 4:3", "-ac 2"])
def test_a_file_whose_time_shape_or_sound_is_wrong_is_refused(studio, fault):
    source = studio.make("voiced.mkv", masters.noise(1), "-c:v copy", source=masters.small(studio))
    wrong = studio.make(f"voiced{fault.split()[0]}.mkv", "-c:v copy", fault, source=source)
    with pytest.raises(ToolError) as raised:
        refuse_if_wrong(differences(present(source), present(wrong)))
    assert raised.value.code == "output_wrong"
