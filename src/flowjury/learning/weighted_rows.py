"""Training rows as distinct rows with weights, and smaller sets that can stand for them."""

import warnings

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from flowjury.scoring.checks import require
from flowjury.scoring.distinct import distinct_rows
from flowjury.scoring.part import Matrix
from flowjury.scoring.search import NeighbourIndex

_LEAST_MEMBERS = 3  # a centre is the mean of this many distinct rows or more, and so copies none
_ROWS_PER_CENTRE = 20  # k-means sees at most this many rows for each centre


def checked_weights(given: ArrayLike | None, n_rows: int) -> Matrix | None:
    """An estimator's `sample_weight`."""
    if given is None:
        return None
    weights = np.asarray(given, np.float64)
    require(weights.shape == (n_rows,), f"sample_weight must have shape ({n_rows},)")
    require(
        ((weights >= 0) & (weights < np.inf)).all(), "a sample_weight is negative or not finite"
    )
    require(weights.any(), "every sample_weight is zero")
    return weights


def merge_rows(
    rows: Matrix, classes: NDArray[np.intp] | None = None, weights: Matrix | None = None
) -> tuple[Matrix, Matrix]:
    """The distinct rows of positive weight, (m, d), and their weight in each class, (m, classes).

    They come in an order of their own, so that no later sum or sample depends on the input's.
    """
    rows, inverse, _ = distinct_rows(rows)
    width = 1 if classes is None else int(classes.max()) + 1
    cells = inverse if classes is None else inverse * width + classes
    votes = np.bincount(cells, weights, len(rows) * width).reshape(-1, width).astype(np.float64)
    rows = rows + 0.0  # turns -0.0 into 0.0
    order = rows.view(f"V{rows.strides[0]}").ravel().argsort()
    order = order[votes[order].sum(axis=1) > 0]
    return rows[order], votes[order]


def sample_rows(
    weights: Matrix, size: int, random: np.random.RandomState
) -> tuple[NDArray[np.intp], Matrix]:
    """Choose `size` rows, with new weights that estimate any weighted sum without bias."""
    if len(weights) <= size:
        return np.arange(len(weights)), weights
    return by_priority(weights, random.random_sample(len(weights)), size)


def by_priority(weights: Matrix, draws: Matrix, size: int) -> tuple[NDArray[np.intp], Matrix]:
    """Priority sampling (Duffield, Lund and Thorup, 2007): heavy rows are sure to be kept."""
    priority = weights / (1 - draws)
    order = np.argsort(-priority)
    chosen = np.sort(order[:size])
    return chosen, np.maximum(weights[chosen], priority[order[size]])


def cluster_rows(
    rows: Matrix, votes: Matrix, size: int, random: np.random.RandomState
) -> tuple[Matrix, Matrix]:
    """At most `size` cluster centres of distinct rows, each with the votes of its members."""
    size = max(1, min(size, len(rows) // _LEAST_MEMBERS))
    chosen, _ = sample_rows(np.sqrt(votes.sum(axis=1)), size * _ROWS_PER_CENTRE, random)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        search = KMeans(size, init="random", n_init=1, max_iter=15, random_state=random)
        centres = search.fit(rows[chosen]).cluster_centers_
    members = _nearest(centres, rows)
    large = np.bincount(members, minlength=size) >= min(_LEAST_MEMBERS, len(rows))
    _, members = np.unique(_nearest(centres[large], rows), return_inverse=True)

    def summed(values: Matrix) -> Matrix:
        return np.column_stack([np.bincount(members, column) for column in values.T])

    return summed(rows) / np.bincount(members)[:, None], summed(votes)


def _nearest(centres: Matrix, rows: Matrix) -> NDArray[np.intp]:
    return NeighbourIndex(centres).nearest(rows, 1)[1][:, 0]
