import pytest

from support.media import LOSSLESS, ffmpeg
from support.server import Server

LOOKS = ("testsrc2", "smptebars", "mandelbrot")


def make_film(path, size="320x180", rate="25", codecs=f"{LOSSLESS} -c:a flac", sound=True):
    """Three shots of 2 s. Half a second into each, two white frames and the start of a beep."""
    shots = "".join(
        f"{look}=s={size}:r={rate},trim=duration=2,format=yuv420p,setsar=1[v{n}];"
        for n, look in enumerate(LOOKS)
    )
    flash = f"drawbox=c=white:t=fill:enable='gte(mod(t,2),0.5)*lt(mod(t,2),0.5+1.999/({rate}))'"
    start = f"ceil(floor(t/2)*2*{rate}+0.5*{rate})/({rate})"
    beep = f"aevalsrc='0.5*sin(2*PI*1000*t)*between(t-{start},0,0.2)':s=44100:d=6[a];"
    graph = f"{beep * sound}{shots}[v0][v1][v2]concat=3,fps={rate},{flash}[v]"
    ffmpeg(f'-filter_complex "{graph}" -map [v]', "-map [a]" * sound, codecs, path)
    return path


@pytest.fixture(scope="session")
def room(tmp_path_factory):
    return tmp_path_factory.mktemp("room")


@pytest.fixture(scope="session")
def editor(room, tmp_path_factory):
    """`film` is analysed, and `small`, a transport stream of another shape and rate."""
    sources = [
        make_film(room / "film.mkv"),
        make_film(room / "small.ts", "160x120", "30", "-c:v libx264 -g 20 -c:a aac"),
    ]
    with Server(tmp_path_factory.mktemp("home"), "--allow-write", room) as server:
        assert [server.call("analyze_video", path=each)["scenes"] for each in sources] == [3, 3]
        yield server


@pytest.fixture
def film_maker():
    return make_film
