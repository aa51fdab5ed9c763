"""Small masters that hold all that a real one may, and ffmpeg's account of a file."""

import re
import shlex
import struct

from support.media import LOSSLESS, ffmpeg

SMALL = "scale=192:108,setsar=1,settb=1/25,setpts=N"
CUES = "1\n00:00:00,200 --> 00:00:00,900\nHello, <i>café</i>\n\n"
CUES += "2\n00:00:01,000 --> 00:00:01,700\nBye\n"
STYLED = """[Script Info]
ScriptType: v4.00+
[V4+ Styles]
Format: Name, Fontname, Fontsize
Style: Default,Arial,16
[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:00.20,0:00:01.20,Default,,0,0,0,,{\\pos(9,9)}Un panneau
Dialogue: 0,0:00:00.20,0:00:00.80,Default,,0,0,0,,Bonjour
"""
CHAPTERS = ';FFMETADATA1\ntitle=A "title" & <more>\ncomment=Kept\nREEL=A001\n' + "".join(
    f"[CHAPTER]\nTIMEBASE=1/1000\nSTART={start}\nEND={end}\ntitle={name}\n"
    for start, end, name in ((0, 800, "Début"), (800, 1900, "End"))
)
HDR10 = "master-display=G(8500,39850)B(6550,2300)R(35400,14600)WP(15635,16450)L(40000000,50)"
PQ = "setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084:range=tv"


def noise(seed, seconds=1.92):
    """Sound that is like no other seed's, and never repeats."""
    gain = f"volume='0.3+0.25*sin({7 + 3 * seed}*t*t+{seed})':eval=frame"
    source = f"anoisesrc=d={seconds}:seed={seed}:c=pink:r=48000:n=256,{gain}"
    return f"-f lavfi -i {shlex.quote(source)}"


def small(studio):
    """Its second half is upside down, so that it has a cut whatever the footage."""
    return studio.lossless("master_small.mp4", f"{SMALL},vflip=enable='gte(n,24)'", "-r 25")


def with_everything(studio):
    path, folder = studio.folder / "everything.mkv", studio.folder
    if not path.exists():
        texts = {"en.srt": CUES, "fr.ass": STYLED, "meta.txt": CHAPTERS, "font.ttf": "not a font"}
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
        ffmpeg("-i", small(studio), "-frames:v 1", folder / "cover.png")
        ffmpeg(
            "-i", small(studio), noise(1), noise(2), "-i en.srt -i fr.ass -i meta.txt",
            "-map 0 -map 1 -map 2 -map 3 -map 4 -map_metadata 5 -map_chapters 5 -c copy",
            "-c:a:0 aac -c:a:1 ac3 -ac:a:0 2 -ac:a:1 6 -metadata timecode=10:00:00:12",
            "-metadata:s:a:0 language=eng -metadata:s:a:1 language=fre -disposition:a:0 default",
            "-metadata:s:a:1 title=Commentaire -disposition:a:1 comment",
            "-metadata:s:s:0 language=eng -disposition:s:0 default+hearing_impaired",
            "-metadata:s:s:1 language=fre -disposition:s:1 forced",
            "-attach font.ttf -metadata:s:t:0 mimetype=font/ttf",
            "-attach cover.png -metadata:s:t:1 mimetype=image/png", path, cwd=folder,
        )  # fmt: skip
    return path


def with_mono_pair(studio):
    """As a broadcast master: PCM, left and right as a track each, and a timecode."""
    sound = f"{noise(3)} {noise(4)} -map 0 -map 1 -map 2 -c:v copy -c:a pcm_s24le"
    return studio.make("mono_pair.mov", sound, "-timecode 01:02:03:04", source=small(studio))


