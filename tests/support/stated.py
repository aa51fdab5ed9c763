"""Small videos that state something unusual of themselves, made from one plain clip."""

import re
import struct
import subprocess

import numpy as np

from support.media import FFMPEG, X264, ffmpeg

BT709 = "setparams=colorspace=bt709:color_primaries=bt709:color_trc=bt709:range=tv"
EDGES = {"left": 24, "right": 8, "top": 4, "bottom": 12}
SHOWN = "crop=160:112:24:4"
_COLOURS = {
    "bt2020": "p=bt2020:m=bt2020nc",
    "p3": "p=smpte432",
    "ycgco": "m=ycgco",
    "linear": "t=linear",
    "ictcp": None,
}


def plain(studio):
    """192x128, 12 frames, with colours strong enough to tell gamuts apart."""
    filters = f"trim=end_frame=12,scale=192:128,setsar=1,eq=saturation=3,{BT709}"
    return studio.lossless("stated_plain.mp4", filters)


def grey(studio, levels="tv"):
    filters = f"scale=out_range={levels},format=yuv420p,extractplanes=y,setparams=range={levels}"
    return studio.make(f"stated_grey_{levels}.y4m", "-vf", filters, source=plain(studio))


def coloured(studio, name):
    """The same light, stored otherwise; ictcp is only tagged."""
    filters = f"zscale={_COLOURS[name]}" if _COLOURS[name] else "setparams=colorspace=ictcp"
    return studio.lossless(f"stated_{name}.mp4", filters, source=plain(studio))


def sited(studio, siting):
    filters = f"zscale=cin=left:c={siting}"
    tag = f"-chroma_sample_location {siting}"
    return studio.lossless(f"stated_{siting}.mp4", filters, tag, source=plain(studio))


def cropped(studio, suffix="mov", turn=""):
    """FFmpeg cannot set a container's crop, but it copies one."""
    path = studio.folder / "stated_clap.mov"
    if not path.exists():
        data = bytearray(studio.make("stated.mov", "-c copy", source=plain(studio)).read_bytes())
        clap = struct.pack(">I4s8i", 40, b"clap", 160, 1, 112, 1, 8, 1, -4, 1)
        at = data.rindex(b"moov")
        for parent in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
            at = data.index(parent, at)
            struct.pack_into(">I", data, at - 4, int.from_bytes(data[at - 4 : at], "big") + 40)
        at = data.index(b"avcC", at) - 4
        path.write_bytes(data[:at] + clap + data[at:])
    before = turn and f"-display_{turn}"
    name = f"stated_crop{turn.replace(' ', '')}.{suffix}"
    return studio.make(name, "-c copy", source=path, before=before)


def with_fields(studio, kind):
    """Combed and "unflagged"; or "mixed", where only the second half is flagged and combed."""
    path = studio.folder / f"stated_{kind}.ts"
    if not path.exists():
        pan = "-f lavfi -i testsrc2=s=400x128:r=50,crop=192:128:n*4:0"
        weave = "-vf tinterlace=interleave_top,setfield"
        halves = {
            "unflagged": [f"{weave}=prog"],
            "mixed": ["-r 25", f"{weave}=tff -flags +ildct+ilme -output_ts_offset 0.96"],
        }
        whole = b""
        for options in halves[kind]:
            ffmpeg(pan, options, "-frames:v 24", X264, "-crf 12", path)
            whole += path.read_bytes()
        path.write_bytes(whole)
    return path


def samples(path, filters="null"):
    """As stored after the filters, with no conversion at the end."""
    argv = [FFMPEG, "-v", "error", "-i", path, "-vf", filters, "-fps_mode", "passthrough"]
    data = subprocess.check_output([*argv, "-an", "-f", "rawvideo", "-"])
    return np.frombuffer(data, np.uint8).astype(np.float32)


def tags(path):
    """What ffmpeg's showinfo says of the first frame."""
    log = ffmpeg("-i", path, "-vf showinfo -frames:v 1 -f null -")
    names = "s|cl|color_range|color_space|color_primaries|color_trc"
    return dict(re.findall(rf" ({names}):(\S+)", log))
