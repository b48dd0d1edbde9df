"""Numbering and ordering the rows that share a hash, without sorting."""

import numpy as np
from numpy.typing import NDArray

from flowjury.core.machine import AHEAD, prefetch, stage

Indices = NDArray[np.int64]


def empty_slots(entries: int) -> NDArray[np.int32]:
    """A hash table that `entries` leave at most half full."""
    return np.full(1 << (2 * entries).bit_length(), -1, np.int32)


def group_numbers(hashes: NDArray[np.uint64]) -> tuple[Indices, int]:
    """Each row's group, numbered from 0 in order of appearance, and the number of groups."""
    numbers = np.empty(len(hashes), np.int64)
    return numbers, _number(hashes, empty_slots(len(hashes)), numbers)


def group_rows(numbers: Indices, count: int) -> tuple[Indices, Indices]:
    """`rows` and `bounds`, such that group g is `rows[bounds[g] : bounds[g + 1]]`."""
    bounds = np.concatenate([[0], np.bincount(numbers, minlength=count).cumsum()])
    rows = np.empty_like(numbers)
    _place(numbers, bounds.copy(), rows)
    return rows, bounds


@stage
def _number(hashes: NDArray[np.uint64], slots: NDArray[np.int32], numbers: Indices) -> int:
    mask, count = len(slots) - 1, 0
    for row in range(len(hashes)):
        prefetch(slots, np.int64(hashes[min(row + 2 * AHEAD, len(hashes) - 1)]) & mask)
        slot = np.int64(hashes[row]) & mask
        while slots[slot] >= 0 and hashes[slots[slot]] != hashes[row]:
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot], numbers[row] = row, count
            count += 1
        else:
            numbers[row] = numbers[slots[slot]]
    return count


@stage
def _place(numbers: Indices, free: Indices, rows: Indices) -> None:
    for row in range(len(numbers)):
        rows[free[numbers[row]]] = row
        free[numbers[row]] += 1
