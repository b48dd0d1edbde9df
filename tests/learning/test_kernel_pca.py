import logging

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import KernelPCA
from sklearn.utils.estimator_checks import check_estimator

from flowjury.learning.eigen import leading_eigenvectors, times_symmetric
from flowjury.learning.kernel_pca import WeightedKernelPCA

KERNELS = ["linear", "rbf", "poly", "sigmoid"]


def repeating_rows(distinct, size, seed=0):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(distinct, 6)) * [1.5, 1.2, 1, 0.8, 0.6, 0.4]
    return np.vstack([rows, rows[random.zipf(1.5, size - distinct) % distinct]])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_it_is_a_scikit_learn_estimator(kernel):
    check_estimator(WeightedKernelPCA(kernel=kernel), on_skip=None)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("distinct", [60, 600])
def test_projections_are_scikit_learns(kernel, distinct):
    train, test = repeating_rows(distinct, 800), repeating_rows(50, 60, seed=1)
    theirs = KernelPCA(5, kernel=kernel, eigen_solver="dense").fit(train)
    ours = WeightedKernelPCA(5, kernel=kernel).fit(train)
    expected, found = theirs.transform(test), ours.transform(test)
    np.testing.assert_allclose(found * np.sign((found * expected).sum(0)), expected, atol=1e-8)
    np.testing.assert_allclose(ours.eigenvalues_, theirs.eigenvalues_)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("exact_rows", [100, 1000])
def test_the_order_of_the_rows_changes_no_bit(kernel, exact_rows):
    rows = repeating_rows(400, 900)
    model = WeightedKernelPCA(3, kernel=kernel, exact_rows=exact_rows, landmarks=100)
    assert np.array_equal(model.fit(rows).transform(rows), model.fit(rows[::-1]).transform(rows))


@pytest.mark.parametrize("kernel", KERNELS)
def test_components_beyond_the_rank_are_zero(kernel):
    probe = np.random.default_rng(0).normal(size=(4, 3))
    same = WeightedKernelPCA(5, kernel=kernel).fit(np.full((9, 3), 0.1))
    two = WeightedKernelPCA(5, kernel=kernel).fit(np.repeat([[0.1, 0, 1], [-1, 0.7, 0]], 3, axis=0))
    assert not same.transform(probe).any()
    assert two.transform(probe).any(axis=0).tolist() == [True, False, False, False, False]


def test_landmarks_come_near_the_exact_projection_and_are_announced(caplog):
    rows = repeating_rows(1500, 6000)
    exact = WeightedKernelPCA(2, kernel="rbf").fit(rows)
    with caplog.at_level(logging.INFO):
        rough = WeightedKernelPCA(2, kernel="rbf", exact_rows=1000, landmarks=500).fit(rows)
    assert (exact.exact_, rough.exact_) == (True, False)
    assert "500 seeded landmarks stand for these 1,500" in caplog.text
    for a, b in zip(exact.transform(rows).T, rough.transform(rows).T, strict=True):
        assert abs(np.corrcoef(a, b)[0, 1]) > 0.99


@pytest.mark.parametrize(("size", "height"), [(3, 8), (1103, 512), (700, 150)])
def test_half_a_symmetric_matrix_multiplies_as_the_whole(size, height):
    matrix, vectors = np.split(np.random.default_rng(0).normal(size=(size + 3, size)), [size])
    matrix = matrix + matrix.T
    strips = [matrix[at : at + height, : at + height].copy() for at in range(0, size, height)]
    np.testing.assert_allclose(times_symmetric(vectors, strips), vectors @ matrix, atol=1e-10)


def test_centres_keep_no_training_row():
    rows = repeating_rows(500, 2000)
    rows[0] = 50  # k-means would give it a cluster of its own
    model = WeightedKernelPCA(2, kernel="rbf", landmarks=100, centres=True).fit(rows)
    assert cdist(model.part_.landmarks, rows).min() > 0.01


@pytest.mark.parametrize(
    "spectrum",
    [
        np.r_[5.0, 5, 5, 4, np.zeros(396)],
        np.r_[-100.0, 0.9 ** np.arange(399)],
        np.linspace(1, 1.001, 400),
    ],
    ids=["repeated and of low rank", "indefinite", "nearly flat"],
)
def test_the_eigensolver_on_hard_spectra(spectrum):
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(400, 400)))[0]
    matrix = axes * spectrum @ axes.T
    values, vectors = leading_eigenvectors(lambda block: block @ matrix, 400, 6)
    np.testing.assert_allclose(values, np.sort(spectrum)[::-1][:6], atol=1e-9)
    np.testing.assert_allclose(vectors @ matrix, vectors * values[:, None], atol=1e-9)
    np.testing.assert_allclose(vectors @ vectors.T, np.eye(6), atol=1e-9)
