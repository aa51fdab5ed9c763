"""What a file states of its colours, crop and fields, and what its pictures say to that."""

import pytest

from support.media import LOSSLESS, X264, close, ffmpeg, judge, mean, with_clap
from support.server import codes, first_only

EXACT = "flags=accurate_rnd+full_chroma_int+bicubic"
AS_IS = "-fps_mode passthrough"
UNTAGGED = "setparams=range=unknown:colorspace=unknown:color_primaries=unknown:color_trc=unknown"
BT709 = "setparams=range=tv:colorspace=bt709:color_primaries=bt709:color_trc=bt709"


@pytest.fixture(scope="module")
def vivid(studio):
    return studio.lossless("vivid.mp4", f"trim=end_frame=8,scale=320:136,eq=saturation=1.5,{BT709}")


def said(reply, code):
    return next(each["message"] for each in reply["warnings"] if each["code"] == code)


@pytest.mark.parametrize("levels", ["tv", "pc"])
def test_grey_keeps_the_range_that_it_states(server, studio, vivid, levels):
    luma = f"scale=out_range={levels},format=yuv420p,extractplanes=y,setparams=range={levels}"
    grey = studio.make(f"grey_{levels}.y4m", "-vf", luma, source=vivid)
    encode = studio.make("vivid_encode.mp4", X264, "-crf 30", source=vivid)
    truth = mean(judge(vivid, encode))
    assert mean(server.score(grey, encode)) == close(truth, 1e-4 if levels == "tv" else 2)


@pytest.mark.parametrize(
    ("target", "word"),
    first_only(
        [
            ("p=2020:m=2020_ncl", "bt2020 primaries"),
            ("p=smpte432", "p3 primaries"),
            ("m=ycgco", "ycgco matrix"),
            ("t=iec61966-2-1", "srgb transfer"),
        ]
    ),
)
def test_other_colours_are_converted(server, studio, vivid, target, word):
    name = f"colours_{word.split()[0]}.mkv"
    other = studio.make(name, f"-vf zscale={target},format=yuv420p10le -c:v ffv1", source=vivid)
    reply = server.score(vivid, other, feature=["psnr"])
    back = "zscale=p=709:m=709:t=709,format=yuv420p10le"
    assert mean(reply) == close(mean(judge(vivid, other, ref="format=yuv420p10le", dis=back)), 0.5)
    assert word in " ".join(reply["conversions"]) and not reply["warnings"]
    assert mean(reply, "psnr_y") > 48


@pytest.mark.parametrize("is_tagged", [True, False])
def test_colours_that_cannot_be_converted_are_not_trusted(server, studio, vivid, is_tagged):
    constant = "-vf zscale=m=2020_cl:t=2020_10,setparams=color_trc=bt709 -c:v ffv1"
    other = studio.make("constant_luminance.mkv", constant, source=vivid)
    reference = vivid if is_tagged else studio.lossless("vivid_bare.mp4", UNTAGGED, source=vivid)
    error = server.refuse(reference, other)
    assert error["code"] == "unsupported_colour" and "bt2020" in error["error"]


def test_the_pictures_tell_a_matrix_that_no_tag_does(server, studio, vivid):
    rgb = studio.make("vivid_rgb.mkv", f"-vf scale={EXACT} -c:v ffv1 -pix_fmt bgr0", source=vivid)
    encode = studio.make("vivid_709.mp4", "-vf", UNTAGGED, X264, "-crf 26", source=vivid)
    reply = server.score(rgb, encode)
    truth = judge(
        rgb, encode, ref=f"scale=out_color_matrix=bt709:{EXACT},format=yuv420p,{UNTAGGED}"
    )
    assert mean(reply) == close(mean(truth), 0.1) and reply["summary"]["trusted"]
    assert 'distorted_matrix: "bt709"' in said(reply, "inferred")


