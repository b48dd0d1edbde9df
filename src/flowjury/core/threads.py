"""Sharing work out among the cores. Kernels and Polars release the GIL, so plain threads do."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS where that is set."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def on_all_cores(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """What `work` gives for each item, in order."""
    workers = min(cores(), len(items))
    if workers < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))


def in_slices(work: Callable[[slice], object], n_rows: int, step: int) -> None:
    """Call `work` on consecutive slices of at most `step` rows, on all cores."""
    on_all_cores(work, [slice(start, start + step) for start in range(0, n_rows, step)])
