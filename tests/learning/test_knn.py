import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from flowjury.learning.kernel_pca import WeightedKernelPCA
from flowjury.learning.knn import TieAwareKNN
from flowjury.scoring.search import DISTANCES

ROWS, LABELS = make_classification(600, 6, n_informative=4, n_classes=3, random_state=0)


def test_it_is_a_scikit_learn_estimator():
    check_estimator(TieAwareKNN(), on_skip=None)


@pytest.mark.parametrize("metric", sorted(set(DISTANCES) - {"hamming", "jaccard"}))
def test_without_ties_it_is_scikit_learns_classifier(metric):
    theirs = KNeighborsClassifier(5, metric=metric, p=3).fit(ROWS[:400], LABELS[:400])
    ours = TieAwareKNN(5, metric=metric).fit(ROWS[:400], LABELS[:400])
    np.testing.assert_allclose(ours.predict_proba(ROWS[400:]), theirs.predict_proba(ROWS[400:]))
    assert np.array_equal(ours.predict(ROWS[400:]), theirs.predict(ROWS[400:]))


@pytest.mark.parametrize("metric", DISTANCES)
def test_shuffling_the_training_rows_changes_nothing(metric):
    rows, order = (ROWS / 2).round(), np.random.default_rng(0).permutation(len(ROWS))
    first = TieAwareKNN(3, metric=metric).fit(rows, LABELS).predict_proba(rows)
    second = TieAwareKNN(3, metric=metric).fit(rows[order], LABELS[order]).predict_proba(rows)
    assert np.array_equal(first, second)


def test_identical_rows_with_opposite_labels_vote_in_proportion():
    model = TieAwareKNN(1).fit([[0]] * 4 + [[9]], ["a", "b", "b", "b", "a"])
    assert model.predict_proba([[1]]).tolist() == [[0.25, 0.75]]


def test_fewer_rows_than_neighbours_are_refused_with_the_minimum():
    with pytest.raises(ValueError, match="at least 5 rows"):
        TieAwareKNN(5).fit(ROWS[:4], LABELS[:4])


def test_centres_hold_every_vote_and_no_row():
    model = TieAwareKNN(centres=80).fit(ROWS[:500], LABELS[:500])
    assert len(model.part_.points) <= 80
    assert model.part_.votes.sum(axis=0).tolist() == np.bincount(LABELS[:500]).tolist()
    assert cdist(model.part_.points, ROWS).min() > 0.01
    assert model.score(ROWS[500:], LABELS[500:]) > 0.6


def test_the_papers_pipeline_can_be_searched():
    steps = [("scale", StandardScaler()), ("project", WeightedKernelPCA()), ("vote", TieAwareKNN())]
    grid = {
        "scale": [StandardScaler(), MinMaxScaler(), RobustScaler()],
        "project__kernel": ["linear", "sigmoid"],
        "project__n_components": [1, 4],
    }
    search = GridSearchCV(Pipeline(steps), grid, cv=2, error_score="raise").fit(ROWS, LABELS)
    assert search.best_params_["project__n_components"] == 4
    assert search.best_score_ > 0.7
