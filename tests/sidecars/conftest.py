import pytest

from support.media import LOSSLESS, ffmpeg


@pytest.fixture(scope="session")
def three_shots(studio):
    """320x180 at 25 fps with sound: footage, then an easy blurred picture, then a test card."""
    path = studio.folder / "three_shots.mp4"
    fit = "scale=320:180,setsar=1,settb=1/25,setpts=N"
    graph = (
        f"[0:v]trim=end_frame=20,{fit}[a];[1:v]trim=end_frame=25,gblur=sigma=3,{fit}[b];"
        f"[2:v]trim=end_frame=30,{fit}[c];[a][b][c]concat=n=3,settb=1/25,setpts=N,format=yuv420p[v]"
    )
    inputs = "-f lavfi -i mandelbrot=s=320x180 -f lavfi -i testsrc2=s=320x180 -f lavfi -i sine=d=3"
    ffmpeg(
        "-i",
        studio.reference,
        inputs,
        "-filter_complex",
        graph,
        "-map [v] -map 3:a -r 25",
        LOSSLESS,
        path,
    )
    return path
