"""From a request to a set-up that is known to be able to run."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfile

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_scoring.arguments import MetricOptions
from vmaf_host_scoring.engines.choose import choose_engine
from vmaf_host_scoring.hooks import TinyModel
from vmaf_host_scoring.media.geometry import Geometry
from vmaf_host_scoring.metrics.recipe import NO_SIMD, Recipe, build_recipe
from vmaf_host_scoring.metrics.sizes import check_frame_size, simd_is_wrong
from vmaf_host_scoring.pipeline.pair import Pair, open_pair
from vmaf_host_scoring.pipeline.request import ScoreRequest
from vmaf_host_scoring.pipeline.stretch import Setup
from vmaf_host_scoring.pipeline.window import END

_AUTO = re.compile(r"(?:version=)?auto(:.*)?", re.DOTALL)
_V1_DEPTH = 10
_HIGH_FRAME_RATE = 47
_LEAST_CAMBI_SIZE = (216, 150)
_LARGEST_1080P_AREA = 2560 * 1440


@contextmanager
def open_setup(
    request: ScoreRequest, context: Context, threads: int, tiny: TinyModel | None = None
) -> Iterator[Setup]:
    options, automatic = request.metrics, _AUTO.fullmatch(request.metrics.model)
    pair_request = attrs.evolve(request.pair, least_depth=_V1_DEPTH) if automatic else request.pair
    with open_pair(pair_request, threads) as pair:
        if request.one_size:
            _refuse_other_sizes(pair)
        if automatic:
            options = attrs.evolve(options, model=_model_for(pair) + (automatic[1] or ""))
        recipe = build_recipe(options, context, tiny)
        engine = choose_engine(options, recipe)
        check_frame_size(recipe, pair.geometry)
        if simd_is_wrong(recipe, pair.geometry):
            recipe = attrs.evolve(recipe, cpumask=NO_SIMD)
            pair.conversions.append("libvmaf ran without SIMD, which miscomputes ADM at this width")
        with _heatmaps_published(recipe, context) as recipe:
            yield Setup(
                pair=pair, recipe=recipe, engine=engine, subsample=min(options.subsample, END)
            )


def recipe_before_opening(options: MetricOptions, context: Context) -> Recipe:
    """Check the options before any video is read; `auto` stands for its usual choice."""
    if automatic := _AUTO.fullmatch(options.model):
        options = attrs.evolve(options, model=f"version=vmaf_v1.0.16_3d0h{automatic[1] or ''}")
    return build_recipe(options, context)


def mismatched_model_warning(model: str, geometry: Geometry) -> str | None:
    """`vmaf-mcp`'s rule, which callers look for."""
    edge = max(geometry.width, geometry.height)
    source = "4k" if edge >= 3840 else "hd" if edge >= 1280 else "sd"
    classes = {"vmaf_4k": "4k", "vmaf_v0.6.1": "hd", "vmaf_b_v0.6.3": "hd"}
    trained = next((kind for name, kind in classes.items() if name in model.lower()), source)
    if trained == source:
        return None
    better = {"4k": "vmaf_4k_v0.6.1 suits it", "hd": "vmaf_v0.6.1 suits it"}.get(
        source, "scoring with scale_to: 1920x1080 shows it as a TV would"
    )
    return (
        f"The model is for {trained} viewing and this video is {source} ({geometry.size}), "
        f"so compare the score only with others at this size; {better}."
    )


def _model_for(pair: Pair) -> str:
    """Netflix's advice for v1: by display and frame rate, and CAMBI told how it was encoded."""
    geometry = pair.geometry
    rate = "hfr_" if (pair.reference.rate or 0) >= _HIGH_FRAME_RATE else ""
    display = "1d5h_2160" if geometry.width * geometry.height > _LARGEST_1080P_AREA else "3d0h"
    width, height = pair.framing.distorted.size
    grow = max(1.0, _LEAST_CAMBI_SIZE[0] / width, _LEAST_CAMBI_SIZE[1] / height)
    width, height = (min(7680, int(side * grow + 0.999)) for side in (width, height))
    depth = pair.distorted.video.info.geometry.depth
    cambi = f"cambi.enc_width={width}:cambi.enc_height={height}:cambi.enc_bitdepth={depth}"
    pair.conversions.append(
        f"model auto: v1 for {geometry.size} at {1 / pair.reference.frame_seconds:.4g} fps, "
        f"at {geometry.depth} bits, with CAMBI set for a {width}x{height} {depth}-bit encode"
    )
    return f"version=vmaf_v1.0.16_{rate}{display}:{cambi}"


def _refuse_other_sizes(pair: Pair) -> None:
    sizes = [side.video.info.geometry.size for side in pair.sides.values()]
    if sizes[0] != sizes[1]:
        raise ToolError(
            "geometry_mismatch",
            f"The reference is {sizes[0]} and the distorted video is {sizes[1]}",
            "vmaf_score_encoded scales one to the other.",
        )


@contextmanager
def _heatmaps_published(recipe: Recipe, context: Context) -> Iterator[Recipe]:
    """libvmaf would replace files and follow links, so it writes elsewhere and the host copies."""
    if recipe.heatmaps is None:
        yield recipe
        return
    for earlier in recipe.heatmaps.glob("cambi_heatmap_*"):
        raise ToolError(
            "output_exists", f"{earlier} already exists", "Choose another heatmaps_path."
        )
    with tempfile.TemporaryDirectory() as folder:
        features = tuple(
            attrs.evolve(each, options=each.options | {"heatmaps_path": folder})
            if "heatmaps_path" in each.options
            else each
            for each in recipe.features
        )
        yield attrs.evolve(recipe, features=features)
        for path in Path(folder).iterdir():
            with context.write(recipe.heatmaps / path.name) as temporary:
                copyfile(path, temporary)
