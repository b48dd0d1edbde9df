"""Standard error: messages and progress. Results go to standard output."""

import logging
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from flowjury.core.tally import Tally
from flowjury.core.text import printable

_QUICK_SECONDS = 0.5  # work that ends sooner shows no progress bar


def say(lines: str | Iterable[str]) -> None:
    for line in [lines] if isinstance(lines, str) else lines:
        print(printable(line), file=sys.stderr, flush=True)


class Say(logging.Handler):
    """Shows what the rooms log while they work."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def progress(doing: str, tally: Tally | None = None) -> Iterator[None]:
    """On a terminal, show that long work goes on, and how far through the input it is."""
    if not sys.stderr.isatty():
        yield
        return
    done = threading.Event()
    drawing = threading.Thread(target=_draw, args=(doing, tally or Tally(), done), daemon=True)
    drawing.start()
    try:
        yield
    finally:
        done.set()
        drawing.join()


def _draw(doing: str, tally: Tally, done: threading.Event) -> None:
    if done.wait(_QUICK_SECONDS):
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = (doing, BarColumn(), "{task.fields[rows]}", TimeElapsedColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(doing, total=None, rows="")
        while not done.wait(0.1):
            rows = f"{tally.rows:,} rows" if tally.rows else ""
            bar.update(task, total=tally.bytes_total, completed=tally.bytes_read, rows=rows)
