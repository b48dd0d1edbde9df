from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from flowjury.learning.tree_parts import boosted_part, forest_part


def noisy(n_classes, size=1500):
    random = np.random.default_rng(0)
    rows = random.normal(size=(size, 6)) * [1, 1, 1e-6, 1e9, 1, 1]
    rows[:, 4] = random.integers(0, 3, size)
    mixed = rows[:, 0] + rows[:, 4] + random.normal(size=size)
    return rows, np.digitize(mixed, np.quantile(mixed, np.linspace(0, 1, n_classes + 1)[1:-1]))


def at_the_thresholds(trees, rows):
    """Rows with a value on a threshold, or one float32 to either side of it, and the rows too."""
    count = min(len(trees.feature), len(rows))
    probes = [rows]
    for side in (-np.inf, trees.threshold, np.inf):
        values = np.nextafter(trees.threshold, side, dtype=np.float32)
        probes.append(rows[:count].copy())
        probes[-1][np.arange(count), trees.feature[:count]] = values[:count]
    return np.vstack(probes)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(
    "forest",
    [
        RandomForestClassifier(5, random_state=0),
        ExtraTreesClassifier(5, random_state=0),
        *(DecisionTreeClassifier(max_leaf_nodes=n, random_state=0) for n in (2, 31, 32, 33)),
    ],
)
def test_forests_match_scikit_learn(forest, n_classes):
    rows, classes = noisy(n_classes)
    trees = forest_part(forest.fit(rows, classes))
    probes = at_the_thresholds(trees, rows)
    np.testing.assert_allclose(trees.apply(probes), forest.predict_proba(probes), atol=1e-12)


@pytest.mark.parametrize("leaves", [3, 31, 32, 100])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_boosted_trees_match_lightgbm(n_classes, leaves):
    rows, classes = noisy(n_classes)
    task = {"objective": "multiclass", "num_class": 4} if n_classes > 2 else {"objective": "binary"}
    settings = task | {"num_leaves": leaves, "min_data_in_leaf": 2, "verbosity": -1, "n_jobs": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows.astype(np.float32), classes), 8)
    trees = boosted_part(booster, np.arange(n_classes), n_classes)
    probes = at_the_thresholds(trees, rows)
    expected = booster.predict(probes.astype(np.float32), num_threads=1).reshape(len(probes), -1)
    np.testing.assert_allclose(trees.apply(probes)[:, -expected.shape[1] :], expected, atol=1e-12)


def test_a_lone_leaf_and_classes_that_the_forest_never_met():
    forest = RandomForestClassifier(2).fit(np.zeros((4, 2)), [2] * 4)
    assert forest_part(forest, 4).apply(np.ones((1, 2))).tolist() == [[0, 0, 1, 0]]


@pytest.mark.parametrize(
    ("field", "place", "value"),
    [
        ("children", (3, 0), 0),  # a loop
        ("children", (0, 1), 10**6),
        ("children", (0, 1), -(10**6)),
        ("children", 0, 1),  # two ways into one split
        ("feature", 0, 6),
        ("roots", 1, 0),
        ("target", 0, 1),
        ("threshold", 0, np.nan),
    ],
)
def test_arrays_that_a_kernel_could_overrun_are_refused(field, place, value):
    trees = forest_part(RandomForestClassifier(2, random_state=0).fit(*noisy(2, 100)))
    array = getattr(trees, field).copy()
    array[place] = value
    with pytest.raises(ValueError, match=r"range|order|trees|finite"):
        replace(trees, **{field: array})