def test_an_untagged_srgb_transfer_is_found_under_heavy_compression(server, studio):
    master = studio.lossless("tagged_709.mp4", BT709)
    filters = f"-vf zscale=t=iec61966-2-1,format=yuv420p,{UNTAGGED}"
    encode = studio.make("untagged_srgb.mp4", filters, X264, "-crf 34", source=master)
    reply = server.score(master, encode)
    stated = server.score(master, encode, distorted_transfer="srgb")
    assert 'distorted_transfer: "srgb"' in said(reply, "inferred") and mean(reply) == mean(stated)
    assert f"{mean(judge(master, encode, ref=UNTAGGED)):.2f}" in said(reply, "inferred")


def test_a_tag_that_the_pictures_contradict_stands_but_is_not_trusted(server, studio, vivid):
    wrong = studio.make(
        "said_limited.mp4",
        "-vf scale=out_range=pc,setparams=range=tv",
        X264,
        "-crf 24",
        source=vivid,
    )
    reply = server.score(vivid, wrong)
    assert mean(reply) == close(mean(judge(vivid, wrong))) and not reply["summary"]["trusted"]
    assert codes(reply) == {"misread"} and 'distorted_range: "full"' in said(reply, "misread")
    cured = server.score(vivid, wrong, distorted_range="full")
    truth = judge(vivid, wrong, dis="scale=in_range=pc:out_range=tv")
    assert mean(cured) == close(mean(truth), 0.05) and not cured["warnings"]


def test_chroma_is_moved_to_the_siting_of_the_reference(server, studio, vivid):
    sited = {
        place: studio.make(
            f"sited_{place}.mp4",
            f"-vf format=yuv444p,zscale=c={place},format=yuv420p -chroma_sample_location {place}",
            LOSSLESS,
            source=vivid,
        )
        for place in ("left", "center")
    }
    reply = server.score(*sited.values(), metric="psnr_cb")
    as_stored = judge(*sited.values(), "feature=name=psnr")
    assert "siting" in reply["conversions"][0]
    assert mean(reply, "psnr_cb") > mean(as_stored, "psnr_cb") + 2


@pytest.mark.parametrize("suffix", first_only(["mov", "mkv"]))
def test_the_crop_of_a_container(server, studio, vivid, suffix):
    cropped = with_clap(vivid, studio.folder / "vivid_clap.mov", 312, 132)
    cropped = studio.make(f"vivid_hidden.{suffix}", "-c copy", source=cropped)
    encode = studio.make("vivid_shown.mp4", "-vf crop=312:132", X264, "-crf 30", source=vivid)
    reply = server.score(cropped, encode)
    assert mean(reply) == close(mean(judge(vivid, encode, ref="crop=312:132")))
    assert "container" in reply["conversions"][0]


def test_a_pixel_off_each_edge_is_not_taken_for_scaling(server, studio, vivid):
    cut = "crop=318:134:1:1:exact=1"
    encode = studio.make("vivid_cut.mp4", "-vf", cut, X264, "-crf 26", source=vivid)
    reply = server.score(vivid, encode)
    assert mean(reply) == close(mean(judge(vivid, encode, ref=cut)))
    assert "318:134:1:1" in said(reply, "inferred")


def test_a_shift_is_not_trusted_and_names_its_cure(server, studio, vivid):
    shifted = studio.lossless("vivid_shifted.mp4", "pad=322:136:2,crop=320:136:0", source=vivid)
    reply = server.score(vivid, shifted)
    assert not reply["summary"]["trusted"]
    assert 'reference_crop: "318:136:0:0" and crop: "318:136:2:0"' in said(reply, "misregistered")


@pytest.mark.parametrize(
    ("weave", "parity"),
    first_only([("interleave_top", 0), ("interleave_bottom", 1)]),
)
def test_fields_that_no_flag_states(server, studio, weave, parity):
    options = f"-vf trim=end_frame=24,tinterlace={weave},setfield=prog"
    master = studio.make(f"hidden_{parity}.mp4", options, AS_IS, X264, "-crf 10")
    undo = f"yadif=0:{parity}"
    encode = studio.make(f"hidden_{parity}_encode.mp4", "-vf", undo, X264, source=master)
    reply = server.score(master, encode)
    assert codes(reply) == {"interlaced", "inferred"}
    assert mean(reply) == close(mean(judge(master, encode, ref=undo)), 0.01)