def with_captions(studio):
    """Each frame has closed captions of its own."""
    plain = studio.make("uncaptioned.h264", "-bf 0 -crf 8 -aud 1", source=small(studio))
    delimiter, bare = b"\0\0\0\1\x09", studio.folder / "captioned.h264"
    with bare.open("wb") as file:
        for number, unit in enumerate(plain.read_bytes().split(delimiter)[1:]):
            said = (
                b"\xb5\x00\x31GA94\x03\x41\xff\xfc" + struct.pack("2B", 65 + number, 66) + b"\xff"
            )
            file.write(delimiter + unit[:1] + b"\0\0\1\6\4\x0e" + said + b"\x80" + unit[1:])
    return studio.make("captioned.mp4", "-c copy", source=bare, before="-r 25")


def hdr10(studio):
    x265 = f"-c:v libx265 -preset ultrafast -crf 8 -x265-params '{HDR10}:max-cll=1234,321'"
    filters = f"-vf format=yuv420p10le,{PQ} -chroma_sample_location topleft"
    return studio.make("hdr10_master.mkv", filters, x265, source=small(studio))


def with_box(source, path, kind, payload):
    """An MP4 with one more box in its video's sample entry."""
    ffmpeg("-i", source, "-c copy", path)
    data = bytearray(path.read_bytes())
    at = data.rfind(b"moov")
    for box in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", None):
        at = data.find(box, at) if box else at + 16
        size = int.from_bytes(data[at - 4 : at])
        data[at - 4 : at] = (size + 8 + len(payload)).to_bytes(4)
    end = at - 4 + size
    data[end:end] = (8 + len(payload)).to_bytes(4) + kind + payload
    path.write_bytes(data)
    return path


def dolby_vision(studio, profile, compatible_with):
    record = struct.pack(">BBHB19x", 1, 0, profile << 9 | 1 << 3 | 0b101, compatible_with << 4)
    kind = b"dvvC" if profile > 7 else b"dvcC"
    return with_box(hdr10(studio), studio.folder / f"dolby_{profile}.mp4", kind, record)


def lossless(studio, name, filters, extra=""):
    return studio.make(name, "-vf", shlex.quote(filters), LOSSLESS, extra, source=small(studio))


def account(path):
    """What ffmpeg says of its input."""
    return ffmpeg("-i", path, "-t 0.01 -f null -").partition("Stream mapping")[0]


def light(path, frame=0):
    """The HDR metadata that ffmpeg finds on a frame, as numbers."""
    log = ffmpeg("-i", path, f"-an -vf select=eq(n\\\\,{frame}),showinfo -f null -")
    lines = {m.lower() for m in re.findall(r"side data - ((?:Mastering|Content light).*)", log)}
    return [float(n) for line in sorted(lines) for n in re.findall(r"\d+\.?\d*", line)]


def cues(path, track=0):
    ffmpeg("-i", path, f"-map 0:s:{track}", text := path.with_name(f"{path.name}.{track}.srt"))
    return re.sub(r"</?font.*?>", "", text.read_text(encoding="utf-8")).strip()


def reel(studio):
    """Twelve seconds of 192x108 with sound, in six shots of which each is differently hard."""
    looks = "null", "vflip,eq=contrast=1.5", "negate,gblur=sigma=1.5", "hflip,vflip", "negate"
    there_and_back = "trim=end_frame=25,split[a{0}][b{0}];[b{0}]reverse[c{0}];[a{0}][c{0}]concat"
    shots = [f"[0:v]{SMALL},{there_and_back.format(n)},{SMALL},{e}" for n, e in enumerate(looks)]
    shots.insert(2, f"testsrc2=s=192x108:d=2,{SMALL}")
    graph = "".join(f"{shot},format=yuv420p[v{n}];" for n, shot in enumerate(shots))
    graph += "".join(f"[v{n}]" for n in range(6)) + "concat=6,settb=1/25,setpts=N[v]"
    options = f"-filter_complex {shlex.quote(graph)} -map [v] -map 1:a -r 25 -g 50 -c:a aac"
    return studio.make("reel.mp4", noise(5, 12), options, "-preset ultrafast -crf 6")
