"""Kernel PCA on distinct rows with weights."""

import logging
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from flowjury.learning.eigen import leading_eigenvectors, times_symmetric
from flowjury.learning.weighted_rows import checked_weights, cluster_rows, merge_rows, sample_rows
from flowjury.scoring.blas import one_blas_thread
from flowjury.scoring.kernels import (
    KernelProjection,
    LinearProjection,
    checked_kernel,
    kernel_strips,
)
from flowjury.scoring.part import Matrix

EXACT_ROWS = 12_000  # half the kernel matrix of this many distinct rows takes 600 MB
LANDMARKS = 2_048
MAX_COMPONENTS = 256

_NOISE = 1e-12  # an eigenvalue below this share of the largest is rounding error


class WeightedKernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Kernel PCA whose cost follows the number of distinct rows, not of rows.

    A row that occurs w times enters the eigenproblem once, with weight w, which gives the same
    projection as scikit-learn's `KernelPCA`. Fitting takes time and memory in the square of the
    distinct rows, so past `exact_rows` of them it uses landmarks, and logs that it does.
    Components beyond the data's rank, or with a negative eigenvalue (the sigmoid kernel has some),
    are zero.

    Parameters
    ----------
    n_components : int
    kernel : {"linear", "rbf", "poly", "sigmoid"}
        "linear" is PCA, and is exact at any size.
    gamma, degree, coef0
        As in scikit-learn; gamma defaults to 1 / n_features.
    exact_rows : int
        The most distinct rows that are solved exactly.
    landmarks : int
        How many rows, sampled by weight, stand for the rest past that size.
    centres : bool
        Use at most `landmarks` cluster centres at any size, so that no training row is kept.
    random_state : int, RandomState or None
        Seeds the landmarks.
    verbose : bool
        Log the use of landmarks.

    Attributes
    ----------
    part_ : LinearProjection or KernelProjection
    eigenvalues_ : ndarray of shape (n_components,)
    exact_ : bool
        False when landmarks or centres were used.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        kernel: str = "linear",
        gamma: float | None = None,
        degree: int = 3,
        coef0: float = 1.0,
        exact_rows: int = EXACT_ROWS,
        landmarks: int = LANDMARKS,
        centres: bool = False,
        random_state: Any = 0,
        verbose: bool = True,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.exact_rows = exact_rows
        self.landmarks = landmarks
        self.centres = centres
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on X, (n_samples, n_features). A weight counts as that many copies of its row."""
        check_scalar(self.n_components, "n_components", Integral, min_val=1, max_val=MAX_COMPONENTS)
        check_scalar(self.landmarks, "landmarks", Integral, min_val=1)
        rows = validate_data(self, X, dtype=np.float64)
        given = checked_weights(sample_weight, len(rows))
        rows, votes = merge_rows(rows, weights=given)
        self.exact_ = self.kernel == "linear" or not (self.centres or len(rows) > self.exact_rows)
        self.part_: LinearProjection | KernelProjection
        if self.kernel == "linear":
            self.eigenvalues_, self.part_ = _fit_linear(rows, votes[:, 0], self.n_components)
        else:
            self.eigenvalues_, self.part_ = self._fit_kernel(*self._landmarks(rows, votes))
        self._n_features_out = self.n_components
        return self

    def transform(self, X: ArrayLike) -> Matrix:
        """Project X to (n_samples, n_components)."""
        check_is_fitted(self)
        return self.part_.apply(validate_data(self, X, dtype=np.float64, reset=False))

    def _landmarks(self, rows: Matrix, votes: Matrix) -> tuple[Matrix, Matrix]:
        if self.exact_:
            return rows, votes[:, 0]
        random = check_random_state(self.random_state)
        if self.centres:
            rows, votes = cluster_rows(rows, votes, self.landmarks, random)
            return rows, votes[:, 0]
        chosen, weights = sample_rows(votes[:, 0], self.landmarks, random)
        logging.getLogger(__name__).log(
            logging.WARNING if self.verbose else logging.DEBUG,
            f"Kernel PCA is exact up to {self.exact_rows:,} distinct rows; "
            f"{len(chosen):,} seeded landmarks stand for these {len(rows):,}.",
        )
        return rows[chosen], weights

    @one_blas_thread()
    def _fit_kernel(self, rows: Matrix, weights: Matrix) -> tuple[Matrix, KernelProjection]:
        gamma = 1 / rows.shape[1] if self.gamma is None else float(self.gamma)
        form = checked_kernel(self.kernel, gamma, float(self.coef0), self.degree)
        strips = kernel_strips(rows, form)
        root, share = np.sqrt(weights), weights / weights.sum()

        def centred(vectors: Matrix) -> Matrix:
            return vectors - vectors.sum(axis=1, keepdims=True) * share

        def multiply(vectors: Matrix) -> Matrix:
            # With W the weights and K the kernel centred on the weighted mean, W^1/2 K W^1/2 has
            # the nonzero eigenvalues of the matrix in which every row is repeated.
            product = times_symmetric(centred(vectors * root), strips)
            return (product - (product @ share)[:, None]) * root

        values, vectors = leading_eigenvectors(multiply, len(rows), self.n_components)
        # Centring subtracts numbers of the kernel's own size, which sets the rounding error.
        diagonal = np.concatenate([s.diagonal(s.shape[1] - len(s)) for s in strips])
        floor = _NOISE * (np.abs(diagonal) @ weights) / 100
        values, vectors = _usable(values, vectors / root, self.n_components, floor)
        scales = np.sqrt(np.where(values > 0, values, np.inf))[:, None]
        coefficients = centred(vectors * weights) / scales
        offsets = -coefficients @ times_symmetric(share[None], strips)[0]
        arrays = rows, np.ascontiguousarray(coefficients.T), offsets
        return values, KernelProjection(*arrays, self.kernel, gamma, form.coef0, form.degree)


def _fit_linear(rows: Matrix, weights: Matrix, count: int) -> tuple[Matrix, LinearProjection]:
    centre = rows[0] + weights @ (rows - rows[0]) / weights.sum()  # exact for a constant column
    spread = rows - centre
    spread *= np.sqrt(weights)[:, None]
    values, vectors = np.linalg.eigh(spread.T @ spread)
    values, vectors = _usable(values[::-1][:count], vectors.T[::-1][:count], count, 0.0)
    return values, LinearProjection(centre, np.ascontiguousarray(vectors.T))


def _usable(values: Matrix, vectors: Matrix, count: int, floor: float) -> tuple[Matrix, Matrix]:
    """Exactly `count` eigenpairs, with zeros for those that are missing or only rounding error."""
    kept = values > max(floor, _NOISE * values[0])
    # An eigenvector's sign is arbitrary: make its largest entry positive, as scikit-learn does.
    signs = np.sign(vectors[np.arange(len(vectors)), np.abs(vectors).argmax(axis=1)])
    missing = (0, count - len(values))
    vectors = np.pad(vectors * (signs * kept)[:, None], (missing, (0, 0)))
    return np.pad(np.where(kept, values, 0.0), missing), vectors
