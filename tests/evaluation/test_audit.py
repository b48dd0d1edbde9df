import numpy as np
import polars as pl
import pytest

from flowjury.evaluation.audit import audit, in_training


def test_rows_in_training_are_found_by_the_columns_in_common():
    test = pl.DataFrame({"a": [1.0, None, -0.0, 1.0], "*": ["x", "y", "z", "y"], "own": range(4)})
    training = pl.DataFrame({"*": ["y", "x", "z"], "a": [None, 1.0, 0.0]})
    assert in_training(test, training).tolist() == [True, True, True, False]


def test_conflicts_set_the_ceiling_and_overlap_splits_the_accuracy():
    features = pl.DataFrame({"a": [1, 1, 1, 2, 2, 3]})
    truth, predicted = np.array([0, 0, 1, 2, 2, 0]), np.array([0, 0, 0, 2, 2, 1])
    found = audit(features, truth, predicted, features["a"].to_numpy() < 3, None)
    assert (found.distinct_rows, found.conflicting_rows, found.ceiling) == (3, 3, 5 / 6)
    assert found.overlap.rows == 5
    assert (found.overlap.accuracy.value, found.overlap.accuracy_elsewhere.value) == (0.8, 0)
    assert found.best_columns == {}  # too few rows to tell


def test_only_columns_that_would_work_on_new_rows_give_the_label_away():
    random = np.random.default_rng(0)
    truth = (random.random(4000) < 0.05).astype(np.intp)
    features = pl.DataFrame(
        {
            "never repeats": random.random(4000),
            "constant": np.zeros(4000),
            "helpful": random.normal(2 * truth),
            "band": np.where(truth, 5, random.choice([0, 10], 4000)) + random.random(4000),
            "word": np.where(truth, "m", random.choice(["a", "z"], 4000)),
            "gap": [None if attack else 1.0 for attack in truth],
        }
    )
    assert set(audit(features, truth, truth, None, None).giveaways) == {"band", "word", "gap"}
    useless = audit(features[:, :2], truth, truth, None, None).best_columns
    assert list(useless.values()) == pytest.approx([0.5, 0.5], abs=0.05)
