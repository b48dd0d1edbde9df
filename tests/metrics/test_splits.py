import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from flowjury.metrics.splits import assign_folds


def test_captures_are_held_out_whole_and_those_with_attacks_are_spread():
    groups = np.arange(8).repeat(50)
    classes = ((groups >= 5) & (np.arange(400) % 5 == 0)).astype(int)
    fold, split = assign_folds(classes, 3, groups=groups)
    assert split == "by capture"
    assert all(np.ptp(fold[groups == group]) == 0 for group in range(8))
    assert set(fold[classes == 1]) == {0, 1, 2}


def test_one_capture_a_class_is_cut_by_time_with_the_latest_rows_first():
    classes = np.array([0, 0, 0, 0, 1, 1])
    fold, split = assign_folds(classes, 2, groups=classes, times=np.array([4, 1, 3, 2, 8, 9]))
    assert (fold.tolist(), split) == ([0, 1, 0, 1, 1, 0], "by time")


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1), st.integers(2, 5))
def test_no_fold_takes_a_class_away_from_training(rows, n_folds):
    classes, groups = np.array(rows).T
    fold, _ = assign_folds(classes, n_folds, groups=groups)
    for number in range(n_folds):
        assert set(classes[fold != number]) == set(classes)
