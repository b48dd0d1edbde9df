import numpy as np
import pytest

from flowjury.learning.lesson import Lesson


def test_thinning_keeps_rare_types_and_heavy_rows_and_the_total_weight():
    values = np.concatenate([np.arange(20_000.0), np.full(5_000, 7.0), -np.arange(1.0, 31)])
    classes = (values < 0).astype(np.intp)
    sample = Lesson(values[:, None], classes, 2, ("x",), classes).sample(1000)
    assert len(sample.rows) == 1000
    assert sample.weights[sample.classes == 1].tolist() == [1] * 30
    assert sample.weights[sample.rows[:, 0] == 7].tolist() == [5001]
    assert sample.weights.sum() == pytest.approx(len(values), rel=0.1)
