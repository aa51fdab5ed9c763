"""Scoring in this process."""

import ctypes as c
import errno
import json
import math
import os
import re
import tempfile
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import attrs
import numpy as np

from vmaf_host import ToolError
from vmaf_host_media.api import Frame, Geometry
from vmaf_host_scoring.arguments import MetricOptions
from vmaf_host_scoring.metrics import libvmaf
from vmaf_host_scoring.metrics.models import Model
from vmaf_host_scoring.metrics.protocol import (
    Column,
    Columns,
    Format,
    FrameTable,
    Run,
    SeparateRuns,
)
from vmaf_host_scoring.metrics.recipe import Engine, Recipe
from vmaf_host_scoring.metrics.scales import columns_of

_PICTURE_POOL_BYTES = 1 << 30


class BuiltinEngine(Engine):
    """The libvmaf in PyAV's wheel."""

    name, priority = "builtin", 10

    def __init__(self) -> None:
        self.version = libvmaf.version()
        self.identity = f"{self.version} {libvmaf.library_path().name}"

    def accept(self, recipe: Recipe, options: MetricOptions) -> Engine:
        check_within_libvmaf(recipe, options, self.name)
        return self

    def start(self, recipe: Recipe, format: Format, encodes: int, threads: int) -> Run:
        start = partial(_LibvmafContext, recipe, format.geometry, format.step)
        return SeparateRuns(start, encodes, threads)


def check_within_libvmaf(recipe: Recipe, options: MetricOptions, engine: str) -> None:
    if reason := beyond_libvmaf(recipe, options):
        raise ToolError(
            "engine_missing",
            f"{reason} needs an external vmaf program, but engine is {engine}",
            "Leave out `engine`, and set VMAF_BIN if the program is not on PATH.",
        )


def beyond_libvmaf(recipe: Recipe, options: MetricOptions) -> str | None:
    if (backend := options.backend_and_device()[0]) != "cpu":
        return f"The {backend} backend"
    for feature in recipe.all_features():
        if feature.name not in libvmaf.extractors():
            return f"The feature {feature.name}"
    return "gpumask" if options.gpumask else None


def with_predictions(recipe: Recipe, format: Format, columns: Columns) -> Columns:
    models = attrs.evolve(recipe, features=())
    # libvmaf's report counts its way up to the second scored frame, however far off that is.
    step = min(format.step, max([1, *map(len, columns.values())]))
    with closing(_LibvmafContext(models, format.geometry, step, 0)) as context:
        return context.predict(columns)


