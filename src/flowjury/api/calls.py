"""What every verb does around its work."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.flows.sources import local_path

_DATA = {".log", ".gz", ".bz2", ".xz", ".zst", ".zip", ".pcap", ".pcapng", ".cap", ".csv", ".tsv"}
_DATA |= {".txt", ".json", ".jsonl", ".labeled", ".binetflow", ".arff", ".parquet", ".toml", ".db"}
# What a file of each kind has in its first or last kilobytes.
_MARKS = {"report": b"<!doctype html", "baseline": b"flowjury.baseline", "model": b'"manifest"'}
_LOOK = 1 << 16


@contextmanager
def accounting(tally: Tally | None) -> Iterator[Tally]:
    """The caller's tally or, without one, a new one whose skips and remarks become a warning."""
    account = tally or Tally()
    yield account
    if tally is None and (account.skipped or account.notes):
        logging.getLogger(__name__).warning(" ".join(account.lines()))


def refuse_overwriting(output: str | os.PathLike[str], inputs: Iterable[object]) -> None:
    paths = [local_path(each) for each in inputs if isinstance(each, str | os.PathLike)]
    if Path(output).is_file() and any(path.exists() and path.samefile(output) for path in paths):
        raise InputError(output, "this is also an input; write to another file")


def refuse_replacing_data(output: str | os.PathLike[str], kind: str) -> None:
    """With its name forgotten, as in `--report *.log`, an output would replace the first input."""
    path = Path(output)
    if path.suffix.lower() in _DATA and path.is_file() and (size := path.stat().st_size):
        with path.open("rb") as file:
            head = file.read(_LOOK)
            file.seek(max(size - _LOOK, 0))
            if _MARKS[kind] not in (head + file.read()).lower():
                raise InputError(output, f"this exists and is not a {kind}; write to another file")
