"""Seeded trials of the native kernels against libvmaf's scalar code.

Run as a program, it tries the libraries in a folder, such as a build with sanitizers.
"""

import sys
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from vmaf_host_kernels.library import libraries
from vmaf_host_kernels.run import KERNELS, NativeRun
from vmaf_host_kernels.xpsnr import XpsnrRun, covers
from vmaf_host_scoring.api import Extraction, Feature, Format, Geometry, libvmaf_columns
from vmaf_host_scoring.metrics.xpsnr import Xpsnr

WIDTHS = range(33, 401)
KINDS = "black", "white", "noise", "checkers", "stripes", "wild", "waves", "waves", "bands", "bands"
VIEWINGS = [(0, 1080, 3), (0, 2160, 1.5), (0, 1080, 4.7), (0, 1440, 24), (0, 4320, 0.76)]
VIEWINGS += [(2, 1080, 3), (2, 1080, 5), (2, 2160, 1.5), (2, 2160, 3)]


def picture(chance, kind, geometry):
    shape, top = geometry.shape(0), 2**geometry.depth - 1
    rows, columns = np.indices(shape)
    side, slope = chance.choice([1, 2, 3, 4, 8, 16]), chance.uniform(-0.1, 0.1, 2)
    ramp = chance.uniform(10, 170) + rows * slope[0] + columns * slope[1]
    waves = np.sin(columns**2 / chance.uniform(99, 999) + rows / side) * chance.uniform(0, 90)
    levels = {
        "black": lambda: np.zeros(shape),
        "white": lambda: np.full(shape, top),
        "noise": lambda: (
            chance.integers(0, 2 if side == 1 else top + 1, shape) * (top if side == 1 else 1)
        ),
        "checkers": lambda: (rows // side + columns // side + chance.integers(2)) % 2 * top,
        "stripes": lambda: (rows if side % 4 else columns) // side % 2 * top,
        "waves": lambda: (ramp + waves * (rows > side)) * top / 255,
        "bands": lambda: (ramp * 4 // min(side, 4) * min(side, 4)) * (top + 1) // 1024,
    }
    if kind == "wild":  # samples out of range, wherever the type has room for them
        return chance.integers(0, np.iinfo(geometry.dtype).max + 1, shape).astype(geometry.dtype)
    return levels[kind]().clip(0, top).astype(geometry.dtype)


def encode_of(chance, reference, kinds, geometry):
    """The same, or another picture altogether, or this one with other contrast and some noise."""
    way = chance.integers(5)
    if way < 2:
        return picture(chance, chance.choice(kinds), geometry) if way else reference.copy()
    mean, top = reference.mean(), max(reference.max(), 2**geometry.depth - 1)
    noise = chance.normal(0, chance.choice([0, 0.001, 0.02]) * top, reference.shape)
    levels = mean + (reference - mean) * chance.choice([0.5, 0.97, 1.1, 3, 150]) + noise
    return levels.clip(0, top).astype(geometry.dtype)


def some_features(chance, geometry, with_cambi):
    def feature(name, **options):
        kept = (key for key in options if chance.random() < 0.7)
        return Feature(name, {key: str(options[key]).lower() for key in kept})

    limits = chance.permutation([100, 1, 7, round(chance.uniform(1, 3), 7)])[
        : chance.integers(1, 4)
    ]
    features = [Feature("vif", {"vif_enhn_gain_limit": str(each)}) for each in limits]
    for limit in limits:
        mode, height, distance = VIEWINGS[chance.integers(len(VIEWINGS))]
        adm = feature("adm", adm_dlm_weight=0.7, adm_noise_weight=0.02, adm_min_val=0.5)
        adm.options.update(adm_enhn_gain_limit=str(limit), adm_csf_mode=str(mode))
        adm.options.update(adm_ref_display_height=str(height), adm_norm_view_dist=str(distance))
        features.append(adm)
    far, averaged, still = chance.random(3) < (0.6, 0.6, 0.1)
    motion = feature(
        "motion",
        motion_blend_factor=0.4,
        motion_blend_offset=9,
        motion_fps_weight=1.3,
        motion_five_frame_window=far,
        motion_moving_average=averaged,
        motion_force_zero=still,
    )
    features += [Feature("motion"), Feature("motion", motion.options | {"motion_max_val": "18"})]
    cambi = feature(
        "cambi",
        cambi_max_val=17,
        cambi_vis_lum_threshold=chance.choice([0.06, 5, 40]),
        cambi_high_res_speedup=1080,
        window_size=chance.integers(15, 128),
        enc_bitdepth=chance.choice([8, 10]),
        enc_width=chance.integers(216, max(217, geometry.width + 20)),
        enc_height=chance.integers(150, max(151, geometry.height + 20)),
        **{chance.choice(["topk", "cambi_topk"]): chance.choice([0.0001, 0.05, 0.3, 1])},
    )
    is_possible = with_cambi and KERNELS["cambi"].covers(Extraction.of(cambi), geometry)
    return [*features, cambi] if is_possible else features


def frame_of(luma):
    return SimpleNamespace(plane=lambda _: luma)


def trial(tested, seed, width, height=None, frames=None, on_gpu=False):
    """Asserts that every library agrees with libvmaf, and returns libvmaf's columns."""
    chance = np.random.default_rng([seed, width])
    height = height or int(chance.integers(33, 200 if chance.random() < 0.15 else 52))
    geometry = Geometry(width, height, "420", int(chance.choice([8, 8, 8, 10, 10, *range(9, 17)])))
    format = Format(geometry, step=int(chance.choice([1, 1, 1, 3, 7])))
    # libvmaf's CAMBI refuses samples out of range.
    kinds = chance.choice(KINDS, 2)
    features = some_features(chance, geometry, "wild" not in kinds and not on_gpu)
    count = frames or int(chance.integers(1, 2 * format.step + 3))
    references = [picture(chance, chance.choice(kinds), geometry) for _ in range(count)]
    fed = []
    for reference in references:
        encodes = [encode_of(chance, reference, kinds, geometry) for _ in range(2)]
        has_second = not fed or chance.random() < 0.6
        shown = frame_of(encodes[0]), frame_of(encodes[1]) if has_second else None
        fed.append((frame_of(reference), shown[: 1 + (width % 3 == 0)]))
    return compare(tested, features, format, fed, f"seed {seed}, {geometry}, {kinds}", on_gpu)


def plain_metrics_trial(tested, seed, width, height=None, frames=4):
    """Asserts that PSNR and both SSIMs are libvmaf's, and that XPSNR is FFmpeg's."""
    chance = np.random.default_rng([seed, width, 1])
    height = height or int(chance.integers(176, 200) if width % 4 == 0 else chance.integers(33, 70))
    chroma, depth = chance.choice(["420", "420", "422", "444"]), chance.choice([8, 8, 10, 12, 16])
    geometry = Geometry(width, height, str(chroma), int(depth))
    format = Format(geometry, Fraction(int(chance.choice([25, 32, 60]))))
    kinds = chance.choice([each for each in KINDS if each != "wild"], 2)

    def frame(luma):
        rows, columns = geometry.shape(1)
        planes = luma, luma[:rows, :columns], luma[-rows:, -columns:]
        return SimpleNamespace(plane=planes.__getitem__, time=0)

    fed = []
    for number in range(frames):
        reference = picture(chance, chance.choice(kinds), geometry)
        first, second = (frame(encode_of(chance, reference, kinds, geometry)) for _ in range(2))
        fed.append((frame(reference), [first, None if number == 1 else second]))

    def feature(name, *switches, **options):
        return Feature(name, {each: "true" for each in switches if chance.random() < 0.5} | options)

    switches, scale = (
        ("enable_lcs", "enable_db", "clip_db"),
        chance.integers(min(width, height) // 11),
    )
    features = [feature("psnr", "enable_mse", "reduced_hbd_peak")]
    features += [feature("float_ssim", *switches, scale=str(scale * (scale <= 10)))]
    features += [feature("float_ms_ssim", *switches)] * (min(width, height) >= 176)
    label = f"seed {seed}, {geometry}, {format.rate} fps, {kinds}"
    compare(tested, features, format, fed, label)
    if covers(geometry):
        expected = tables_of(Xpsnr().start(format, 2, 1), fed)
        for library in tested:
            found = tables_of(XpsnrRun(library, format, 2, 2), fed)
            np.testing.assert_equal(found, expected, err_msg=f"{library.name}: {label}")


def tables_of(run, fed):
    with closing(run):
        for reference, shown in fed:
            run.feed(reference, shown)
        return [each.columns for each in run.finish()]


def compare(tested, features, format, fed, label, on_gpu=False):
    encodes = range(len(fed[0][1]))
    pairs = ([(each, shown[n]) for each, shown in fed if shown[n]] for n in encodes)
    expected = [libvmaf_columns(features, format, each) for each in pairs]
    for library in tested:
        run = NativeRun(library, [*map(Extraction.of, features)], format, len(encodes), 2 - on_gpu)
        for found, columns in zip(tables_of(run, fed), expected, strict=True):
            assert found.keys() == columns.keys()
            for name, column in columns.items():
                where = f"{name} on {library.name}: {label}"
                # Near 1, the last bit of a power is worth more than that in decibels.
                is_power = name == "float_ms_ssim" and np.any(column > 1.5)
                gap = 1e-6 if is_power else 1e-9
                np.testing.assert_allclose(found[name], column, 0, gap, err_msg=where)
    return expected[0]


def every_trial(tested, seed, is_brief=False):
    """A brief trial takes every third width, most at the least height and with one frame."""
    brief = {"height": 33, "frames": 1} if is_brief else {}
    widths = WIDTHS[seed % 3 :: 3] if is_brief else WIDTHS
    found = [trial(tested, seed, width, **brief if width % 8 != 5 else {}) for width in widths]
    found += [trial(tested, seed, width, 170, 2) for width in (479, 481, 490, 963)]  # more tiles
    for width in widths[:: 5 if is_brief else 1]:
        plain_metrics_trial(tested, seed, width)
    # XPSNR sums 2x2 pixels from this size on, and treats a narrow last block apart.
    plain_metrics_trial(tested, seed, 2040 + 2 * (seed % 9), 1162, frames=1 if is_brief else 3)
    banding = [each[name][0] for each in found for name in each if name.startswith("cambi")]
    # Only that CAMBI met some banding: a brief trial has few such pictures, 8 with the usual seed.
    assert np.count_nonzero(banding) >= 5


if __name__ == "__main__":
    found = libraries(Path(sys.argv[1]))
    every_trial(found, int(sys.argv[2]))
    print("equal:", *(each.name for each in found))
