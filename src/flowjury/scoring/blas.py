"""Keeping NumPy's own threads out of the way of ours."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_CHANGING = threading.Lock()
_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Between products, BLAS threads spin on the cores that our kernels need.

    The limit is the whole process's, so of several callers only the first sets and restores it.
    """
    if not _CHANGING.acquire(blocking=False):
        yield
        return
    try:
        with _controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        _CHANGING.release()
