"""Choosing features: by one decision tree, or by the agreement of several rankings."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import mutual_info_score
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from flowjury.scoring.part import Matrix
from flowjury.scoring.vote import Codes

Scores = NDArray[np.float64]

_TREES = 20  # in a forest that only ranks
_BINS = 32  # of equal size, for mutual information


class TreeSelector(SelectorMixin, BaseEstimator):
    """Keeps the features by which one decision tree most reduces Gini impurity.

    It is quick, and it passes over a feature that repeats another. Which of two such features it
    takes is chance, so its choice changes from sample to sample.

    Parameters
    ----------
    n_features : int
        How many to keep; all, if there are fewer.
    random_state : int, RandomState or None

    Attributes
    ----------
    scores_ : ndarray of shape (n_features_in_,)
        Higher is better.
    ranking_ : ndarray of shape (n_features_in_,)
        The features' positions, best first.
    """

    def __init__(self, n_features: int = 10, *, random_state: Any = 0) -> None:
        self.n_features = n_features
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Rank the columns of X, (n_samples, n_features)."""
        check_scalar(self.n_features, "n_features", Integral, min_val=1)
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.scores_ = self._scores(rows, np.unique(labels, return_inverse=True)[1])
        self.ranking_ = np.argsort(-self.scores_, kind="stable")
        return self

    def _scores(self, rows: Matrix, classes: Codes) -> Scores:
        tree = DecisionTreeClassifier(random_state=self.random_state)
        return tree.fit(rows, classes).feature_importances_

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return np.argsort(self.ranking_) < self.n_features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class EnsembleSelector(TreeSelector):
    """Keeps the features with the best mean rank among four judges.

    The judges are a decision tree, a random forest and extra trees, all with the classes weighing
    the same, and mutual information. It is steadier than `TreeSelector` and minds rare classes,
    but may keep features that repeat each other. Parameters and attributes are the same.
    """

    def _scores(self, rows: Matrix, classes: Codes) -> Scores:
        shared = {"class_weight": "balanced", "random_state": self.random_state}
        ranks = rankdata(rows, "min", axis=0) - 1  # extra trees cut evenly, so even the values out
        judges = (
            DecisionTreeClassifier(**shared),
            RandomForestClassifier(_TREES, **shared),
            ExtraTreesClassifier(_TREES, **shared),
        )
        scores = [judge.fit(ranks, classes).feature_importances_ for judge in judges]
        bins = (ranks * _BINS // len(rows)).astype(np.intp)
        scores.append([mutual_info_score(classes, column) for column in bins.T])
        return rankdata(scores, axis=1).mean(axis=0) / rows.shape[1]
