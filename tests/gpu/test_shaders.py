"""The shaders against libvmaf's scalar code, on whatever adapter there is."""

import itertools
from contextlib import closing

import numpy as np
import pytest

from support import exactness
from support.gpu import needs_an_adapter
from vmaf_host import ToolError
from vmaf_host_kernels.api import NativeRun, checked_library
from vmaf_host_scoring.api import Extraction, Feature, Format, Geometry

pytestmark = needs_an_adapter
FEATURES = [Extraction.of(Feature(name)) for name in ("adm", "vif", "motion")]


def shaders():
    from vmaf_host_gpu.shaders import Shaders

    return Shaders(checked_library(0))


def columns(library, geometry, count):
    chance = np.random.default_rng(1)
    with closing(NativeRun(library, FEATURES, Format(geometry), 1, 1)) as run:
        for _ in range(count):
            reference = exactness.picture(chance, "waves", geometry)
            encode = np.roll(reference, 1, 1) // 2 + reference // 2
            run.feed(exactness.frame_of(reference), [exactness.frame_of(encode)])
        return run.finish()[0].columns


@pytest.mark.timeout(900)
def test_the_native_engines_trials(request):
    seed, is_thorough = map(request.config.getoption, ("seed", "thorough"))
    for width in exactness.WIDTHS[seed % 15 :: 1 if is_thorough else 15]:
        exactness.trial([shaders()], seed, width, on_gpu=True)


@pytest.mark.parametrize(
    ("geometry", "count"),
    [
        (Geometry(70, 40, "420", 8), 120),  # through every buffer, several times
        pytest.param(Geometry(1920, 1080, "420", 10), 2, marks=pytest.mark.slow),
        pytest.param(Geometry(8192, 8192, "420", 16), 2, marks=pytest.mark.thorough),
    ],
)
@pytest.mark.timeout(900)
def test_long_and_large_runs_give_the_cpus_numbers(geometry, count):
    ours, theirs = (columns(each, geometry, count) for each in (shaders(), checked_library(0)))
    for name, column in theirs.items():
        np.testing.assert_allclose(ours[name], column, 0, 1e-6 if "vif" in name else 0)


def test_a_faulty_driver_is_named(monkeypatch):
    device = (library := shaders())._device
    wrong = device.own.create_buffer_with_data(data=np.zeros(32768, "u4"), usage="STORAGE")
    monkeypatch.setattr(device, "logarithms", wrong)
    with pytest.raises(ToolError, match="computes vif wrongly") as caught:
        columns(library, Geometry(64, 64, "420", 8), 1)
    assert caught.value.code == "gpu_mismatch" and device.name in caught.value.message


@pytest.mark.slow
def test_a_lost_device_costs_one_error():
    library, geometry = shaders(), Geometry(64, 64, "420", 8)
    real_caller, calls = library.caller, itertools.count()

    def losing_caller(geometry):
        call = real_caller(geometry)

        # Between two calls, since wgpu ends the process if the loss falls within a submission.
        def losing_call(*arguments):
            if next(calls) == 60:
                library._device.own.destroy()
            call(*arguments)

        return losing_call

    library.caller = losing_caller
    with pytest.raises(ToolError) as caught:
        columns(library, geometry, 40)
    assert caught.value.code == "gpu_failed"
    assert len(columns(shaders(), geometry, 2)["integer_adm2"]) == 2
