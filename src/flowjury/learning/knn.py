"""Nearest neighbours that do not depend on the order of the training rows."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from flowjury.learning.weighted_rows import checked_weights, cluster_rows, merge_rows
from flowjury.scoring.neighbours import Neighbours
from flowjury.scoring.part import Matrix


class TieAwareKNN(ClassifierMixin, BaseEstimator):
    """K nearest neighbours, where all rows at the K-th distance share the remaining votes.

    Traffic is full of identical rows, often under both labels. An ordinary KNN returns whichever
    of them its index meets first, so shuffling the training rows changes its answers. This one
    gives the mean over all such orders, and without ties it is the ordinary KNN. It searches a
    k-d tree of the distinct rows, and is at its best on few columns.

    Parameters
    ----------
    n_neighbors : int
    metric : str
        euclidean, manhattan, minkowski (p = 3), chebyshev, cosine, hamming, jaccard or correlation.
    centres : int or None
        Keep at most this many cluster centres, each with its members' votes, and no training row.
    random_state : int, RandomState or None
        Seeds the clustering.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    part_ : Neighbours
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        metric: str = "euclidean",
        centres: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.centres = centres
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on X, (n_samples, n_features). A weight counts as that many copies of its row."""
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        given = checked_weights(sample_weight, len(rows))
        self.classes_, classes = np.unique(labels, return_inverse=True)
        rows, votes = merge_rows(rows, classes, given)
        if self.centres is not None:
            check_scalar(self.centres, "centres", Integral, min_val=1)
            random = check_random_state(self.random_state)
            rows, votes = cluster_rows(rows, votes, self.centres, random)
        self.part_ = Neighbours(rows, votes, int(self.n_neighbors), self.metric)
        return self

    def predict_proba(self, X: ArrayLike) -> Matrix:
        """Each class's share of the K votes, (n_samples, n_classes)."""
        check_is_fitted(self)
        return self.part_.apply(validate_data(self, X, dtype=np.float64, reset=False))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class with most votes; of equals, the first in `classes_`, as in scikit-learn."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]
