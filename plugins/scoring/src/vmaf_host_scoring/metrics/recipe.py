"""The one metric that an engine runs: all of a call's VMAF models and libvmaf features."""

import hashlib
import json
import shutil
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_media.api import Geometry, code_identity, fingerprint
from vmaf_host_scoring.arguments import MetricOptions
from vmaf_host_scoring.metrics.conversion_target import ConversionTarget, ConvertedRun
from vmaf_host_scoring.metrics.grammar import Feature
from vmaf_host_scoring.metrics.models import Model, mismatched_model_warning
from vmaf_host_scoring.metrics.options import (
    check_viewing_conditions,
    names_a_file,
    without_repeats,
)
from vmaf_host_scoring.metrics.procedure import V1_DEPTH, AutomaticModel, with_encode_told
from vmaf_host_scoring.metrics.protocol import Format, Metric, MetricSpec, Provenance, Run, Scale
from vmaf_host_scoring.metrics.scales import columns_of
from vmaf_host_scoring.metrics.sizes import check_frame_size, simd_is_wrong

NO_SIMD = 0xFFFF
_LUMA_ONLY = {"adm", "vif", "motion", "cambi", "float_ssim", "float_ms_ssim", "speed_temporal"}
_LUMA_ONLY |= {"float_adm", "float_vif", "float_motion", "float_psnr"}


class Engine(Protocol):
    """An engine, which computes a Recipe. A subclass inherits these defaults."""

    name: str
    version: str
    backend: str = "cpu"
    """An engine is never used for a call that asks for another backend."""
    identity: str = ""
    """The cache's identity changes with anything outside the engine's module that moves a score."""
    priority: int = 0
    """engine: "auto" takes the engine of highest priority that accepts the call; libvmaf has 10."""
    exclusive: bool = False

    def accept(self, recipe: "Recipe", options: MetricOptions) -> "Engine":
        """Return the engine for this call, or raise a ToolError that says why it cannot serve."""

    def start(self, recipe: "Recipe", format: Format, encodes: int, threads: int) -> Run: ...

    def may_have(self, feature: str) -> bool:
        """Return whether the engine might know a feature that no pack lists."""
        return False

    def fit(self, recipe: "Recipe", geometry: Geometry) -> "Recipe":
        """Return the recipe for frames of this size."""
        return recipe.safe_for(recipe.all_features(), geometry)