def test_an_encode_with_fields_that_no_flag_states(server, studio):
    small = studio.lossless("for_weaving.mp4", "trim=end_frame=20,scale=320:136")
    weave = "-vf interlace=lowpass=0,setfield=prog"
    encode = studio.make("woven.mp4", weave, X264, "-crf 14", source=small)
    reply = server.score(small, encode)
    assert mean(reply) == close(mean(judge(small, encode, dis="bwdif=1:tff")), 0.01)
    assert codes(reply) == {"interlaced", "inferred"}


def test_a_wrong_field_order(server, studio):
    options = "-vf trim=end_frame=24,tinterlace=interleave_bottom,setfield=tff -flags +ildct+ilme"
    master = studio.make("said_tff.mp4", options, AS_IS, X264, "-crf 10")
    undo = "yadif=1:bff"
    encode = studio.make("said_tff_encode.mp4", "-vf", undo, X264, source=master)
    reply = server.score(master, encode)
    assert not reply["summary"]["trusted"] and 'reference_fields: "bff"' in said(reply, "misread")
    cured = server.score(master, encode, reference_fields="bff")
    assert mean(cured) == close(mean(judge(master, encode, ref=undo)), 0.01)


def test_field_flags_that_change_midway(server, studio, tmp_path):
    parts = (
        "trim=end_frame=12",
        "trim=start_frame=12:end_frame=36,tinterlace=interleave_top,setfield=tff",
    )
    for n, part in enumerate(parts):
        coding = "-c:v mpeg2video -q:v 2" + (" -flags +ildct+ilme" if n else "")
        filters = f"-vf {part},settb=1/25,setpts=N -r 25"
        ffmpeg("-i", studio.reference, filters, coding, tmp_path / f"{n}.m2v")
    (joined := tmp_path / "j.m2v").write_bytes(
        b"".join((tmp_path / f"{n}.m2v").read_bytes() for n in (0, 1))
    )
    master = studio.make("turns_interlaced.ts", "-c copy", before="-fflags +genpts", source=joined)
    undo = "yadif=0:-1:1"
    encode = studio.make("turns_encode.mp4", "-vf", undo, AS_IS, X264, "-crf 26", source=master)
    reply = server.score(master, encode)
    assert mean(reply) == close(mean(judge(master, encode, ref=undo)), 0.05)
    assert codes(reply) - {"inferred"} == {"interlaced"}


def test_a_y4m_whose_header_says_mixed_fields(server, studio, vivid):
    plain = studio.make("vivid.y4m", source=vivid)
    (mixed := studio.folder / "vivid_im.y4m").write_bytes(
        plain.read_bytes().replace(b" Ip ", b" Im ", 1)
    )
    encode = studio.make("vivid_encode.mp4", X264, "-crf 30", source=vivid)
    assert mean(server.score(mixed, encode)) == close(mean(judge(vivid, encode)))


@pytest.mark.parametrize("width", first_only([270, 84, 196, 372]))
@pytest.mark.posix  # the judge for Windows runs its vector code whatever it is told
def test_narrow_frames_score_as_scalar_code_does(server, studio, width):
    narrow = studio.lossless(f"narrow_{width}.mp4", f"trim=end_frame=3,scale={width}:200")
    encode = studio.make(f"narrow_{width}_encode.mp4", X264, "-crf 30", source=narrow)
    truth = judge(narrow, encode, inputs="-cpuflags 0")
    assert mean(server.score(narrow, encode)) == close(mean(truth))


@pytest.mark.parametrize("options", first_only(["-crf 16", "-crf 24 -preset ultrafast"]))
def test_a_richer_encode_of_a_small_original_is_not_swapped(server, studio, options):
    name = f"richer_{len(options)}.mp4"
    richer = studio.make(name, X264, options, source=studio.encode)
    assert not server.score(studio.encode, richer, metric="psnr_y")["warnings"]
