"""What every verb does around its work."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally


@contextmanager
def accounting(tally: Tally | None) -> Iterator[Tally]:
    """The caller's tally or, without one, a new one whose skips and remarks become a warning."""
    account = tally or Tally()
    yield account
    if tally is None and (account.skipped or account.notes):
        logging.getLogger(__name__).warning(" ".join(account.lines()))


def refuse_overwriting(output: str | os.PathLike[str], inputs: Iterable[object]) -> None:
    paths = [Path(each).expanduser() for each in inputs if isinstance(each, str | os.PathLike)]
    if Path(output).is_file() and any(path.exists() and path.samefile(output) for path in paths):
        raise InputError(output, "this is also an input; write to another file")
