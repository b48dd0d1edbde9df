"""Whole lines of text as bytes, measured before a parser sees them."""

import codecs
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.core.compiled import kernel
from flowjury.flows.ledger import ROW, Ledger

MAX_LINE_BYTES = 1 << 20
LONG_LINE = f"line longer than {MAX_LINE_BYTES:,} bytes"

_ONES = np.uint64(0x0101010101010101)
_LOW_BITS = np.uint64(0x7F7F7F7F7F7F7F7F)


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("flowjury.windows", _as_windows)


def decode(data: bytes) -> str:
    """UTF-8, with stray bytes read as Windows-1252, as in the labels of CIC-IDS2017."""
    return data.decode("utf-8", "flowjury.windows")


def count_lines(data: bytes | memoryview) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10))


@dataclass(frozen=True)
class Lines:
    data: bytes  # ends with a newline
    lengths: NDArray[np.int64]  # of each line, with its newline
    marks: NDArray[np.int64]  # how often each line has the byte that was asked for

    @classmethod
    def measure(cls, data: bytes, count: int, mark: str, ignore: int = 0) -> "Lines":
        """Measure `count` lines. A byte is a mark if it differs only in the bits of `ignore`."""
        whole = len(data) // 8
        words = np.frombuffer(data, "<u8", whole)
        last = np.uint64(int.from_bytes(data[whole * 8 :], "little"))
        lengths, marks = np.zeros((2, count), np.int64)
        _measure(words, last, np.uint64(ord(mark)), np.uint64(ignore), lengths, marks)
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


@kernel(inline="always")
def _zero_bytes(word: np.uint64) -> np.uint64:
    """1 in each byte of the word that is zero, and 0 in the others."""
    return ~(((word & _LOW_BITS) + _LOW_BITS) | word | _LOW_BITS) >> np.uint64(7)


@kernel(inline="always")
def _byte_sum(word: np.uint64) -> np.int64:
    return np.int64((word * _ONES) >> np.uint64(56))


@kernel
def _measure(
    words: NDArray[np.uint64],
    last: np.uint64,
    mark: np.uint64,
    ignore: np.uint64,
    lengths: NDArray[np.int64],
    marks: NDArray[np.int64],
) -> None:
    """Eight bytes at a step, which keeps the check at a small share of the parse that follows."""
    line = start = seen = 0
    for index in range(len(words) + 1):
        word = words[index] if index < len(words) else last
        found = _zero_bytes((word | ignore * _ONES) ^ (mark * _ONES))
        ends = _zero_bytes(word ^ (np.uint64(10) * _ONES))
        while ends and line < len(lengths):
            before = ~ends & (ends - np.uint64(1))
            end = 8 * index + _byte_sum(before & _ONES) + 1
            lengths[line], marks[line] = end - start, seen + _byte_sum(found & before)
            line, start, seen = line + 1, end, 0
            found &= ~before
            ends &= ends - np.uint64(1)
        seen += _byte_sum(found)
