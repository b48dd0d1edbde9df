import numpy as np
import pytest
from sklearn.metrics.pairwise import pairwise_kernels

from flowjury.scoring.kernels import KERNELS, KernelProjection, LinearProjection


def projection(kernel, **changes):
    random = np.random.default_rng(0)
    if kernel == "linear":
        return LinearProjection(random.normal(size=7), random.normal(size=(7, 3)))
    fields = {
        "landmarks": random.normal(size=(300, 7)),
        "coefficients": random.normal(size=(300, 3)),
        "offsets": random.normal(size=3),
        "kernel": kernel,
        "gamma": 0.3,
        "coef0": 0.5,
    }
    return KernelProjection(**fields | changes)


@pytest.mark.parametrize("kernel", KERNELS)
def test_kernel_values_are_scikit_learns(kernel):
    part = projection(kernel, coefficients=np.eye(300), offsets=np.zeros(300))
    rows = np.random.default_rng(1).normal(size=(150, 7)) * np.geomspace(0.01, 30, 150)[:, None]
    expected = pairwise_kernels(
        rows, part.landmarks, kernel, filter_params=True, gamma=0.3, coef0=0.5, degree=3
    )
    np.testing.assert_allclose(part.apply(rows), expected, rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize("kernel", ["linear", *KERNELS])
def test_a_rows_projection_does_not_depend_on_its_batch(kernel):
    part, rows = projection(kernel), np.random.default_rng(2).normal(size=(259, 7))
    assert np.array_equal(part.apply(rows), np.vstack([part.apply(row[None]) for row in rows]))
    assert part.apply(rows[:0]).shape == (0, 3)


@pytest.mark.parametrize("kernel", KERNELS)
def test_wild_rows_project_to_finite_points(kernel):
    assert np.isfinite(projection(kernel).apply(np.full((1, 7), 1e150))).all()


@pytest.mark.parametrize(
    "change",
    [{"gamma": 0}, {"gamma": "1"}, {"degree": 11}, {"offsets": np.zeros(2)}, {"coef0": np.nan}],
)
def test_a_damaged_part_is_refused(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        projection("poly", **change)
