"""One of libvmaf's extractors, as libvmaf would run it."""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from vmaf_host_scoring.metrics import libvmaf
from vmaf_host_scoring.metrics.grammar import Feature


@attrs.frozen
class Extraction:
    """A feature with the value of every option, or with no values if our libvmaf lacks it."""

    feature: Feature
    values: Mapping[str, Any]
    """This has the value of each of the feature's options."""
    changed: frozenset[str]
    """These options are not at their defaults."""
    suffix: str
    """The changed options add this suffix to the names of the feature's columns."""

    @classmethod
    def of(cls, feature: Feature) -> "Extraction":
        known = libvmaf.extractors().get(feature.name)
        options = known.options if known else {}
        given = {key: text for key, text in sorted(feature.options.items()) if key in options}
        values = {key: options[key].value(given.get(key)) for key in options}
        changed = frozenset(key for key in given if values[key] != options[key].value(None))
        suffix = "".join(options[key].suffix(text) for key, text in given.items())
        return cls(feature, values, changed, suffix)

    @property
    def name(self) -> str:
        return self.feature.name


def extractions_of(features: Iterable[Feature]) -> list[Extraction]:
    """Return the extractions that libvmaf runs: the first of any whose columns share names."""
    distinct: dict[tuple[str, str], Extraction] = {}
    for each in map(Extraction.of, features):
        distinct.setdefault((each.name, each.suffix), each)
    return list(distinct.values())
