"""The leading eigenvectors of a large symmetric matrix."""

import logging
from collections.abc import Callable

import numpy as np

from flowjury.scoring.part import Matrix

_DENSE_SIZE = 256  # up to here, solving for every eigenvector is quicker
_SPARE = 6  # vectors in a block beyond those wanted, which speeds up the last of them
_MAX_PASSES = 60
_RESIDUAL = 1e-11  # as a share of the vector's own eigenvalue
_ROUNDING = 1e-14  # as a share of the largest eigenvalue: no residual can be much smaller


def leading_eigenvectors(
    multiply: Callable[[Matrix], Matrix], size: int, count: int
) -> tuple[Matrix, Matrix]:
    """The `count` greatest eigenvalues, descending, and their vectors as rows, (count, size).

    `multiply` takes vectors as rows. This is block Lanczos with full reorthogonalisation. Reading a
    kernel matrix costs more than multiplying by it, and ARPACK reads it once for every vector.
    """
    width = count + _SPARE
    if size <= max(_DENSE_SIZE, 8 * width):
        values, vectors = np.linalg.eigh(multiply(np.eye(size)))
        return values[::-1][:count], vectors.T[::-1][:count]
    basis = np.empty((min(size // width, _MAX_PASSES) * width, size))
    small = np.zeros((len(basis), len(basis)))  # the matrix as the basis sees it
    block = np.random.default_rng(0).standard_normal((width, size))
    for end in range(width, len(basis) + 1, width):
        known, new = basis[: end - width], slice(end - width, end)
        # Twice: where the matrix's rank runs out, the first round only normalises rounding error.
        for _ in range(2):
            block = np.linalg.qr((block - block @ known.T @ known).T)[0].T
        basis[new] = block
        block = multiply(basis[new])
        small[new, :end] = block @ basis[:end].T
        block -= small[new, :end] @ basis[:end]
        values, mixes = np.linalg.eigh(small[:end, :end])
        rounding = _ROUNDING * np.abs(values).max()
        values, mixes = values[::-1][:count], mixes.T[::-1][:count]
        residuals = np.linalg.norm(mixes[:, new] @ block, axis=1)
        if (residuals <= _RESIDUAL * np.abs(values) + rounding).all():
            break
    else:
        if size <= 2 * len(basis):
            values, vectors = leading_eigenvectors(multiply, size, size)
            return values[:count], vectors[:count]
        logging.getLogger(__name__).info(
            "The leading eigenvalues are nearly equal, so the components are approximate."
        )
    return values, mixes @ basis[:end]
