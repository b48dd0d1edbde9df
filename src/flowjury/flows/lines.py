"""Whole lines of text as bytes, measured before a parser sees them."""

import codecs
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.core.compiled import frozen
from flowjury.core.machine import Bytes, hot_step, lowest, matches, ones, signed, stage
from flowjury.flows.ledger import ROW, Ledger

MAX_LINE_BYTES = 1 << 20
LONG_LINE = f"line longer than {MAX_LINE_BYTES:,} bytes"

_NEWLINE = 10
_STEP = 64  # bytes looked at together


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("flowjury.windows", _as_windows)


def decode(data: bytes) -> str:
    """UTF-8, with stray bytes read as Windows-1252, as in the labels of CIC-IDS2017."""
    return data.decode("utf-8", "flowjury.windows")


def count_lines(data: bytes | memoryview) -> int:
    return _count(frozen(np.frombuffer(data, np.uint8)))


@dataclass(frozen=True)
class Lines:
    data: bytes  # ends with a newline
    lengths: NDArray[np.int64]  # of each line, with its newline
    marks: NDArray[np.int64]  # how often each line has the byte that was asked for

    @classmethod
    def measure(cls, data: bytes, count: int, mark: str, ignore: int = 0) -> "Lines":
        """Measure `count` lines. A byte is a mark if it differs only in the bits of `ignore`."""
        lengths, marks = np.zeros((2, count), np.int64)
        _measure(frozen(np.frombuffer(data, np.uint8)), ord(mark), ignore, lengths, marks)
        return cls(data, lengths, marks)

    def only(self, keep: NDArray[np.bool_]) -> "Lines":
        data = np.frombuffer(self.data, np.uint8)[np.repeat(keep, self.lengths)].tobytes()
        return Lines(data, self.lengths[keep], self.marks[keep])

    def clean(self) -> bool:
        return self.lengths.max() <= MAX_LINE_BYTES

    def texts(self, ledger: Ledger) -> pl.DataFrame:
        """The slow way: ROW and `text` of each line that is neither blank nor too long."""
        frame = pl.DataFrame({"text": decode(self.data).split("\n")[:-1]}).with_row_index(ROW)
        frame = ledger.drop(frame, pl.Series(self.lengths > MAX_LINE_BYTES), LONG_LINE)
        frame = frame.with_columns(pl.col("text").str.strip_chars("\r\0\x1a\ufeff"))
        return frame.filter(pl.col("text").str.contains(r'[^\s,;|"]'))


def joined(texts: pl.Series) -> bytes:
    return texts.str.join("\n").cast(pl.Binary).item() + b"\n"


@hot_step
def _found(data: Bytes, start: int, value: int, ignore: int) -> int:
    """A bit for each byte that matches, in the step from `start` or what is left of it."""
    if start + _STEP <= len(data):
        return matches(data, start, value, ignore)
    bits = 0
    for at in range(start, len(data)):
        bits |= signed(data[at] | ignore == value) << at - start
    return bits


@stage
def _count(data: Bytes) -> int:
    count = 0
    for start in range(0, len(data), _STEP):
        count += ones(_found(data, start, _NEWLINE, 0))
    return count


@stage
def _measure(
    data: Bytes, mark: int, ignore: int, lengths: NDArray[np.int64], marks: NDArray[np.int64]
) -> None:
    line = first = seen = 0
    for start in range(0, len(data), _STEP):
        found, ends = _found(data, start, mark, ignore), _found(data, start, _NEWLINE, 0)
        while ends and line < len(lengths):
            before, end = ~ends & (ends - 1), start + lowest(ends) + 1
            lengths[line], marks[line] = end - first, seen + ones(found & before)
            line, first, seen = line + 1, end, 0
            found &= ~before
            ends &= ends - 1
        seen += ones(found)
