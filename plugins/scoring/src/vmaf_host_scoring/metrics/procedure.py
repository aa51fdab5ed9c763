"""Netflix's procedure for its v1 models, and the choice among them that `auto` makes."""

import re
from collections.abc import Callable
from pathlib import Path

import attrs

from vmaf_host_media.api import HDR_CURVES, Geometry, fingerprint
from vmaf_host_scoring.metrics.grammar import Feature
from vmaf_host_scoring.metrics.models import Model
from vmaf_host_scoring.metrics.protocol import Format

V1_DEPTH = 10
HDR_MODEL = re.compile(r"hdr_vmaf_v([\d.]+)_(hfr_)?(3d0h|1d5h_2160)\.json")
_HIGH_FRAME_RATE = 47
_LEAST_CAMBI_SIZE, _LARGEST_CAMBI_SIDE = (216, 150), 7680
_LARGEST_1080P_AREA = 2560 * 1440


@attrs.frozen
class AutomaticModel:
    """The chooser of the v1 model that Netflix advises for a pair, by its size and rate."""

    load: Callable[[str], tuple[Model, ...]]
    """This function loads the model of a name, with the caller's options."""
    hdr_files: tuple[Path, ...]

    def identity(self) -> list[object]:
        return [*map(fingerprint, self.hdr_files)]

    def choose(self, format: Format) -> tuple[tuple[Model, ...], str]:
        """Return the models for a pair, and a note that says how they were chosen."""
        geometry, is_fast = format.geometry, format.rate >= _HIGH_FRAME_RATE
        display = "1d5h_2160" if geometry.width * geometry.height > _LARGEST_1080P_AREA else "3d0h"
        pair = f"{geometry.size} at {float(format.rate):.4g} fps"
        if not (self.hdr_files and format.lights()[0].colour.transfer in HDR_CURVES):
            name = f"vmaf_v1.0.16_{'hfr_' * is_fast}{display}"
            return self.load(name), f"model auto: v1 for {pair}"

        def fit(path: Path) -> tuple[bool, bool, list[int]]:
            found = HDR_MODEL.fullmatch(path.name)
            assert found
            version = [*map(int, re.findall(r"\d+", found[1]))]
            return bool(found[2]) == is_fast, found[3] == display, version

        best = max(self.hdr_files, key=fit)
        note = f"model auto: {best.stem} for HDR, {pair}"
        if not all(fit(best)[:2]):
            note += f"; the one for {'hfr_' * is_fast}{display} would suit better, but is not here"
        return self.load(best.name), note


def with_encode_told(model: Model, encoded: Geometry) -> tuple[Model, str]:
    """Tell a v1 model's CAMBI how the video was encoded, and return a note of what it was told.

    An option that the caller gave is left as it is.
    """
    grow = max(1.0, _LEAST_CAMBI_SIZE[0] / encoded.width, _LEAST_CAMBI_SIZE[1] / encoded.height)
    sides = (
        min(_LARGEST_CAMBI_SIDE, int(n * grow + 0.999)) for n in (encoded.width, encoded.height)
    )
    told = dict(
        zip(
            ("enc_width", "enc_height", "enc_bitdepth"),
            map(str, (*sides, encoded.depth)),
            strict=True,
        )
    )
    overloads = model.request.overloads
    given = {
        key: text
        for each in overloads
        if each.name == "cambi"
        for key, text in each.options.items()
    }
    added = Feature("cambi", {key: text for key, text in told.items() if key not in given})
    request = attrs.evolve(model.request, overloads=(added, *overloads))
    note = "with CAMBI set for a {enc_width}x{enc_height} {enc_bitdepth}-bit encode"
    return attrs.evolve(model, request=request), note.format_map(told | given)