@attrs.frozen(kw_only=True, slots=False)
class Recipe(Metric):
    """Checked models and features, and the engine once it is chosen."""

    models: tuple[Model, ...] = ()
    features: tuple[Feature, ...] = ()
    predict: bool = True
    cpumask: int = 0
    engine: Engine | None = None
    heatmaps: tuple[Path, Path] | None = None
    """CAMBI's maps are written to the first folder, and copied to the second, the caller's."""
    automatic: AutomaticModel | None = None
    follows_procedure: bool = True
    """A v1 model is measured as Netflix advises, and not on the frames just as they are."""
    target: ConversionTarget | None = None
    """Frames are converted to this target of the models, once the recipe is fitted to a pair."""
    converted_from: int = 0
    """Only encodes that are stored alike, and so have the same number here, can share a run."""
    notes: tuple[str, ...] = ()
    caveat: str | None = None
    engine_note: str | None = None
    """The note says what computed each feature, or why a better engine did not."""

    @classmethod
    def join(cls, parts: Sequence["Recipe"], cpumask: int) -> "Recipe":
        recipe = attrs.evolve(
            next((each for each in parts if each.models), parts[0]),
            features=without_repeats([feature for each in parts for feature in each.features]),
            heatmaps=next((each.heatmaps for each in parts if each.heatmaps), None),
            cpumask=cpumask,
        )
        for feature in recipe.all_features():
            check_viewing_conditions(feature)
        if twice := recipe.feature_columns().keys() & recipe.model_columns():
            raise same_name(twice.pop())
        return recipe

    def all_features(self) -> list[Feature]:
        return [*self.features, *(each for model in self.models for each in model.features())]

    def feature_columns(self) -> dict[str, Scale]:
        return {k: v for each in self.all_features() for k, v in columns_of(each).items()}

    def model_columns(self) -> dict[str, Scale]:
        return {k: v for each in self.models if self.predict for k, v in each.columns().items()}

    @cached_property
    def reads_chroma(self) -> bool:
        return any(
            each.name not in _LUMA_ONLY and each.options.get("enable_chroma") != "false"
            for each in self.all_features()
        )

    @cached_property
    def spec(self) -> MetricSpec:  # type: ignore[override]
        features, engine = self.all_features(), self.engine
        names = {each.name for each in features}
        switches = {key for each in features for key, on in each.options.items() if on != "false"}
        options = (pair for each in self.features for pair in each.options.items())
        files = [Path(v) for k, v in options if names_a_file(k, v) and k != "heatmaps_path"]
        parts = [
            [[str(model.request), model.definition, str(model.target)] for model in self.models],
            [*map(str, self.features), self.predict, self.cpumask, self.follows_procedure],
            [self.automatic and self.automatic.identity(), self.converted_from],
            [*map(fingerprint, files), engine and code_identity(engine)],
        ]
        is_plain = names <= _LUMA_ONLY | {"psnr", "psnr_hvs", "ciede", "speed_chroma"}
        looks_far = switches & {"motion_five_frame_window", "motion_moving_average"}
        return MetricSpec(
            name="vmaf" if self.models else self.features[0].name,
            columns=self.model_columns() | self.feature_columns(),
            identity=hashlib.sha256(json.dumps(parts).encode()).hexdigest(),
            needs_reference=names != {"cambi"} or "full_ref" in switches,
            least_depth=V1_DEPTH if self._v1_models() else 8,
            suits_hdr=any(each.target and each.target.is_hdr for each in self.models),
            neighbours=(1, 1) if is_plain and not looks_far else (4, 2),
            reference_neighbours_only="speed_temporal" not in names,
            splittable=not (self.heatmaps or "enable_apsnr" in switches),
            exclusive=bool(engine and engine.exclusive),
            writes_files=bool(self.heatmaps),
        )

    def fit(self, format: Format, encoded: Geometry) -> "Recipe":
        recipe = self._with_models_for(format, encoded)
        if targets := {each.target for each in recipe.models} - {None}:
            if any(each.target not in targets for each in recipe.models) or len(targets) > 1:
                message = "The models ask for different conversions of the frames"
                raise ToolError("invalid_model", message, "Score with each in a call of its own.")
            (target,) = filter(None, targets)
            notes = *recipe.notes, target.in_words(format)
            stored = hash(format.as_stored())
            recipe = attrs.evolve(recipe, target=target, notes=notes, converted_from=stored)
            format = target.format_for(format)
        geometry = format.geometry
        if format.luma_only and Feature("psnr") in self.features:
            plain = (each for each in self.features if each != Feature("psnr"))
            luma = Feature("psnr", {"enable_chroma": "false"})
            recipe = attrs.evolve(recipe, features=(*plain, luma))
        check_frame_size((), recipe.features, geometry)
        try:
            check_frame_size(recipe.models, (), geometry)
        except ToolError:
            if self.predict or not self.features:
                raise
            note = "the model's own features were left out, as the frames are too small for them"
            recipe = attrs.evolve(recipe, models=(), notes=(note,))
        if self.engine:
            recipe = self.engine.fit(recipe, geometry)
        if recipe.models and self.predict:
            caveat = mismatched_model_warning(str(recipe.models[0].request), geometry)
            recipe = attrs.evolve(recipe, caveat=caveat)
        return recipe

    def _v1_models(self) -> list[Model]:
        return [each for each in self.models if self.follows_procedure and each.is_v1]

    def _with_models_for(self, format: Format, encoded: Geometry) -> "Recipe":
        recipe, notes = self, []
        if self.automatic:
            chosen, note = self.automatic.choose(format)
            recipe, notes = attrs.evolve(self, models=chosen), [note]
        models, lead = list(recipe.models), f"{notes[0]}," if notes else "v1 was measured"
        for model in recipe._v1_models():
            models[models.index(model)], told = with_encode_told(model, encoded)
            notes = [f"{lead} at {format.geometry.depth} bits, {told}"]
        return attrs.evolve(recipe, models=tuple(models), notes=tuple(notes))

    def safe_for(self, of_libvmaf: Sequence[Feature], geometry: Geometry) -> "Recipe":
        if not simd_is_wrong(of_libvmaf, geometry):
            return self
        note = "libvmaf ran without SIMD, as its SIMD miscomputes ADM at this width"
        return attrs.evolve(self, cpumask=NO_SIMD, notes=(*self.notes, note))

    def only(self, columns: Collection[str]) -> "Recipe | None":
        features = tuple(
            Feature(each.name, {k: v for k, v in each.options.items() if k != "heatmaps_path"})
            for each in self.features
            if columns_of(each).keys() & columns
        )
        is_needed = features or self.models
        return attrs.evolve(self, features=features, heatmaps=None) if is_needed else None

    def start(self, format: Format, encodes: int, threads: int) -> Run:
        assert self.engine
        if not self.target:
            return self.engine.start(self, format, encodes, threads)
        run = self.engine.start(self, self.target.format_for(format), encodes, threads)
        return ConvertedRun(run, self.target, format, threads)

    def provenance(self) -> Provenance:
        assert self.engine
        return Provenance(
            engine=self.engine.name,
            version=self.engine.version,
            backend=self.engine.backend,
            model=", ".join(str(model.request) for model in self.models) or None,
            notes=self.notes,
            model_caveat=self.caveat,
            engine_note=self.engine_note,
        )

    def publish(self, context: Context) -> None:
        if self.heatmaps:
            for path in self.heatmaps[0].iterdir():
                with context.write(self.heatmaps[1] / path.name) as temporary:
                    shutil.copyfile(path, temporary)
            shutil.rmtree(self.heatmaps[0])


def same_name(column: str) -> ToolError:
    return ToolError(
        "invalid_model",
        f"One score takes the name of another metric: two columns would be called {column!r}",
        "Rename one (:name= does it for VMAF, and the sidecar for ONNX), or leave one out.",
    )