class _LibvmafContext:
    """One libvmaf context, for one encode."""

    def __init__(self, recipe: Recipe, geometry: Geometry, subsample: int, threads: int) -> None:
        """Set up libvmaf. With no threads, it allocates no pictures, and can only `predict`."""
        self._lib = libvmaf.library()
        self._recipe = recipe
        self._geometry = geometry
        self._subsample = subsample
        is_chroma_only = {each.name for each in recipe.all_features()} == {"speed_chroma"}
        self._planes = range(1 if is_chroma_only else 0, 3 if recipe.reads_chroma else 1)
        self._count = 0
        self._vmaf = c.c_void_p()
        self._models: list[tuple[c.c_void_p, c.c_void_p]] = []
        with ExitStack() as cleanup:
            self._folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            cleanup.callback(self._release)
            # Each thread would truncate the heatmaps that the others are writing.
            workers = 0 if recipe.heatmaps or not threads else self._affordable(threads)
            self._set_up(workers)
            if threads:
                self._allocate(workers)
            self._cleanup = cleanup.pop_all()

    def feed(self, reference: Frame, distorted: Frame) -> None:
        # Read first: a picture that is fetched but never handed back would hang the close.
        sides = [{n: frame.plane(n) for n in self._planes} for frame in (reference, distorted)]
        first = self._planes[0]
        if any(planes[first].shape != self._geometry.shape(first) for planes in sides):
            raise ValueError("a frame does not have the run's size")
        pictures = libvmaf.VmafPicture(), libvmaf.VmafPicture()
        for picture, planes in zip(pictures, sides, strict=True):
            _check(self._lib.vmaf_fetch_preallocated_picture(self._vmaf, c.byref(picture)), "run")
            for index, plane in planes.items():
                rows, columns, stride = picture.h[index], picture.w[index], picture.stride[index]
                memory = (c.c_char * (rows * stride)).from_address(picture.data[index])
                view = np.frombuffer(memory, plane.dtype).reshape(rows, -1)
                view[:, :columns] = plane[:rows, :columns]
        status = self._lib.vmaf_read_pictures(self._vmaf, *map(c.byref, pictures), self._count)
        if status:
            for picture in pictures:
                self._lib.vmaf_picture_unref(c.byref(picture))
        _check(status, f"measure frame {self._count}")
        self._count += 1

    def finish(self) -> FrameTable:
        _check(self._lib.vmaf_read_pictures(self._vmaf, None, None, 0), "finish")
        return self._table()

    def predict(self, columns: Columns) -> Columns:
        """Return the features' columns, which were measured elsewhere, and then the models'."""
        stored_names = _stored_names()
        for name, column in columns.items():
            self._count, key = len(column), stored_names.get(name, name).encode()
            for index in range(0, self._count, self._subsample):
                value = c.c_double(column[index])
                _check(self._lib.vmaf_import_feature_score(self._vmaf, key, value, index), "run")
        return self._table().columns

    def close(self) -> None:
        self._cleanup.close()

    def _table(self) -> FrameTable:
        scored = range(0, self._count, self._subsample)
        if self._recipe.predict:
            self._predict(scored)
        # The public API names its metrics only in a report, which rounds their values.
        report = self._folder / "names.xml"
        _check(
            self._lib.vmaf_write_output(self._vmaf, libvmaf.narrow(report), libvmaf.OUTPUT_XML),
            "report",
        )
        with report.open() as lines:
            tail = "".join(line for line in lines if "<frame " not in line)
        if not tail.endswith("</VMAF>\n"):
            raise ToolError("disk_full", "The temporary folder is full", "Free some space there.")
        stored_names = _stored_names()
        columns = {
            name: self._column(stored_names.get(name, name), scored)
            for name in re.findall(r'<metric name="([^"]+)"', tail)
        }
        check_complete(self._recipe, columns)
        for feature in self._recipe.features:  # of two alike, one may be missing
            _check(not columns_of(feature).keys() & columns.keys(), f"measure {feature}")
        aggregates = re.findall(r'(\w+)="([^"]+)"', tail.partition("<aggregate_metrics")[2])
        return FrameTable(columns, {name: float(value) for name, value in aggregates})

    def _affordable(self, threads: int) -> int:
        return max(1, min(threads, _PICTURE_POOL_BYTES // (2 * self._geometry.frame_bytes)))

    def _set_up(self, threads: int) -> None:
        lib = self._lib
        configuration = libvmaf.Configuration(
            libvmaf.LOG_ERRORS, threads, self._subsample, self._recipe.cpumask, 0
        )
        _check(lib.vmaf_init(c.byref(self._vmaf), configuration), "start")
        # Features go first: of two alike, libvmaf keeps the first one's options.
        for feature in self._recipe.features:
            options = self._dictionary(feature.options)
            _check(
                lib.vmaf_use_feature(self._vmaf, feature.name.encode(), options), f"use {feature}"
            )
        for model in self._recipe.models:
            self._use_model(model)

    def _allocate(self, threads: int) -> None:
        lib, geometry = self._lib, self._geometry
        # The pool bounds the frames in flight: a pair for each thread, one waiting, and the two
        # references that motion looks back on.
        pool = libvmaf.PictureConfiguration(
            geometry.width,
            geometry.height,
            geometry.depth,
            libvmaf.PIXEL_FORMATS[geometry.chroma],
            2 * threads + 6,
        )
        _check(lib.vmaf_preallocate_pictures(self._vmaf, pool), "allocate pictures")

    def _use_model(self, model: Model) -> None:
        lib, request = self._lib, model.request
        flags = libvmaf.DISABLE_CLIP if request.disable_clip else 0
        if request.enable_transform:
            flags |= libvmaf.ENABLE_TRANSFORM
        configuration = c.byref(libvmaf.ModelConfiguration(request.name.encode(), flags))
        single, collection = c.c_void_p(), c.c_void_p()
        handles = [c.byref(single)]
        if model.is_collection:
            handles.append(c.byref(collection))
        kind = "vmaf_model_collection" if model.is_collection else "vmaf_model"
        if request.version:
            status = getattr(lib, f"{kind}_load")(*handles, configuration, request.version.encode())
        else:
            checked_copy = self._folder / "model.json"
            checked_copy.write_text(json.dumps(model.definition))
            load = getattr(lib, f"{kind}_load_from_path")
            status = load(*handles, configuration, libvmaf.narrow(checked_copy))
        _check(status, f"load the model {request}", "invalid_model")
        self._models.append((single, collection))
        for overload in request.overloads:
            status = getattr(lib, f"{kind}_feature_overload")(
                single, *handles[1:], overload.name.encode(), self._dictionary(overload.options)
            )
            _check(status, f"apply {overload}", "invalid_model")
        if collection:
            status = lib.vmaf_use_features_from_model_collection(self._vmaf, collection)
        else:
            status = lib.vmaf_use_features_from_model(self._vmaf, single)
        _check(status, f"use the model {request}", "invalid_model")

    def _dictionary(self, options: dict[str, str]) -> c.c_void_p:
        handle = c.c_void_p()
        for key, value in options.items():
            text = libvmaf.narrow(Path(value)) if key == "heatmaps_path" else os.fsencode(value)
            self._lib.vmaf_feature_dictionary_set(c.byref(handle), key.encode(), text)
        return handle

    def _predict(self, scored: range) -> None:
        lib, value, interval = self._lib, c.c_double(), libvmaf.CollectionScore()
        for single, collection in self._models:
            for index in scored:
                status = lib.vmaf_score_at_index(self._vmaf, single, c.byref(value), index)
                if collection and not status:
                    status = lib.vmaf_score_at_index_model_collection(
                        self._vmaf, collection, c.byref(interval), index
                    )
                _check(status, f"score frame {index}")

    def _column(self, name: str, scored: range) -> Column:
        column = np.full(self._count, math.nan)
        value, key = c.c_double(), name.encode()
        for index in scored:
            status = self._lib.vmaf_feature_score_at_index(self._vmaf, key, c.byref(value), index)
            _check(status, f"measure {name} on frame {index}")
            column[index] = value.value
        return column

    def _release(self) -> None:
        if self._vmaf:
            self._lib.vmaf_close(self._vmaf)
        for single, collection in self._models:
            self._lib.vmaf_model_destroy(single)
            if collection:
                self._lib.vmaf_model_collection_destroy(collection)


def check_complete(recipe: Recipe, columns: Columns) -> None:
    """Raise if a column is missing, as libvmaf's threads drop a failed feature's errors."""
    expected: dict[str, tuple[str, ...]] = {name: (name,) for name in recipe.model_columns()}
    for feature in recipe.all_features() if recipe.predict else recipe.features:
        if known := libvmaf.extractors().get(feature.name):
            expected[str(feature)] = tuple(known.columns)
    for what, stems in expected.items():
        _check(not any(name.startswith(stems) for name in columns), f"measure {what}")


def _stored_names() -> dict[str, str]:
    provided = (name for each in libvmaf.extractors().values() for name in each.provides)
    return {libvmaf.reported_name(name): name for name in provided}


def _check(status: int, action: str, code: str = "engine_failed") -> None:
    if status == -errno.ENOMEM:
        raise MemoryError
    if status:
        raise ToolError(
            code,
            f"libvmaf could not {action}",
            "Either the options do not suit these frames, or memory ran out; the server's stderr "
            "has libvmaf's message.",
        )
