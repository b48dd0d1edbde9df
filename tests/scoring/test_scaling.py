import numpy as np
import pytest
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from flowjury.scoring.scaling import fit_scaling


@pytest.mark.parametrize(
    ("name", "theirs"),
    [("standard", StandardScaler), ("minmax", MinMaxScaler), ("robust", RobustScaler)],
)
def test_matches_scikit_learn_with_constant_and_mostly_zero_columns(name, theirs):
    rows = np.random.default_rng(0).lognormal(size=(300, 4))
    rows[:, 1], rows[10:, 2] = 0.1, 0
    expected = theirs().fit(rows).transform(rows + 1)
    np.testing.assert_allclose(fit_scaling(rows, name).apply(rows + 1), expected, atol=1e-9)
