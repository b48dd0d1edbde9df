"""The one way that kernels are compiled."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numpy.typing import NDArray


class _FirstCompile(event.Listener):
    """Says once why a first run is slow. A kernel that loads from the cache raises no event."""

    said = False

    def on_start(self, _: event.Event) -> None:
        if not self.said:
            self.said = True
            logging.getLogger(__name__).info(
                "Compiling flowjury's kernels for this machine; later runs reuse them."
            )

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompile())


class _LeanCache(FunctionCache):
    """Loads compiled code without first importing the whole compiler, and SciPy with it.

    That is a third of a short run. It leans on Numba's internals, hence the narrow version range.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile with Numba on first call, release the GIL, and keep the code on disk.

    Numba caches beside the source or, where that is read-only, in the user's cache folder. It
    notices edits to a kernel's own file only: after changing a kernel that another file's kernel
    calls, touch that file too.
    """

    def compile_lazily(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # no writable folder at all: compile on every run
            dispatcher._cache = _LeanCache(function)
        return dispatcher

    return compile_lazily(function) if function else compile_lazily


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """A contiguous, read-only view. Numba compiles a kernel again for each other kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
