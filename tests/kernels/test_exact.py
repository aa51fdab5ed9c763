"""The kernels give libvmaf's scalar numbers, on every instruction set."""

import ctypes
import os
import shutil
import subprocess
import sys
import threading
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import av
import numpy as np
import pytest

import compiling
from support import exactness
from support.exactness import compare, every_trial, frame_of
from vmaf_host import ToolError
from vmaf_host_kernels.api import Kernels
from vmaf_host_kernels.library import KERNELS, libraries
from vmaf_host_media.api import plane_of
from vmaf_host_scoring.api import Feature, Format, Geometry

HERE = Path(__file__).parent
WARNINGS = ["-Wall", "-Wextra", "-Werror"]
needs_zig = pytest.mark.skipif(not find_spec("ziglang"), reason="pip install ziglang")


def test_this_processor_gets_its_vectors():
    flags = Path("/proc/cpuinfo").read_text().split() if sys.platform == "linux" else pytest.skip()
    had = {"vnni": "avx512_vnni", "avx512": "avx512bw", "avx2": "avx2", "neon": "asimd"}
    expected = [name for name, flag in had.items() if flag in flags]
    assert [each.name for each in libraries()] == [*expected, "plain"]


def test_every_width(request):
    options = request.config.option
    every_trial(libraries(), options.seed, is_brief=not options.thorough)


@pytest.mark.parametrize("size", [(720, 770), (1283, 721), (1920, 1080), (2050, 1160)], ids=str)
def test_psnr_ssim_and_xpsnr_of_large_pictures(size, request):
    exactness.plain_metrics_trial(libraries(), request.config.option.seed, *size, frames=2)


@pytest.mark.parametrize("depth", [8, 10])
def test_real_footage(studio, depth):
    def lumas(path):
        with av.open(path) as container:
            for frame in islice(container.decode(), 20, 24):
                yield frame_of(plane_of(frame.reformat(format=geometry.pix_fmt), 0))

    geometry = Geometry(640, 272, "420", depth)
    sharpened = studio.make("unsharp.mp4", "-vf unsharp=5:5:1.5 -preset veryfast -frames:v 24")
    sides = map(lumas, (studio.reference, studio.encode, sharpened))
    fed = [(reference, shown) for reference, *shown in zip(*sides, strict=True)]
    features = [Feature(name) for name in KERNELS if name not in ("psnr", "xpsnr")]
    features += [Feature("psnr", {"enable_chroma": "false"})]
    features += [Feature(name, {f"{name}_enhn_gain_limit": "1"}) for name in ("adm", "vif")]
    compare(libraries(), features, Format(geometry), fed, "real footage")


