"""Time on screen: variable rates and stalls."""

import pytest

from support.media import LOSSLESS, X264, close, judge, mean
from support.server import codes, first_only

AS_IS = "-fps_mode passthrough"


@pytest.fixture(scope="module")
def steady(studio):
    return studio.lossless("steady.mp4", "scale=320:136,settb=1/25,setpts=N", "-r 25")


@pytest.mark.parametrize("suffix", first_only(["mp4", "mkv"]))
def test_a_held_picture_counts_for_as_long_as_it_is_seen(server, studio, steady, suffix):
    hold = "trim=end_frame=16,setpts='(N+gt(N,8)*50)/25/TB'"
    reference = studio.lossless(f"holds.{suffix}", hold, AS_IS, steady)
    blur = "-vf \"gblur=sigma=2:enable='eq(n,8)'\""
    encode = studio.make(f"holds_blurred.{suffix}", blur, AS_IS, X264, source=reference)
    reply, truth = server.score(reference, encode), judge(reference, encode, "", "fps=25", "fps=25")
    assert mean(reply) == reply["summary"]["mean"] == close(mean(judge(reference, encode)))
    assert reply["summary"]["as_played"] == close(mean(truth), 0.05) and not reply["warnings"]
    held = truth["frames"][20]["metrics"]["vmaf"]
    assert reply["summary"]["worst_second"]["mean"] == close(held, 1e-4)
    asked = server.score(reference, encode, tolerance=5)
    assert asked["summary"]["as_played"] == reply["summary"]["as_played"]
    stored = server.call("get_report", report_id=reply["report_id"], start=0)
    assert stored["range"]["as_played"] == close(reply["summary"]["as_played"])


def test_rounded_timestamps_are_a_constant_rate(server, studio):
    rounded = studio.make("rounded.mkv", "-frames:v 20 -vf scale=320:136", LOSSLESS)
    reply = server.score(rounded, studio.make("rounded_encode.mkv", X264, source=rounded))
    assert reply["summary"]["as_played"] == reply["summary"]["mean"] and not reply["warnings"]


@pytest.mark.parametrize(
    ("name", "filters", "others"),
    [
        ("gap", "setpts='(N+gt(N,20)*75)/25/TB'", set()),
        ("repeats", "loop=75:1:20,setpts=N/25/TB", {"duplicated_frames"}),
    ],
)
def test_a_stall_has_a_place_and_a_length(server, studio, steady, name, filters, others):
    encode = studio.make(f"stall_{name}.mp4", "-vf", f'"{filters}"', AS_IS, X264, source=steady)
    reply = server.score(steady, encode, metric="psnr_y")
    assert codes(reply) == {"stall", *others}
    (message,) = (each["message"] for each in reply["warnings"] if each["code"] == "stall")
    assert "3.00 s" in message and any(f"frame {n} " in message for n in (19, 20))


@pytest.mark.parametrize(
    "filters", first_only(["select='not(eq(n,20))'", "fps=5", "setpts=4*PTS", "fps=60"])
)
def test_one_lost_frame_or_another_rate_is_no_stall(server, studio, steady, filters):
    name = f"no_stall_{''.join(filter(str.isalnum, filters))}.mp4"
    encode = studio.make(name, "-vf", f'"{filters}"', AS_IS, X264, source=steady)
    assert "stall" not in codes(server.score(steady, encode, metric="psnr_y"))
