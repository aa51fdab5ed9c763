"""Clips of one source are not independent, however its name is typed."""

import csv

import numpy as np
import pytest

NAMES = ["Beauty", "Bosphorus", "Honey Bee", "Jockey", "Shake", "Yacht", "Park", "Crowd"]


def write(path, columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


@pytest.fixture(scope="module")
def rated():
    """Each column errs by source, and hardly by clip. `b` is better only through one source."""
    chance, source = np.random.default_rng(1), np.repeat(np.arange(8), 30)
    mos = chance.uniform(1, 5, len(source))
    bias = np.array([0.3, -0.3, 0.2, -0.2, 0.1, -0.1, 0, 0])
    errors = {"a": bias + (np.arange(8) == 7) * 1.2, "b": bias * 1.4}
    columns = {
        name: mos + e[source] + chance.normal(0, 0.02, len(mos)) for name, e in errors.items()
    }
    return {"key": range(len(mos)), "source": [NAMES[n] for n in source], "mos": mos, **columns}


def test_a_lead_is_tested_over_sources(server, studio, rated):
    call = {"features": write(studio.folder / "by_source.csv", rated), "split": "all"}
    call["columns"] = ["a", "b"]
    assert not server.call("compare_models", **call)["lead"]["significant"]
    assert server.call("compare_models", **call, source_column="key")["lead"]["significant"]


def test_a_name_is_one_source_however_it_is_typed(server, studio, rated):
    ways = (str, str.lower, str.upper, lambda name: name.replace(" ", "  "))
    typed = rated | {"source": [ways[n % 4](name) for n, name in enumerate(rated["source"])]}
    fits = [
        server.call(
            "fit_model",
            features=write(studio.folder / f"{name}.csv", columns),
            output=studio.folder / f"{name}.onnx",
            columns=["a"],
        )
        for name, columns in {"tidy_names": rated, "typed_names": typed}.items()
    ]
    assert fits[1]["sources"] == 8 and fits[1]["cross_validated"] == fits[0]["cross_validated"]


def test_a_fit_refuses_a_column_that_it_would_later_take_for_another(server, studio, rated):
    table = write(studio.folder / "twins.csv", rated | {"vmaf": rated["a"], "VMAF": rated["b"]})
    call = {"features": table, "output": studio.folder / "twins.onnx"}
    error = server.fail("fit_model", **call, columns=["VMAF"])
    assert error["code"] == "invalid_table" and "VMAF and vmaf" in error["error"]
    assert server.call("fit_model", **call, columns=["vmaf"])["columns"] == ["vmaf"]