@pytest.mark.parametrize(
    "size", [(1920, 1080), pytest.param((4095, 1903), marks=pytest.mark.slow)], ids=str
)
def test_large_pictures_and_the_v1_profile(size):
    chance, geometry = np.random.default_rng(1), Geometry(*size, "420", 10)
    rows, columns = np.indices(geometry.shape(0))
    bands = (90 + (rows + columns) // 37 * 2).astype(np.uint16)
    busy = np.where(rows < size[1] // 3, exactness.picture(chance, "waves", geometry), bands)
    v1 = {"cambi_high_res_speedup": "1080", "cambi_vis_lum_threshold": "0.06"}
    features = [Feature("adm", {"adm_csf_mode": "2"}), Feature("cambi", v1)]
    features += [Feature("cambi", v1 | {"enc_bitdepth": "8", "topk": "0.1"})]
    features += [Feature("cambi", v1 | {"enc_width": "1278", "enc_height": "720"})]
    fed = [(frame_of(busy), [frame_of(busy & ~np.uint16(3))])]
    columns = compare(libraries(), features, Format(geometry), fed, "large")
    assert all(column > 1 for name, column in columns.items() if name.startswith("cambi"))


def test_motion_overflows_a_row_as_libvmaf_does():
    geometry = Geometry(2000, 33, "420", 10)
    fed = [
        (frame, [frame]) for n in (0, 65535) if (frame := frame_of(np.full((33, 2000), n, "u2")))
    ]
    compare(libraries(), [Feature("motion")], Format(geometry), fed, "out of range")


def test_arrays_in_any_layout():
    chance = np.random.default_rng(2)
    noise = chance.integers(0, 256, (2, 90, 90), np.uint8)
    layouts = noise[0, :45, 3:48], noise[0, ::-2, :45], noise[1, :45, ::2], noise[1, :45, :45].T
    fed = [(frame_of(layouts[n]), [frame_of(layouts[n - 1])]) for n in range(4)]
    features = [*map(Feature, ("adm", "motion", "vif"))]
    compare(libraries(), features, Format(Geometry(45, 45)), fed, "views")


def test_cambi_refuses_samples_out_of_range_as_libvmaf_does():
    wild, format = frame_of(np.full((40, 220), 1024, "u2")), Format(Geometry(220, 40, "420", 10))
    run = exactness.NativeRun(
        libraries()[0], [exactness.Extraction.of(Feature("cambi"))], format, 1, 1
    )
    run.feed(None, [wild])
    with pytest.raises(ToolError, match="do not fit in 10 bits"):
        run.finish()
    run.close()


@pytest.mark.posix
@pytest.mark.slow
def test_what_stands_in_for_tables_gives_every_entry(tmp_path):
    numbers = np.arange(32768)
    singles = np.log2(numbers + 32768).astype(np.float32).astype(float)
    for name in (each.name for each in libraries()):
        flags = compiling.INSTRUCTION_SETS[compiling.architecture()][name]
        command = [*compiling.system_compiler(), *compiling.FLAGS, *flags, f"-I{compiling.SOURCES}"]
        built = tmp_path / f"{name}.so"
        subprocess.run(
            [*command, "-fPIC", "-shared", HERE / "arithmetic.c", "-o", built], check=True
        )
        logarithms, reciprocals = np.zeros((2, 32768), np.uint32)
        ctypes.CDLL(built).tabulate(logarithms.ctypes, reciprocals.ctypes)
        assert np.array_equal(logarithms - logarithms[0], np.floor((singles - 15) * 2048 + 0.5))
        assert np.array_equal(reciprocals, 2**30 // (numbers + 1))


@pytest.mark.thorough
@pytest.mark.timeout(1800)
@pytest.mark.skipif(sys.platform != "linux", reason="it preloads GCC's runtime")
def test_under_the_sanitizers(tmp_path, request):
    compiling.build(
        tmp_path, ["gcc", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover"]
    )
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    variables = {"LD_PRELOAD": f"{runtime} libstdc++.so.6", "ASAN_OPTIONS": "detect_leaks=0"}
    done = subprocess.run(
        [sys.executable, exactness.__file__, tmp_path, str(request.config.getoption("seed"))],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    assert done.stdout.split()[1:] == [each.name for each in libraries()]


class Emulated(Kernels):
    """A Library whose kernels run in another process."""

    def __init__(self, name, process):
        self.name, self._process, self._turn = name, process, threading.Lock()

    def caller(self, geometry):
        def call(kernel, planes, options, sums):
            head = [KERNELS.index(kernel), *planes[0].shape[::-1], geometry.depth]
            head += [len(planes), len(options), options.nbytes, sums.nbytes]
            with self._turn:
                parts = [np.array(head, np.int32), options]
                for plane in planes:
                    parts += np.array([len(plane), plane[0].nbytes], np.int32), plane
                for part in parts:
                    self._process.stdin.write(part.tobytes())
                self._process.stdin.flush()
                answer = self._process.stdout.read(sums.nbytes)
            sums[...] = np.frombuffer(answer, sums.dtype).reshape(sums.shape)

        return call


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.skipif(not shutil.which("qemu-aarch64"), reason="needs qemu-user")
@pytest.mark.parametrize(
    "compiler",
    [
        pytest.param(
            [sys.executable, "-m", "ziglang", "cc", "--target=aarch64-linux-musl"], marks=needs_zig
        ),
        ["aarch64-linux-gnu-gcc"],
    ],
    ids=["clang", "gcc"],
)
def test_neon_under_qemu(tmp_path, compiler, request):
    if not shutil.which(compiler[0]):
        pytest.skip(f"needs {compiler[0]}")
    flags = [*compiling.FLAGS, *WARNINGS, "-DFOR_NEON", "-static", f"-I{compiling.SOURCES}"]
    subprocess.run([*compiler, *flags, HERE / "driver.c", "-o", tmp_path / "driver"], check=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["qemu-aarch64", tmp_path / "driver"], **pipes) as process:
        every_trial([Emulated("neon", process)], request.config.getoption("seed"))


@pytest.mark.slow
@needs_zig
@pytest.mark.parametrize("machine", compiling.INSTRUCTION_SETS)
@pytest.mark.parametrize(("system", "magic"), [("darwin", b"\xcf\xfa"), ("win32", b"MZ")])
def test_it_compiles_for_other_systems(tmp_path, system, magic, machine):
    compiling.build(tmp_path, [*compiling.zig(system, machine), *WARNINGS], machine)
    built = {path.stem: path.read_bytes()[:2] for path in tmp_path.glob("*.so")}
    assert built == dict.fromkeys(compiling.INSTRUCTION_SETS[machine], magic)
