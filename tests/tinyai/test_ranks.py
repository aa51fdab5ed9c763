"""Our rank statistics and our ridge regression are SciPy's and scikit-learn's."""

import numpy as np
import pytest
from scipy import stats
from sklearn import linear_model, pipeline, preprocessing

from vmaf_host_tinyai.evaluation.ranks import kendall, ranks
from vmaf_host_tinyai.fitting.kinds import fit


@pytest.mark.parametrize("count", [3, 4, 7, 64, 65, 1000, 100_003])
def test_ranks_and_kendalls_tau(count, request):
    chance = np.random.default_rng([request.config.option.seed, count])
    for decimals in (0, 1, 9):  # many ties, some, and none
        first = chance.normal(0, 3, count)
        second = (first * chance.choice([-1, 1]) + chance.normal(0, 3, count)).round(decimals)
        first = first.round(decimals)
        np.testing.assert_array_equal(ranks(first), stats.rankdata(first))
        expected = stats.kendalltau(first, second).statistic
        np.testing.assert_allclose(kendall(first, second), expected, atol=1e-12)


def test_ridge_with_a_constant_column(request):
    chance = np.random.default_rng(request.config.option.seed)
    features = chance.normal(5, [1, 100, 0, 0.01], (40, 4))
    target = features @ [1, 0.02, 3, 90] + chance.normal(0, 1, 40)
    theirs = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge())
    expected = theirs.fit(features, target).predict(features + 1)
    np.testing.assert_allclose(fit("ridge", features, target, 0).predict(features + 1), expected)
