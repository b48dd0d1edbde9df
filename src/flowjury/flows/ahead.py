"""Working one step ahead of the caller."""

import queue
import threading
from collections.abc import Generator
from typing import Any, TypeVar

T = TypeVar("T")
_PARTING_SECONDS = 1.0  # a thread that waits on a silent pipe is left behind after this


def ahead(items: Generator[T, None, None]) -> Generator[T, None, None]:
    """The same items and errors, each made in a thread while the caller uses the one before."""
    ready: queue.SimpleQueue[tuple[bool, Any]] = queue.SimpleQueue()
    wanted: queue.SimpleQueue[bool] = queue.SimpleQueue()

    def work() -> None:
        try:
            for item in items:
                ready.put((True, item))
                del item
                if not wanted.get():
                    items.close()
            ready.put((False, None))
        except BaseException as error:  # noqa: BLE001 - raised again in the caller's thread
            ready.put((False, error))

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    try:
        while True:
            more, value = ready.get()
            if not more:
                break
            wanted.put(True)
            yield value
        if value is not None:
            raise value
    finally:
        wanted.put(False)
        worker.join(_PARTING_SECONDS)
