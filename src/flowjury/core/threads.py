"""Sharing rows out among the cores. Kernels release the GIL, so plain threads do."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numba


def cores() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS where that is set."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def in_slices(work: Callable[[slice], object], n_rows: int, step: int) -> None:
    """Call `work` on consecutive slices of at most `step` rows, on all cores."""
    slices = [slice(start, start + step) for start in range(0, n_rows, step)]
    workers = min(cores(), len(slices))
    if workers < 2:
        for rows in slices:
            work(rows)
        return
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(work, slices))
