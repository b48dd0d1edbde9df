"""The distinct rows of a matrix. Traffic repeats, so most work need be done once per such row."""

import secrets
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowjury.core.compiled import kernel
from flowjury.scoring.part import Matrix

_NEGATIVE_ZERO = np.uint64(1 << 63)
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Distinct(NamedTuple):
    rows: Matrix  # in order of first appearance
    inverse: NDArray[np.intp]  # rows[inverse] is the original matrix
    counts: NDArray[np.intp]


def distinct_rows(rows: Matrix) -> Distinct:
    """Like `np.unique(axis=0)` without the sorting, in one pass. 0.0 and -0.0 are one value."""
    rows = np.ascontiguousarray(rows, np.float64)
    inverse = np.empty(len(rows), np.intp)
    slots = np.zeros(1 << (2 * len(rows)).bit_length(), np.uint32)
    # Random keys keep crafted traffic from colliding; the result does not depend on them.
    keys = np.frombuffer(secrets.token_bytes(8 * rows.shape[1]), np.uint64) | np.uint64(1)
    first = np.empty(len(rows), np.intp)
    counts = np.zeros(len(rows), np.intp)
    hashes = np.empty(len(rows), np.uint64)
    found = _number_rows(rows.view(np.uint64), keys, hashes, slots, first, inverse, counts)
    kept = rows if found == len(rows) else rows.take(first[:found], axis=0)
    return Distinct(kept, inverse, counts[:found])


@kernel(inline="always")
def _plain(bits: np.uint64) -> np.uint64:
    return np.uint64(0) if bits == _NEGATIVE_ZERO else bits


@kernel
def _number_rows(
    bits: NDArray[np.uint64],
    keys: NDArray[np.uint64],
    hashes: NDArray[np.uint64],
    slots: NDArray[np.uint32],
    first: NDArray[np.intp],
    inverse: NDArray[np.intp],
    counts: NDArray[np.intp],
) -> int:
    """Open addressing: a slot holds one more than the number of the distinct row that took it."""
    n_rows, width = bits.shape
    for row in range(n_rows):
        total = np.uint64(0)
        for column in range(width):
            cell = _plain(bits[row, column])
            total += (cell ^ (cell >> np.uint64(32))) * keys[column]
        hashes[row] = (total ^ (total >> np.uint64(32))) * _MIX
    last, found = len(slots) - 1, 0
    for row in range(n_rows):
        at = np.intp(hashes[row] >> np.uint64(32)) & last
        while slots[at]:
            other = first[slots[at] - 1]
            if hashes[other] == hashes[row]:
                differ = np.uint64(0)
                for column in range(width):
                    differ |= _plain(bits[row, column]) ^ _plain(bits[other, column])
                if not differ:
                    break
            at = (at + 1) & last
        if not slots[at]:
            first[found] = row
            found += 1
            slots[at] = found
        inverse[row] = slots[at] - 1
        counts[slots[at] - 1] += 1
    return found
