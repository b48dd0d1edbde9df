"""The leading eigenvectors of a large symmetric matrix."""

import logging
from collections.abc import Callable

import numpy as np

from flowjury.core.compiled import kernel
from flowjury.core.threads import in_slices
from flowjury.scoring.part import Matrix

_DENSE_SIZE = 256  # up to here, solving for every eigenvector is quicker
_SPARE = 3  # vectors in a block beyond those wanted, which speeds up the last of them
_MAX_PASSES = 80
_RESIDUAL = 1e-10  # as a share of the vector's own eigenvalue
_COLUMNS = 2_048  # of a strip at a time, so that the vectors stay in the cache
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


def times_symmetric(vectors: Matrix, strips: list[Matrix]) -> Matrix:
    """vectors @ K, where `strips` are runs of the symmetric K's rows that end at the diagonal.

    BLAS would read and repack each strip twice, which for a few vectors is most of the cost.
    """
    vectors = np.require(vectors, np.float64, ["C", "W"])
    parts = [np.zeros((len(vectors), strip.shape[1])) for strip in strips]
    in_slices(lambda at: _add_strip(vectors, strips[at.start], parts[at.start]), len(strips), 1)
    product = np.zeros_like(vectors)
    for part in parts:  # in a fixed order, so that the threads change no bit
        product[:, : part.shape[1]] += part
    return product


@kernel(fastmath={"reassoc", "contract"}, _nrt=False)
def _add_strip(vectors: Matrix, strip: Matrix, out: Matrix) -> None:
    height, end = strip.shape
    start, whole = end - height, height // 4 * 4
    for left in range(0, end, _COLUMNS):
        right = min(left + _COLUMNS, end)
        # The square at the diagonal is stored whole, and so has no mirror image to add.
        mirrored = max(0, min(right, start) - left)
        for row in range(0, whole, 4):
            a, b = strip[row, left:right], strip[row + 1, left:right]
            c, d = strip[row + 2, left:right], strip[row + 3, left:right]
            at = start + row
            for each in range(len(vectors)):
                vector, target, own = (
                    vectors[each, left:right],
                    out[each, left:right],
                    vectors[each],
                )
                w, x, y, z = own[at], own[at + 1], own[at + 2], own[at + 3]
                p = q = r = s = 0.0
                for j in range(mirrored):
                    aj, bj, cj, dj, vj = a[j], b[j], c[j], d[j], vector[j]
                    p, q, r, s = p + aj * vj, q + bj * vj, r + cj * vj, s + dj * vj
                    target[j] += w * aj + x * bj + y * cj + z * dj
                for j in range(np.uintp(mirrored), np.uintp(len(target))):
                    target[j] += w * a[j] + x * b[j] + y * c[j] + z * d[j]
                for offset, total in enumerate((p, q, r, s)):
                    out[each, at + offset] += total
    for row in range(whole, height):
        for each in range(len(vectors)):
            for j in range(end):
                out[each, j] += vectors[each, start + row] * strip[row, j]
                if j < start:
                    out[each, start + row] += vectors[each, j] * strip[row, j]
