import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles
from sklearn.decomposition import KernelPCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from flowjury.core.errors import FlowjuryError
from flowjury.learning import kpca_knn
from flowjury.learning.knn import TieAwareKNN
from flowjury.learning.kpca_knn import Options, fit_chain, fit_weighted_scaling, left_out_accuracy
from flowjury.learning.weighted_rows import merge_rows, sample_rows

ROWS, CLASSES = make_circles(400, noise=0.1, factor=0.4, random_state=0)
SCALERS = {"standard": StandardScaler, "minmax": MinMaxScaler, "robust": RobustScaler}


def shares(fitted, rows):
    for part in fitted.parts:
        rows = part.apply(rows)
    return rows


@pytest.mark.parametrize("scaler", SCALERS)
@pytest.mark.parametrize(("kernel", "gamma"), [("rbf", 1 / 2), ("poly", 1), ("sigmoid", 1 / 2)])
def test_the_chain_is_scikit_learns_pipeline(scaler, kernel, gamma):
    options = Options(scaler, kernel, 3, 5, "cosine")
    ours = fit_chain(ROWS[:300], CLASSES[:300], kernel_family="kpca", options=options)
    steps = KernelPCA(3, kernel=kernel, gamma=gamma), KNeighborsClassifier(5, metric="cosine")
    theirs = make_pipeline(SCALERS[scaler](), *steps).fit(ROWS[:300], CLASSES[:300])
    np.testing.assert_allclose(shares(ours, ROWS[300:]), theirs.predict_proba(ROWS[300:]))


@pytest.mark.parametrize("scaler", SCALERS)
def test_scaling_counts_every_copy_of_a_row(scaler):
    counts = np.arange(len(ROWS)) % 5 + 1
    expected = SCALERS[scaler]().fit(ROWS.repeat(counts, axis=0)).transform(ROWS)
    np.testing.assert_allclose(fit_weighted_scaling(ROWS, counts, scaler).apply(ROWS), expected)


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_one_search_gives_what_leaving_each_row_out_gives(distance):
    rows, classes = (ROWS[:50] * 2).round(), CLASSES[:50]
    found = left_out_accuracy(*merge_rows(rows, classes), distance, [1, 4])
    for k, accuracy in zip([1, 4], found, strict=True):
        right = [
            TieAwareKNN(k, metric=distance)
            .fit(np.delete(rows, row, axis=0), np.delete(classes, row))
            .predict(rows[[row]])[0]
            == classes[row]
            for row in range(len(rows))
        ]
        assert accuracy == pytest.approx(np.mean(right))


def test_tuning_improves_on_a_default_that_does_not_suit_and_keeps_what_was_given(monkeypatch):
    unsuited = kpca_knn.Setting("standard", "linear", 1, 1, "cosine")
    monkeypatch.setitem(kpca_knn.DEFAULTS, "pca", unsuited)
    monkeypatch.setattr(kpca_knn, "TUNING_ROWS", 200)
    accuracy = {}
    for tune in (False, True):
        fitted = fit_chain(
            ROWS[:300], CLASSES[:300], kernel_family="pca", options=Options(neighbours=3), tune=tune
        )
        accuracy[tune] = (shares(fitted, ROWS[300:]).argmax(axis=1) == CLASSES[300:]).mean()
    assert accuracy[False] < 0.7 < 0.95 < accuracy[True]
    assert (fitted.settings["neighbours"], fitted.settings["kernel"]) == (3, "linear")


def test_shuffled_rows_give_the_same_tuned_model():
    rows, order = (ROWS * 4).round(), np.random.default_rng(0).permutation(len(ROWS))
    first = fit_chain(rows, CLASSES, kernel_family="kpca", tune=True)
    second = fit_chain(rows[order], CLASSES[order], kernel_family="kpca", tune=True)
    assert np.array_equal(shares(first, ROWS * 4), shares(second, ROWS * 4))


def test_with_centres_no_training_row_is_kept():
    fitted = fit_chain(ROWS, CLASSES, kernel_family="kpca", centres=40, n_classes=3)
    scaling, projection, neighbours = fitted.parts
    assert cdist(projection.landmarks, scaling.apply(ROWS)).min() > 1e-4
    assert cdist(neighbours.points, projection.apply(scaling.apply(ROWS))).min() > 1e-6
    assert shares(fitted, ROWS).shape == (400, 3)


@pytest.mark.parametrize("family", ["pca", "kpca"])
@pytest.mark.parametrize("tune", [False, True])
def test_identical_rows_give_their_class_shares(family, tune):
    fitted = fit_chain(np.ones((20, 2)), np.arange(20) // 15, kernel_family=family, tune=tune)
    np.testing.assert_allclose(shares(fitted, ROWS[:2]), [[0.75, 0.25]] * 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (Options(kernel="rbf"), "pca-knn has no kernel 'rbf'"),
        (Options(distance="taxi"), "use euclidean"),
        (Options(components=0), "from 1 to 256"),
        (Options(components="3"), "from 1 to 256"),
        (Options(neighbours=401), "at least 401 training rows"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(FlowjuryError, match=message):
        fit_chain(ROWS, CLASSES, kernel_family="pca", options=options)


def test_sampled_weights_are_unbiased_and_keep_heavy_rows():
    weights, random, total = np.r_[500.0, np.arange(1, 40)], np.random.RandomState(0), np.zeros(40)
    for _ in range(4000):
        chosen, new = sample_rows(weights, 20, random)
        assert (chosen[0], new[0]) == (0, 500)
        total[chosen] += new
    np.testing.assert_allclose(total / 4000, weights, atol=1)
