import csv

import numpy as np
import pytest

from support.models import FEATURES, WEIGHTS


@pytest.fixture
def folder(studio, tmp_path):
    (path := studio.folder / tmp_path.name).mkdir()
    return path


@pytest.fixture(scope="session")
def rated():
    """Scores with many ties, and features that float32 holds exactly."""
    random = np.random.default_rng(4)
    features = np.round((random.random((300, 1)) + random.random((300, 6)) / 3) * 48) / 64
    truth = features @ WEIGHTS[:, 0]
    mos = np.round(1 + 4 / (1 + np.exp((50 - truth) / 9)) + random.normal(0, 0.3, 300), 1)
    columns = {"key": [f"clip_{n:03}" for n in range(300)], "mos": mos}
    columns["vmaf"] = np.round(truth + random.normal(0, 12, 300), 2)
    return columns | dict(zip(FEATURES, features.T, strict=True))


@pytest.fixture(scope="session")
def write_table():
    def write(path, columns):
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
        return path

    return write


@pytest.fixture(scope="session")
def table(studio, rated, write_table):
    return write_table(studio.folder / "rated.csv", rated)
