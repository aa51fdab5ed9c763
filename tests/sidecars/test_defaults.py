"""Tuning suits the source without being told, and cannot be gamed by sharpening."""

import re

import pytest

from support import masters
from support.editing import decoded
from support.masters import account, light
from support.media import MEDIA, X264, close, ffmpeg, judge, mean
from support.server import codes, first_only

PHONE = MEDIA / "phone/hlg_dolby_vision_rotated.mp4"


@pytest.fixture
def tune(server, studio):
    def tuned(source, name, **arguments):
        output = studio.folder / f"defaults_{name}"
        call = {"target": 80, "preset": "ultrafast", "overwrite": True} | arguments
        return server.call("tune_video", src=source, output=output, **call), output

    return tuned


def units(path):
    """Return the NAL units of HEVC, as they are stored."""
    stream = decoded(path, "-an", "-c", "copy", "-f", "hevc")
    return [each.rstrip(b"\0") for each in stream.split(b"\0\0\1")[1:]]


def hdr10_plus_unit(number):
    """Return an SEI unit by the syntax of ST 2094-40, with values that differ by frame."""
    fields = [
        (1, 8),
        (1, 2),
        (400, 27),
        (0, 1),
        *((9000 + n + number, 17) for n in range(4)),
        (9, 4),
    ]
    for share in (1, 5, 10, 25, 50, 75, 90, 95, 99):
        fields += [(share, 7), (share * 300 + number, 17)]
    fields += [(7, 10), (0, 1), (1, 1), (100, 12), (200 + number, 12), (9, 4)]
    fields += [*((100 * n + 5, 10) for n in range(1, 10)), (0, 1)]
    bits = "".join(f"{value:0{width}b}" for value, width in fields)
    bits += "0" * (-len(bits) % 8)
    payload = b"\xb5\x00\x3c\x00\x01\x04" + int(bits, 2).to_bytes(len(bits) // 8)
    body = bytes([4, len(payload)]) + payload + b"\x80"
    return b"\x4e\x01" + re.sub(rb"\0\0(?=[\0-\3])", b"\0\0\3", body)


def test_hdr_goes_to_ten_bit_hevc_with_its_hdr10_plus(server, studio, tune):
    x265 = f"-c:v libx265 -preset ultrafast -crf 8 -x265-params bframes=0:'{masters.HDR10}'"
    plain = studio.make("plus_plain.mp4", "-frames:v 12", x265, source=masters.hdr10(studio))
    stream, sent = b"", []
    for unit in units(plain):
        if unit[0] >> 1 < 32:
            sent.append(hdr10_plus_unit(len(sent)))
            stream += b"\0\0\0\1" + sent[-1]
        stream += b"\0\0\0\1" + unit
    (raw := studio.folder / "plus.hevc").write_bytes(stream)
    source = studio.make("plus.mp4", "-c copy", source=raw, before="-r 25")
    reply, output = tune(source, "plus.mp4")
    assert re.search(r"hevc \(Main 10\) \(hvc1", account(output)) and reply["dropped"] == []
    assert sorted(each for each in units(output) if each in sent) == sorted(sent)
    shown = ffmpeg("-i", output, "-vf showinfo -f null -")
    assert re.findall(r"knee_point: \(.*?, *([\d.]+)\)", shown) == [
        f"{(200 + n) / 4095:.4f}" for n in range(12)
    ]
    assert light(output) == light(source)
    reply, _ = tune(source, "plus_x264.mp4", encoder="x264")
    assert [each["kind"] for each in reply["dropped"]] == ["hdr10_plus"]


@pytest.mark.slow
@pytest.mark.skipif(not PHONE.exists(), reason="needs the shared clips")
@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_phones_dolby_vision_is_kept(server, studio, tune, suffix):
    source = studio.make(
        "dolby_phone.mp4",
        "-frames:v 9 -an -c copy -strict unofficial",
        source=PHONE,
        before="-ignore_editlist 1",
    )
    reply, output = tune(source, f"dolby.{suffix}", options={"size": "270p"})
    assert not {"dolby_vision", "ambient_light"} & {each["kind"] for each in reply["dropped"]}
    assert re.search("DOVI configuration .* profile: 8, .* compatibility id: 4", account(output))
    had, has = ([e for e in units(each) if e[0] >> 1 == 62] for each in (source, output))
    assert sorted(had) == sorted(has) and len(has) == 9


@pytest.mark.parametrize("size", ["191:107", "191:108"])
def test_an_odd_size_just_works(server, studio, tune, size):
    options = f"-frames:v 12 -vf scale={size},setsar=1 -c:v ffv1"
    source = studio.make(f"odd_{size[-3:]}.mkv", options, source=masters.small(studio))
    reply, output = tune(source, "odd.mp4")
    truth = mean(judge(source, output, dis=f"scale={size}:flags=bicubic+accurate_rnd+bitexact"))
    assert reply["rows"][0]["score"] == close(server.score(source, output)["summary"]["mean"])
    assert (
        truth == pytest.approx(reply["rows"][0]["score"], abs=0.1)
        and "even size" in reply["notes"][0]
    )
    assert server.call("check_delivery", masters=[source], encodes=[output])["passed"]


@pytest.mark.parametrize("order", first_only(["bff", "tff"]))
def test_fields_are_never_written_as_progressive_frames(server, studio, tune, order):
    filters = f"scale=192:112,interlace=scan={order}:lowpass=0"
    source = masters.lossless(studio, f"fields_{order}.mov", filters, "-flags +ildct")
    assert "progressive" in account(tune(source, "fields.mkv")[1])
    reply, output = tune(source, "fields.mkv", options={"deinterlace": "off"})
    flags = re.findall(r" i:(\w) ", ffmpeg("-i", output, "-vf showinfo -f null -"))
    assert set(flags) == {order[0].upper()} and reply["dropped"] == []
    for more in ({"encoder": "x265", "options": {}}, {"options": {"size": "56p"}}):
        more["options"]["deinterlace"] = "off"
        error = server.fail("tune_video", src=source, output=studio.folder / "never.mkv", **more)
        assert "deinterlace: auto" in error["hint"]


def test_sharpening_is_told_without_asking_for_neg(server, studio):
    sharp = studio.make("sharp_mild.mp4", "-vf unsharp=5:5:0.6", X264, "-crf 22")
    both = judge(
        studio.reference, sharp, r"model='version=vmaf_v0.6.1|version=vmaf_v0.6.1neg\:name=neg'"
    )
    assert mean(both) - mean(both, "neg") > 3
    assert "enhancement_gain" in codes(server.score(studio.reference, sharp))
    assert "enhancement_gain" not in codes(server.score(studio.reference, studio.encode))
    (row,) = server.call("check_delivery", masters=[studio.reference], encodes=[sharp])["rows"]
    assert "enhancement_gain" in [each["code"] for each in row["warnings"]]


def test_a_search_that_sharpens_goes_by_neg(studio, tune):
    source, options = masters.small(studio), {"encoder_params": {"tune": "5"}}
    reply, output = tune(source, "neg.mp4", encoder="av1", target=88, options=options)
    truth = mean(judge(source, output, "model=version=vmaf_v0.6.1neg"))
    assert reply["rows"][0]["score"] == close(truth) and truth >= 88
    assert reply["model"] == "vmaf_v0.6.1neg" and "NEG" in reply["notes"][-1]
