"""The one way that kernels are compiled."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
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

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba watches a kernel's own file only, and would keep stale copies of what it calls.
        self._cache_file._source_stamp = _stamp(Path(function.__code__.co_filename).parent)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


@cache
def _stamp(room: Path) -> list[tuple[float, int]]:
    files = [*sorted(room.glob("*.py")), Path(__file__).with_name("machine.py")]
    return [(stat.st_mtime, stat.st_size) for stat in map(Path.stat, files)]


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile with Numba on first call, release the GIL, and keep the code on disk.

    Numba caches beside the source or, where that is read-only, in the user's cache folder. The
    code is compiled anew after any edit to the kernel's folder or to `core.machine`, so a kernel
    may call only what is there.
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
