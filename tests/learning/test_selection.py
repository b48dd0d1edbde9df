import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from flowjury.learning import EnsembleSelector, TreeSelector


@pytest.mark.parametrize("selector", [TreeSelector, EnsembleSelector])
def test_is_a_scikit_learn_estimator(selector):
    results = check_estimator(selector(2), on_skip=None)
    assert {result["status"] for result in results} <= {"passed", "skipped"}


@pytest.mark.parametrize("selector", [TreeSelector, EnsembleSelector])
def test_finds_the_features_that_make_the_class(selector):
    rows = np.random.default_rng(0).normal(size=(600, 12))
    classes = (rows[:, 3] > 0) + 2 * (rows[:, 8] > 0.5)
    assert selector(2).fit(rows, classes).get_support(indices=True).tolist() == [3, 8]
